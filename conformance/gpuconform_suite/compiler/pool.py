"""Processes that build and run programs side by side, and whose loss costs one program."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Self, TypeVar, cast

from gpuconform.backends import DriverError, KernelDevice
from gpuconform.checks import current_device
from gpuconform.checks.context import current_target
from gpuconform.checks.export import is_exporting
from gpuconform.checks.isolated import Isolated, ProcessLostError
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.verify import Fault, Growable, check_program, fault_in

T = TypeVar("T")
_SECONDS, _BUSY_SECONDS = 40, 8
"""A program takes under a second. One that spins is found out sooner than one that waits."""
_BUSY_SECONDS_IF_EXPECTED = 3
"""Of a step of shrinking, which a hang only rejects, and where the driver is known to hang."""
_BYTES_OF_A_PROCESS = 2**30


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

    def attempt(
        self, program: Program | tuple[Growable, Limits], awaits_hang: bool = True
    ) -> Fault | None:
        """Return how a program fails. One that is given as a plan is grown in the other process."""
        if self._is_shut_out:
            return fault_in(self._device, _grown(program))
        return self._fault_of(partial(_check, program=program), awaits_hang)

    def check(self, check: Callable[[KernelDevice], None], awaits_hang: bool = True) -> None:
        """Run a check whose kernel may spin if it is miscompiled, and raise its fault."""
        if self._is_shut_out or is_exporting():
            check(self._device)
        elif fault := self._threads.submit(self._fault_of, check, awaits_hang).result():
            raise fault

    def _fault_of(self, check: Callable[[KernelDevice], None], awaits_hang: bool) -> Fault | None:
        process = self._process()
        busy_seconds = _BUSY_SECONDS if awaits_hang else _BUSY_SECONDS_IF_EXPECTED
        try:
            process.call(_on_device, check, seconds=_SECONDS, busy_seconds=busy_seconds)
        except ProcessLostError as fault:
            # A program that failed earlier in that process may have written anywhere.
            is_in_doubt = self._own.is_tainted and fault.outcome == "crash"
            self._own.is_open = False
            return self._fault_of(check, awaits_hang) if is_in_doubt else fault
        except (AssertionError, DriverError) as fault:
            self._own.is_tainted = True
            if isinstance(fault, DriverError) and fault.sticky:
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


def _grown(program: Program | tuple[Growable, Limits]) -> Program:
    return program if isinstance(program, Program) else program[0].program(program[1])


def _open() -> None:
    cast(KernelDevice, current_device()).allocate(1).read()


def _on_device(check: Callable[[KernelDevice], None]) -> None:
    check(cast(KernelDevice, current_device()))


def _check(device: KernelDevice, program: Program | tuple[Growable, Limits]) -> None:
    check_program(device, _grown(program))
