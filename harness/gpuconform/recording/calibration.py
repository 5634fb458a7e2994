"""Having new launches calibrated in a child process. One that ends the child costs only itself."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from gpuconform.custom.recordings import AnyLaunch
from gpuconform.recording.spool import Spool

_CHILD = "gpuconform.recording.calibrator"


def calibrated(
    launches: Sequence[AnyLaunch], variables: Mapping[str, str], spool: Spool, scratch: Path
) -> Iterator[AnyLaunch]:
    """Yield those launches of one device that can be replayed, with their tolerances."""
    ours = {name: text for name, text in os.environ.items() if name.startswith("PYTHON")}
    theirs = {name: text for name, text in variables.items() if not name.startswith("PYTHON")}
    theirs["OPENCL_LAYERS"] = os.environ.get("OPENCL_LAYERS", "")
    theirs.pop("GPUCONFORM_RECORDER", None)
    waiting = sorted(launches, key=lambda each: each.code_digests())
    while waiting:
        (scratch / "waiting").write_bytes(msgspec.json.encode(waiting))
        (scratch / "done").write_bytes(b"")
        command = [sys.executable, "-P", "-m", _CHILD, str(spool.folder), str(scratch)]
        ended = subprocess.run(
            [*command, str(os.getpid())],
            env=theirs | ours,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        lines = (scratch / "done").read_bytes().split(b"\n")[:-1]
        done = dict(msgspec.json.decode(each, type=tuple[int, AnyLaunch | str]) for each in lines)
        if not done:
            said = "".join(ended.stderr.decode(errors="replace").strip().splitlines()[-1:])
            done = dict.fromkeys(range(len(waiting)), f"its device cannot be opened: {said}")
        for place, result in done.items():
            if isinstance(result, str):
                spool.leave_out(waiting[place].name, result, waiting[place].count)
            else:
                yield result
        waiting = waiting[len(done) :]
