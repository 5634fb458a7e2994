"""A broken rule of the standard, and the errors by which the library reports one."""

from typing import NamedTuple

from gpuconform.errors import InputError
from gpuconform.target.statuses import ClStatus

Version = tuple[int, int]
"""A version of OpenCL, such as ``(1, 2)``."""


class Fault(NamedTuple):
    """The standard ranks no errors, so a driver may report any one fault of a call."""

    status: ClStatus
    reason: str
    mandatory: bool = True
    """False where the version at hand lists no error, so that a driver may accept the call."""


class KernelError(InputError):
    """A misuse of a kernel, with the status that OpenCL gives it."""

    def __init__(self, message: str, status: ClStatus = ClStatus.INVALID_KERNEL_ARGS) -> None:
        super().__init__(message)
        self.status = status


class ArgumentError(KernelError):
    """An argument that does not suit the kernel."""
