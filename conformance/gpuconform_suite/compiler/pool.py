"""Processes that build and run programs side by side, and whose loss costs one program."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Self, TypeVar, cast

from gpuconform.backends import DriverError, KernelDevice
from gpuconform.checks import current_device
from gpuconform.checks.context import current_target
from gpuconform.checks.isolated import Isolated, ProcessLostError
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.verify import Fault, check_program

T = TypeVar("T")
Check = Callable[[KernelDevice], None]
_SECONDS, _BUSY_SECONDS = 40, 8
"""A program takes under a second. One that spins is found out sooner than one that waits."""
_BUSY_SECONDS_IF_EXPECTED = 3
"""Of a step of shrinking, which a hang only rejects, and where the driver is known to hang."""
_BYTES_OF_A_PROCESS = 2**30


def patience(awaits_hang: bool) -> float:
    return _BUSY_SECONDS if awaits_hang else _BUSY_SECONDS_IF_EXPECTED


class Pool:
    """Each of its threads has a process. Where none may be started, the device is used here."""

    def __init__(self, device: KernelDevice) -> None:
        helpers = current_target().helpers
        self.width = max(min(helpers, device.free_memory() // _BYTES_OF_A_PROCESS), 1)
        self._device, self._own = device, threading.local()
        self._threads, self._stack = ThreadPoolExecutor(self.width), ExitStack()
        self._is_shut_out = not helpers

    def __enter__(self) -> Self:
        try:
            if not self._is_shut_out:
                self._threads.submit(self._process).result()
        except DriverError as error:
            if not (error.device_busy or error.out_of_memory):
                raise
            self._is_shut_out = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._stack.close()

    def start(self, work: Callable[..., T], *arguments: object) -> Callable[[], T]:
        """Begin work that may call ``attempt``, and return a function that waits for its result."""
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

    def attempt(self, program: Program, awaits_hang: bool = True) -> Fault | None:
        """Build and run a program, and return how it fails."""
        return self.fault_of(partial(check_program, program=program), patience(awaits_hang))

    def fault_of(self, check: Check, busy_seconds: float = _BUSY_SECONDS) -> Fault | None:
        process = None if self._is_shut_out else self._process()
        try:
            if process:
                process.call(_on_device, check, seconds=_SECONDS, busy_seconds=busy_seconds)
            else:
                check(self._device)
        except ProcessLostError as fault:
            # A program that failed earlier in that process may have written anywhere.
            is_in_doubt = self._own.is_tainted and fault.outcome == "crash"
            self._own.is_open = False
            return self.fault_of(check) if is_in_doubt else fault
        except (AssertionError, DriverError) as fault:
            self._own.is_tainted = True
            if process and isinstance(fault, DriverError) and fault.sticky:
                process.__exit__()
                self._own.is_open = False
            return cast(Fault, fault)
        return None

    def _process(self) -> Isolated:
        own: Any = self._own
        if not hasattr(own, "process"):
            own.process, own.is_open = self._stack.enter_context(Isolated()), False
        if not own.is_open:
            own.process.call(_open, seconds=_SECONDS + current_target().queue_seconds)
            own.is_open, own.is_tainted = True, False
        return cast(Isolated, own.process)


def _open() -> None:
    cast(KernelDevice, current_device()).allocate(1).read()


def _on_device(check: Check) -> None:
    check(cast(KernelDevice, current_device()))
