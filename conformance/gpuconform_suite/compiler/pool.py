"""Processes that build and run programs side by side, and whose loss costs one program."""

from collections.abc import Callable
from functools import partial
from typing import cast

from gpuconform.backends import DriverError, KernelDevice
from gpuconform.checks import current_device
from gpuconform.checks.helpers import Helpers
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.verify import Fault, check_program

Check = Callable[[KernelDevice], None]
_SECONDS, _BUSY_SECONDS = 40, 8
"""A program takes under a second. One that spins is found out sooner than one that waits."""
_BUSY_SECONDS_IF_EXPECTED = 3
"""Of a step of shrinking, which a hang only rejects, and where the driver is known to hang."""


def patience(awaits_hang: bool) -> float:
    return _BUSY_SECONDS if awaits_hang else _BUSY_SECONDS_IF_EXPECTED


class Pool(Helpers):
    def attempt(self, program: Program, awaits_hang: bool = True) -> Fault | None:
        """Build and run a program, and return how it fails."""
        return self.fault_of(partial(check_program, program=program), patience(awaits_hang))

    def fault_of(self, check: Check, busy_seconds: float = _BUSY_SECONDS) -> Fault | None:
        try:
            self.call(_on_device, check, seconds=_SECONDS, busy_seconds=busy_seconds)
        except (AssertionError, DriverError) as fault:
            return cast(Fault, fault)
        return None


def _on_device(check: Check) -> None:
    check(cast(KernelDevice, current_device()))
