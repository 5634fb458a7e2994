"""Small work whose result shows that it ran, and callbacks that record how they were called."""

import ctypes
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import NonconformanceError, assert_exact
from gpuconform.loader import Source

AFFINE = Source(Source.from_fixture("runtime/affine.ocl").text, prelude=False)
PATIENCE_SECONDS = 30
"""How long a driver may take over a small build or launch."""
COUNT = 16
_CALLBACKS: list[object] = []  # A driver may call one long after its check has failed.


@cache
def shared_program(api: Api) -> Handle:
    return api.build(api.program(AFFINE.text))


class Work:
    """A buffer, and the values that it must hold after the launches so far."""

    def __init__(self, api: Api, program: Handle | None = None) -> None:
        self.api = api
        self.expected = np.arange(COUNT, dtype=np.uint32)
        self.buffer = api.buffer(self.expected)
        self.kernel = api.kernel(program or shared_program(api), "affine")

    def launch(self, addend: int = 7, after: Sequence[Handle] = ()) -> Handle:
        self.expected = 3 * self.expected + addend
        return self.api.launch(self.kernel, COUNT, self.buffer, np.uint32(addend), after=after)

    def verify(self) -> None:
        assert_exact(self.api.read(self.buffer, np.uint32, COUNT), self.expected, "the results")


class Callback:
    """A C function with these parameters. It records its arguments, or what ``look`` returns."""

    def __init__(self, *parameters: Any, look: Callable[..., Any] = lambda *given: given) -> None:
        self.calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        function = ctypes.CFUNCTYPE(None, *parameters)(lambda *given: self.calls.put(look(*given)))
        self._as_parameter_ = function
        _CALLBACKS.append(function)

    def next(self, what: str, seconds: float = PATIENCE_SECONDS) -> Any:
        """Wait for the next call, and fail the check if none comes."""
        try:
            return self.calls.get(timeout=seconds)
        except queue.Empty:
            raise NonconformanceError("not-called", f"{what} was never called") from None

    def require_silent(self, message: str) -> None:
        if not self.calls.empty():
            raise NonconformanceError("called", message)


def user_event(api: Api) -> Handle:
    return api.create("clCreateUserEvent", api.context)


def complete(api: Api, event: Handle, status: int = cl.COMPLETE) -> None:
    api.clSetUserEventStatus(event, status)


@contextmanager
def holding(api: Api, event: Handle, status: int = cl.COMPLETE) -> Iterator[None]:
    """Give the queue a moment to run what it may. After the block, set the user event's status.

    Another thread flushes, since nothing forbids ``clFlush`` to wait for the commands.
    """
    flush = threading.Thread(target=api.result, args=("clFlush", api.queue), daemon=True)
    flush.start()
    time.sleep(0.02)
    try:
        yield
    finally:
        complete(api, event, status)
        flush.join()


def final_status(api: Api, event: Handle) -> int:
    """Return an event's status once it has ended, or else as it is when patience runs out."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (status := api.status(event)) > cl.COMPLETE and time.monotonic() < deadline:
        time.sleep(0.002)
    return status


def results_of(api: Api, program: Handle, name: str = "k", count: int = 1) -> list[int]:
    """Run one work-item of a kernel, and return the words that it wrote to its only argument."""
    out = api.buffer(np.full(count, 0xA5A5A5A5, np.uint32))
    api.execute(api.kernel(program, name), 1, out)
    return [int(word) for word in api.read(out, np.uint32, count)]
