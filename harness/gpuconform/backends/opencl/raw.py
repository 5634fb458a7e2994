"""Calls into the ICD loader that pyopencl uses, without pyopencl's validation or caches."""

import ctypes
import struct
import sys
from collections.abc import Sequence
from ctypes import c_int, c_size_t
from functools import cache
from typing import Any

from gpuconform.backends.opencl.signatures import SIGNATURES, TYPES
from gpuconform.backends.status import DriverError

_SPARE_AXES = (1,) * 8


def call(name: str, *arguments: Any) -> None:
    """Call an OpenCL function, and raise ``DriverError`` unless it succeeds."""
    status = function(name)(*arguments)
    if status:
        raise DriverError(name, status)


def create(name: str, *arguments: Any) -> int:
    """Call a ``clCreate…`` function, and return the handle."""
    status = c_int()
    handle: int = function(name)(*arguments, ctypes.byref(status))
    if status.value:
        raise DriverError(name, status.value)
    return handle


def query(name: str, *arguments: Any) -> bytes:
    """Call a ``clGet…Info`` function for the size and then the value."""
    size = c_size_t()
    call(name, *arguments, 0, None, ctypes.byref(size))
    value = ctypes.create_string_buffer(size.value)
    if size.value:
        call(name, *arguments, size.value, value, None)
    return value.raw


def as_text(value: bytes) -> str:
    return value.split(b"\0", 1)[0].decode(errors="replace").strip()


def as_number(value: bytes) -> int:
    return int.from_bytes(value, sys.byteorder)


def size_array(sizes: Sequence[int] | None) -> Any:
    """Return a ``size_t`` array with spare ones after it, for a driver that reads too far."""
    if sizes is None:
        return None
    return (c_size_t * (len(sizes) + len(_SPARE_AXES)))(*sizes, *_SPARE_AXES)


def handle_bytes(handle: Any) -> bytes:
    """Return a pyopencl object as the value of a kernel argument."""
    return struct.pack("P", handle.int_ptr)


@cache
def function(name: str) -> Any:
    """Return a core OpenCL function, whose result is then the caller's to judge."""
    from pyopencl import _cl  # Checks import this module while they are only being listed.

    # Looking a symbol up through the extension module finds it in the loader that it links.
    found = ctypes.CDLL(_cl.__file__)[name]
    result, parameters = SIGNATURES[name].split(" ")
    found.restype, found.argtypes = TYPES[result], [TYPES[letter] for letter in parameters]
    return found
