"""Watching the machine and the device while benchmarks run."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import NamedTuple

import psutil

from gpuconform.checks.context import current_device
from gpuconform.report.model import Telemetry
from gpuconform.runner.job import Job

_LEAST_CORE_SECONDS = 1.0
"""The kernel counts CPU time in ticks, so a share of less time than this is mostly rounding."""


class _CpuSeconds(NamedTuple):
    available: float
    busy: float
    ours: float


@contextmanager
def watching(job: Job, report: Callable[[Telemetry], None]) -> Iterator[None]:
    """Report the conditions under which the block ran, if the job is one of benchmarks."""
    if not job.timed:
        yield
        return
    device = current_device()
    module = device.backend.telemetry
    with import_module(module).monitor(device.identity) if module else nullcontext() as monitor:
        before = _cpu_seconds()
        yield
        available, busy, ours = (b - a for a, b in zip(before, _cpu_seconds(), strict=True))
        share = round(min(max(busy - ours, 0) / available, 1), 3)
        report(
            Telemetry(
                foreign_cpu_share=share if available >= _LEAST_CORE_SECONDS else None,
                load_average=round(psutil.getloadavg()[0], 2),
                **(monitor.reading() if monitor else {}),
            )
        )


def _cpu_seconds() -> _CpuSeconds:
    """Add up the cores that this process may use. Time stolen by a hypervisor counts as busy."""
    allowed = os.sched_getaffinity(0)
    everywhere = psutil.cpu_times(percpu=True)
    cores = [times for core, times in enumerate(everywhere) if core in allowed] or everywhere
    busy = sum(times.user + times.nice + times.system + times.steal for times in cores)
    return _CpuSeconds(time.monotonic() * len(cores), busy, _own_seconds())


def _own_seconds() -> float:
    """A child that lives on, such as the Python that replays operators, is our work too."""
    seconds = sum(os.times()[:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds
