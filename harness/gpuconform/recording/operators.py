"""PyTorch's operators, which are replayed in the user's own Python."""

import json
import os
import select
import subprocess
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from gpuconform.custom.recordings import OperatorCall
from gpuconform.errors import GpuconformError
from gpuconform.process.child import Exited, TimedOut
from gpuconform.process.orphans import die_with
from gpuconform.recording.spool import OVER_THE_LIMIT, Spool
from gpuconform.report.model import DeviceInfo

SITE = Path(__file__).with_name("site")
_SERVE = (
    "import sys; sys.path[0] = sys.argv[1]; "
    "from gpuconform_torch.replaying import serve; print(flush=True); serve()"
)
_SECONDS = 300


class NoTorchError(GpuconformError):
    pass


class ServerLostError(GpuconformError):
    def __init__(self, ending: Exited | TimedOut) -> None:
        super().__init__(f"its replay {ending}")
        self.ending = ending


class Server:
    """A process of the user's Python, which starts at the first request and after each loss."""

    def __init__(self, python: str, variables: Mapping[str, str]) -> None:
        self._python, self._variables = python, variables
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, action: str, launch: OperatorCall, folder: Path) -> dict[str, Any]:
        process = self._process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        request = {"action": action, "launch": launch, "folder": str(folder)}
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(request) + b"\n")
            process.stdin.flush()
        is_ready = select.select([process.stdout], [], [], _SECONDS)[0]
        if not (line := is_ready and process.stdout.readline()):
            ending = Exited(process.wait()) if is_ready else TimedOut(_SECONDS)
            self.close()
            raise ServerLostError(ending)
        answer: dict[str, Any] = json.loads(line)
        if "raised" in answer and launch.device != "cpu":
            self.close()  # An error may have cost it the GPU's context.
        return answer

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    [self._python, "-c", _SERVE, str(SITE)],
                    env=self._variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    preexec_fn=partial(die_with, os.getpid()),
                )
            except OSError as error:
                raise NoTorchError(f"cannot start {self._python}: {error.strerror}") from None
            assert process.stdout
            if b"\n" not in iter(process.stdout.readline, b""):
                process.communicate()
                errors.seek(0)
                said = b"".join(errors.read().strip().splitlines()[-1:]).decode(errors="replace")
                raise NoTorchError(f"{self._python} cannot replay PyTorch's operators: {said}")
        return process


def collect(
    folder: Path, spool: Spool, say: Callable[[str], None]
) -> tuple[str, list[OperatorCall]]:
    """Calibrate the calls that the program left in the folder. Return its Python, and them."""
    counts: Counter[str] = Counter()
    for path in folder.glob("*.counts"):
        counts.update(json.loads(path.read_bytes()))
    for key, count in (+counts).items():
        name, _, reason = key.partition(": ")
        if reason:
            spool.leave_out(name, reason, count)
    paths = sorted(folder.glob("*.call"))
    calls = [msgspec.json.decode(path.read_bytes(), type=OperatorCall) for path in paths]
    for call in calls:
        call.count = counts[call.id] or 1
    if any(call.device != "cpu" for call in calls):
        for call in (each for each in calls if each.device == "cpu"):
            spool.leave_out(call.name, "it ran on the CPU, beside a GPU", call.count)
        calls = [each for each in calls if each.device != "cpu"]
    if not calls:
        return "", []
    say(f"replaying the {len(calls)} distinct calls of PyTorch, to see what varies")
    python, kept = os.fsdecode((folder / "python").read_bytes()), []
    with closing(Server(python, os.environ)) as server:
        for call in calls:
            if why := _calibrate(call, server, folder, spool):
                spool.leave_out(call.name, why, call.count)
            else:
                kept.append(call)
    return python, kept


def _calibrate(call: OperatorCall, server: Server, folder: Path, spool: Spool) -> str | None:
    """Complete the call, or say why it is left out."""
    try:
        answer = server.ask("calibrate", call, folder)
    except GpuconformError as error:
        return str(error)
    if "outputs" not in answer:
        return f"its replay raises {next(iter(answer.values())).partition(':')[0]}"
    call.outputs, call.seconds = answer["outputs"], answer["seconds"]
    call.data += [each["data"] for each in call.outputs if each and "data" in each]
    call.unjudged = "" if any(call.outputs) else "its results are random, or vary too much"
    contents = (zlib.decompress((folder / digest).read_bytes()) for digest in call.data)
    return OVER_THE_LIMIT if spool.store(*contents) is None else None


def devices_for(call: OperatorCall, devices: list[DeviceInfo]) -> list[DeviceInfo]:
    """Return those that PyTorch reaches under the call's device name. One CPU is enough."""
    if call.device == "cpu":
        cpus = (each for each in devices if each.kind == "cpu")
        return sorted(cpus, key=lambda each: each.backend != "host")[:1]
    if call.device == "cuda":
        return [each for each in devices if each.backend == "cuda"]
    family = {"hip": "amd", "xpu": "intel"}.get(call.device)
    return [each for each in devices if (each.kind, each.family) == ("gpu", family)]
