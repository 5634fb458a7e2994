"""Running a program under the recorders, and making a recording of what they saw."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from gpuconform.custom.recordings import FORMAT, AnyLaunch, Index, Omission
from gpuconform.errors import InputError
from gpuconform.recording import operators
from gpuconform.recording.calibration import calibrated
from gpuconform.recording.cuda import shim
from gpuconform.recording.cuda.capture import OF_A_LIBRARY
from gpuconform.recording.link import UnrecordableError, prepend
from gpuconform.recording.opencl import layer
from gpuconform.recording.recorder import Recorder
from gpuconform.recording.spool import Spool
from gpuconform.report.text import counted, listed

NOTHING_RECORDED = 3
_WITHOUT_CACHES = {"PYOPENCL_NO_CACHE": "1", "DISABLE_COMPILER_CACHE": "1", "CCACHE": "0"}
"""pyopencl and tinygrad keep binaries between runs, whose source we would never see."""


def record_program(
    command: Sequence[str], out: Path, most_bytes: int, say: Callable[[str], None]
) -> int:
    """Return the program's exit status, unless it succeeded and nothing was recorded."""
    if not shutil.which(command[0]):
        raise InputError(f"cannot run {command[0]}: there is no such program")
    with (
        closing(Spool(out, most_bytes)) as spool,
        tempfile.TemporaryDirectory(prefix="gpuconform-", dir=_short_folder()) as name,
    ):
        scratch = Path(name)
        (scratch / "torch").mkdir()
        variables = os.environ | _WITHOUT_CACHES | {"GPUCONFORM_RECORDER": name}
        variables["GPUCONFORM_RECORDER_BYTES"] = str(most_bytes)
        prepend(variables, "PYTHONPATH", operators.SITE)
        recorder = Recorder(scratch, spool)
        for api, install in (("OpenCL", layer.install), ("CUDA", shim.install)):
            try:
                install(scratch, variables)
            except UnrecordableError as error:
                say(f"{api} is not recorded: {error}")
        status = _run(command, variables)
        launches = [*_kernels(recorder, spool, scratch, say)]
        python, calls = operators.collect(scratch / "torch", spool, say)
        index = Index(
            FORMAT,
            launches=sorted([*launches, *calls], key=lambda each: each.id),
            left_out=[each for each in spool.omissions() if not (calls and _is_an_operators(each))],
            python=python,
            exit_status=status,
        )
        for line in _shortcomings(index):
            say(line)
        if not index.launches:
            say(f"nothing was recorded, so {out} is not written: {_ADVICE}")
            return status or NOTHING_RECORDED
        size = spool.publish(index)
    total = round(sum(each.count for each in index.launches))
    say(
        f"{out} holds {len(index.launches)} distinct launches of {total}, in {size / 2**20:.1f} MiB"
    )
    return status


_ADVICE = "it takes OpenCL, PyTorch, or CUDA kernels that the program loads itself"


def _is_an_operators(omission: Omission) -> bool:
    """Operators stand for the kernels of PyTorch's libraries, and not for compiled ones."""
    return omission.reason == OF_A_LIBRARY and not omission.name.startswith("triton_")


def _short_folder() -> str:
    """The path of a socket must be short, which the user's TMPDIR need not be."""
    return min(tempfile.gettempdir(), "/tmp", key=lambda each: len(each) > 60)


def _run(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Return the status as a shell gives it. A signal ends the program, and not the recording."""
    try:
        program = subprocess.Popen(command, env=variables, close_fds=False)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None

    def forward(number: int, _: object) -> None:
        if number != signal.SIGINT or not _is_in_foreground():  # A terminal tells both of us.
            program.send_signal(number)

    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    for number in numbers:
        signal.signal(number, forward)
    status = program.wait()
    for number in numbers:  # From now on they end us, and the unfinished recording is removed.
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:
        return False


def _kernels(
    recorder: Recorder, spool: Spool, scratch: Path, say: Callable[[str], None]
) -> Iterator[AnyLaunch]:
    by_device = defaultdict(list)
    for launch in recorder.finish():
        by_device[launch.origin.name, launch.origin.driver].append(launch)
    for device, launches in by_device.items():
        say(f"replaying the {len(launches)} distinct launches of {device[0]}, to see what varies")
        yield from calibrated(launches, recorder.environments[device], spool, scratch)


def _shortcomings(index: Index) -> Iterator[str]:
    names: dict[str, dict[str, int]] = defaultdict(dict)
    for each in index.left_out:
        names[each.reason][each.name] = each.count
    for reason, counts in names.items():
        calls = counted(sum(counts.values()), "call")
        yield f"left out, as {reason}: {calls} of {listed([*counts])}"
    unjudged = defaultdict(list)
    for launch in index.launches:
        unjudged[launch.unjudged].append(launch.id)
    for reason, ids in unjudged.items():
        if reason:
            yield f"run but not judged, as {reason}: {listed(ids)}"
