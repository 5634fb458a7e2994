"""Reading many runs on several cores."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any, TypeVar

from gpuconform.errors import GpuconformError
from gpuconform.orphans import die_with

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_PER_WORKER = 25
_MOST_WORKERS = 4


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results in order. A few items are done in this process."""
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(items) // _ITEMS_PER_WORKER)
    if workers < 2:
        yield from map(work, items)
        return
    fork = multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(workers, fork, _start_worker, (os.getpid(), work)) as pool:
        try:
            yield from pool.map(_do_work, items)
        except futures.BrokenExecutor:
            raise GpuconformError("a worker was killed: is the machine out of memory?") from None


_work: Callable[..., object]
"""A worker's own, which it inherits: it may hold too much to send with every item."""


def _start_worker(parent: int, work: Callable[..., object]) -> None:
    global _work
    _work = work
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.


def _do_work(item: object) -> Any:
    return _work(item)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Reports hold no cycles, and searching them for some would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
