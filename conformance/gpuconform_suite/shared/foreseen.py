"""Meeting a foreseen crash or hang at little cost, and keeping a foreseen fault from a GPU."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    NonconformanceError,
    OpenCLDevice,
    current_device,
    evidence,
    sized,
    sub_cases,
    suite_options,
)
from gpuconform.checks.isolated import Isolated, ProcessLostError
from gpuconform.checks.known import known_issue, known_loss
from gpuconform.process.child import TimedOut
from gpuconform.target import OPENCL_C

HANG = ProcessLostError(TimedOut(0))
_BRIEF_SECONDS, _BUILD_SECONDS = 0.5, 120
_SPIN_SECONDS, _POLL_SECONDS = 0.25, 0.002
_COMPLETE, _RUNNING = 0, 1


def is_loss_foreseen(sub_case: str | None = None) -> bool:
    """Tell whether a known issue says that this check ends its process on this driver."""
    return known_loss(evidence.current().check_id, sub_case) is not None


def patience(seconds: float, failure: BaseException = HANG) -> float:
    """Return how long to wait: only a moment, where a known issue says that it is in vain."""
    return _BRIEF_SECONDS if known_issue(None, failure) else seconds


def may_launch(sub_case: str) -> bool:
    """No process contains a GPU's fault, so one that is known waits for ``--disruptive``."""
    is_known = known_issue(sub_case, NonconformanceError("gpu-fault", ""))
    if is_known and current_device().identity.kind != "cpu" and not suite_options().disruptive:
        evidence.note(f"{sub_case} is not launched", is_known)
        return False
    return True


def rehearse(launch: Callable[[], object], prepare: Callable[[], object], seconds: float) -> None:
    """Where a kernel is known to spin, launch it first in a process of its own.

    That is given up after ``seconds`` of processor time, where a worker would be waited for
    minutes. ``prepare`` may take longer. Both must be importable, as for ``Isolated``.
    """
    if is_loss_foreseen():
        with Isolated() as process:
            process.call(prepare, seconds=_BUILD_SECONDS)
            process.call(launch, seconds=_BUILD_SECONDS, busy_seconds=seconds)


def cut_spin_short(device: KernelDevice) -> None:
    """Wait for a launch of a few microseconds' work that is known to spin, in a helper process.

    A limit on a whole call must leave seconds for the compiler, which may work at the launch. This
    one counts the processor time from when the command runs. An emulator compiles even later.
    """
    if device.dialect is not OPENCL_C or not sized(device, False, cpu=True, emulator=False):
        return
    queue = cast(OpenCLDevice, device).queue
    while queue.last_status() > _RUNNING:
        time.sleep(_POLL_SECONDS)
    started, used = time.monotonic(), _time_of_other_threads()
    while queue.last_status() > _COMPLETE:
        if min(time.monotonic() - started, _time_of_other_threads() - used) > _SPIN_SECONDS:
            raise ProcessLostError(TimedOut(_SPIN_SECONDS))
        time.sleep(_POLL_SECONDS)


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()


@contextmanager
def risking(work: str) -> Iterator[None]:
    """If the block ends this worker, let the device's later workers know."""
    if mark := _mark_of(work):
        mark.touch()
    try:
        yield
    finally:
        if mark:
            mark.unlink(missing_ok=True)


def has_ended_a_worker(work: str) -> bool:
    return bool((mark := _mark_of(work)) and mark.exists())


def _mark_of(work: str) -> Path | None:
    """A device's workers share a temporary folder. Plain pytest has no later worker."""
    name = f"risking-{hashlib.sha256(work.encode()).hexdigest()}"
    return Path(os.environ["TMPDIR"], name) if sub_cases.current().listener else None
