"""Calls into the ICD loader that pyopencl uses, without pyopencl's validation or caches."""

import ctypes
import struct
import sys
from collections.abc import Sequence
from ctypes import c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

from pyopencl import _cl

from gpuconform.backends.status import DriverError

_SPARE_AXES = (1,) * 8
_P = c_void_p
_INFO = (c_uint, c_size_t, _P, _P)
# Every function here returns a status.
_CALLS: dict[str, tuple[Any, ...]] = {
    "clBuildProgram": (_P, c_uint, _P, ctypes.c_char_p, _P, _P),
    "clEnqueueNDRangeKernel": (_P, _P, c_uint, _P, _P, _P, c_uint, _P, _P),
    "clGetDeviceInfo": (_P, *_INFO),
    "clGetKernelArgInfo": (_P, c_uint, *_INFO),
    "clGetKernelInfo": (_P, *_INFO),
    "clGetKernelWorkGroupInfo": (_P, _P, *_INFO),
    "clGetProgramBuildInfo": (_P, _P, *_INFO),
    "clReleaseKernel": (_P,),
    "clSetKernelArg": (_P, c_uint, c_size_t, _P),
}
# Every function here returns a handle, and takes a pointer to its status last.
_CREATORS: dict[str, tuple[Any, ...]] = {
    "clCreateBuffer": (_P, c_uint64, c_size_t, _P),
    "clCreateKernel": (_P, ctypes.c_char_p),
}


def call(name: str, *arguments: Any) -> None:
    """Call an OpenCL function, and raise ``DriverError`` unless it succeeds."""
    status = _function(name)(*arguments)
    if status:
        raise DriverError(name, status)


def create(name: str, *arguments: Any) -> int:
    """Call a ``clCreate…`` function, and return the handle."""
    status = c_int()
    handle: int = _function(name)(*arguments, ctypes.byref(status))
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
def _function(name: str) -> Any:
    # Looking a symbol up through the extension module finds it in the loader that it links.
    function = ctypes.CDLL(_cl.__file__)[name]
    if name in _CREATORS:
        function.argtypes, function.restype = (*_CREATORS[name], _P), _P
    else:
        function.argtypes, function.restype = _CALLS[name], c_int
    return function
