"""Telling a leak from an allocator's noise.

Caches and pools grow and then level off, and other work adds the odd step. A leak never stops.
So memory is read after each window of cycles, and two windows without growth pass.
"""

import ctypes
import gc
import time
from collections.abc import Callable
from functools import cache
from statistics import median
from typing import Any

import psutil

from gpuconform.checks import NonconformanceError

Gauges = dict[str, Callable[[], int]]
"""Readings of memory in use, in bytes, by name."""

_QUIET_WINDOWS = 2
_LEAST_WINDOWS_TO_FAIL = 8
# Growth is watched until one of these is passed.
_MOST_WINDOWS = 64
_MOST_SECONDS = 5.0
_MOST_BYTES = 2**28
_SETTLING_SECONDS = 0.05
_HEAP_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _HeapInfo(ctypes.Structure):
    """glibc's ``struct mallinfo2``."""

    _fields_ = tuple((name, ctypes.c_size_t) for name in _HEAP_FIELDS.split())


def host_gauges() -> Gauges:
    """The heap shows even a few bytes, touched or not; resident memory shows other allocators."""
    process = psutil.Process()
    heap: Gauges = {} if _mallinfo2() is None else {"the host's heap": _heap_bytes}
    return heap | {"resident host memory": lambda: process.memory_info().rss}


def require_no_growth(
    cycle: Callable[[], object], gauges: Gauges, *, window: int, allowance: int
) -> None:
    """Fail if a gauge keeps rising by more than ``allowance`` bytes a cycle."""
    rising: dict[str, list[int]] = {name: [] for name in gauges}
    cycle()
    seconds = 0.0
    while rising:
        before = {name: gauges[name]() for name in rising}
        started = time.monotonic()
        for _ in range(window):
            cycle()
        seconds += time.monotonic() - started
        gc.collect(1)
        for name, steps in list(rising.items()):
            steps.append(_settled(gauges[name], before[name] + allowance * window) - before[name])
            if sum(step <= allowance * window for step in steps) >= _QUIET_WINDOWS:
                del rising[name]
            elif _has_been_watched_enough(steps, seconds):
                raise _leak(name, median(steps) / window, len(steps) * window, allowance)


def _settled(gauge: Callable[[], int], allowed: int) -> int:
    """A driver may release on a thread of its own, so wait until a high reading stops falling."""
    lowest, fell = gauge(), time.monotonic()
    while lowest > allowed and time.monotonic() - fell < _SETTLING_SECONDS:
        time.sleep(_SETTLING_SECONDS / 10)
        if (reading := gauge()) < lowest:
            lowest, fell = reading, time.monotonic()
    return lowest


def _has_been_watched_enough(steps: list[int], seconds: float) -> bool:
    is_costly = len(steps) >= _MOST_WINDOWS or seconds > _MOST_SECONDS or sum(steps) > _MOST_BYTES
    return is_costly and len(steps) >= _LEAST_WINDOWS_TO_FAIL


def _leak(gauge: str, per_cycle: float, cycles: int, allowance: int) -> NonconformanceError:
    return NonconformanceError(
        "leak",
        f"{gauge} grew by about {per_cycle:.0f} bytes a cycle, all through {cycles} cycles",
        expected=f"at most {allowance} bytes a cycle",
        actual=f"{per_cycle:.0f}",
        worst_error=per_cycle / allowance,
    )


def _heap_bytes() -> int:
    info = _mallinfo2()()
    return int(info.uordblks + info.hblkhd)


@cache
def _mallinfo2() -> Any:
    function = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if function is not None:
        function.restype = _HeapInfo
    return function
