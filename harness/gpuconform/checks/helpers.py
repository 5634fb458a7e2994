"""Processes that share a check's work on its device, and whose loss costs one call."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, cached_property, partial
from typing import Any, Self, TypeVar

from gpuconform.backends import Device, DriverError, KernelDevice
from gpuconform.checks.context import current_device, current_target
from gpuconform.checks.isolated import Isolated, ProcessLostError

T = TypeVar("T")
_OPENING_SECONDS = 40
_BYTES_OF_A_PROCESS = 2**30


class Helpers:
    """Threads that each have a process. Where none may be started, the device is used here.

    A process starts at its thread's first call. The area's ``area.toml`` must set ``helpers``.
    """

    def __init__(self, device: Device) -> None:
        allowed = current_target().helpers
        self.width = max(min(allowed, device.free_memory() // _BYTES_OF_A_PROCESS), 1)
        self._own: Any = threading.local()
        self._threads, self._stack = ThreadPoolExecutor(self.width), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._stack.close()

    def start(self, work: Callable[..., T], *arguments: object) -> Callable[[], T]:
        """Begin work that may use ``call``, and return a function that waits for its result."""
        if self._is_shut_out:
            return cache(partial(work, *arguments))
        return self._threads.submit(work, *arguments).result

    def start_each(self, works: Sequence[Callable[[], T]]) -> list[Callable[[], T]]:
        """As ``start``, for works that are to share a process, one after another."""
        if self._is_shut_out:
            return [cache(work) for work in works]
        futures: list[Future[T]] = [Future() for _ in works]

        def in_turn() -> None:
            for work, future in zip(works, futures, strict=True):
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

        self._threads.submit(in_turn)
        return [future.result for future in futures]

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        seconds: float,
        busy_seconds: float | None = None,
    ) -> T:
        """As ``Isolated.call``, in the process of the thread that ``start`` gave this work."""
        if self._is_shut_out:
            return function(*arguments)
        process, own = self._process(), self._own
        try:
            return process.call(function, *arguments, seconds=seconds, busy_seconds=busy_seconds)
        except ProcessLostError as lost:
            process.__exit__()  # One that has reported its own hang is still there.
            own.is_open = False
            # A kernel that failed earlier in that process may have written anywhere.
            if not (own.is_tainted and lost.outcome == "crash"):
                raise
        except (AssertionError, DriverError) as fault:
            own.is_tainted = True
            if isinstance(fault, DriverError) and fault.sticky:
                process.__exit__()
                own.is_open = False
            raise
        return self.call(function, *arguments, seconds=seconds, busy_seconds=busy_seconds)

    @cached_property
    def _is_shut_out(self) -> bool:
        """The first process shows whether the device admits any."""
        if not current_target().helpers:
            return True
        try:
            self._threads.submit(self._process).result()
        except DriverError as error:
            if not (error.device_busy or error.out_of_memory):
                raise
            return True
        return False

    def _process(self) -> Isolated:
        own = self._own
        if not hasattr(own, "process"):
            own.process, own.is_open = self._stack.enter_context(Isolated()), False
        process: Isolated = own.process
        if not own.is_open:
            process.call(_open, seconds=_OPENING_SECONDS + current_target().queue_seconds)
            own.is_open, own.is_tainted = True, False
        return process


def _open() -> None:
    if isinstance(device := current_device(), KernelDevice):
        device.allocate(1).read()
