"""The driver's library, as it can be seen without the Python bindings."""

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import Any

from gpuconform.backends.status import DriverError, DriverUnavailableError

_NAME = "libcuda.so.1"
_RELEASE = r"\d{3,}\.\d+(?:\.\d+)?"


def load() -> ctypes.CDLL | None:
    """Return the library, or ``None`` where none is installed."""
    try:
        library = ctypes.CDLL(_NAME)
    except OSError as error:
        if str(error).startswith(f"{_NAME}: cannot open shared object file: No such file"):
            return None
        raise DriverUnavailableError(f"cannot load the CUDA driver: {error}") from None
    if not hasattr(library, "cuInit"):
        raise DriverUnavailableError(f"cannot load the CUDA driver: {_NAME} has no cuInit")
    return library


def delay(stream: int, microseconds: int) -> None:
    """Make a stream pause. The C library's ``usleep`` ends by itself, so nothing can deadlock."""
    enqueue_c_function(stream, "usleep", microseconds)


def enqueue_c_function(stream: int, name: str, argument: int) -> None:
    """Make a stream call a function of the C library.

    The bindings would hold Python's lock throughout, and nothing could be enqueued meanwhile.
    """
    arguments = ctypes.c_void_p(stream), _function(None, name), ctypes.c_void_p(argument)
    if status := _function(_NAME, "cuLaunchHostFunc")(*arguments):
        raise DriverError("cuLaunchHostFunc", status)


def loaded_version() -> str | None:
    """Return the release of the library in this process, which only its file name tells."""
    return _search(rf"/libcuda\.so\.({_RELEASE})", Path("/proc/self/maps"))


def kernel_module_version() -> str | None:
    paths = Path("/sys/module/nvidia/version"), Path("/proc/driver/nvidia/version")
    return next(filter(None, (_search(f"({_RELEASE})", path) for path in paths)), None)


@cache
def _function(library: str | None, name: str) -> Any:
    return ctypes.CDLL(library)[name]


def _search(pattern: str, path: Path) -> str | None:
    try:
        found = re.search(pattern, path.read_text(errors="replace"))
    except OSError:
        return None
    return found[1] if found else None
