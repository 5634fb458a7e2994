"""Making a CPU driver's threads really run side by side."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def threads_apart() -> Iterator[None]:
    """Deal this process's threads out over their cores, for the length of the block.

    Left alone, the scheduler often runs a short launch's threads in turn on one core.
    """
    allowed: dict[int, set[int]] = {}
    for turn, thread in enumerate(psutil.Process().threads()):
        with suppress(OSError):  # A thread may end at any time.
            cores = allowed[thread.id] = os.sched_getaffinity(thread.id)
            os.sched_setaffinity(thread.id, {sorted(cores)[turn % len(cores)]})
    try:
        yield
    finally:
        for thread in psutil.Process().threads():  # New ones have inherited a single core.
            with suppress(OSError):
                os.sched_setaffinity(thread.id, allowed.get(thread.id, allowed[os.getpid()]))
