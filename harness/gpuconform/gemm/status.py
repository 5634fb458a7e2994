"""rocBLAS's statuses, and the errors that carry them."""

from enum import IntEnum

from gpuconform.errors import InputError


class Status(IntEnum):
    SUCCESS = 0
    INVALID_HANDLE = 1
    NOT_IMPLEMENTED = 2
    INVALID_POINTER = 3
    INVALID_SIZE = 4
    MEMORY_ERROR = 5
    INTERNAL_ERROR = 6
    INVALID_VALUE = 11


class GemmError(InputError):
    """A GEMM was refused. Unlike a bare status, this keeps the cause."""

    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(f"{cause} ({status.name.lower()})")
        self.status = status
        self.cause = cause


def invalid_value(cause: str) -> GemmError:
    return GemmError(Status.INVALID_VALUE, cause)


class LibraryError(InputError):
    """A solution library is missing or malformed."""
