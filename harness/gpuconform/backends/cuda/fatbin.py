"""Packing PTX and cubins into a fat binary, with NVIDIA's nvFatbin."""

import ctypes
from collections.abc import Mapping
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Any

from gpuconform.backends.cuda import packages
from gpuconform.backends.cuda.nvrtc import Capability
from gpuconform.backends.status import ToolchainError


def pack(ptx: Mapping[Capability, str], cubins: Mapping[Capability, bytes]) -> bytes:
    """The result is not compressed, since an older driver may not know a newer method."""
    handle, size = c_void_p(), c_size_t()
    _call("Create", byref(handle), byref(c_char_p(b"-compress=false")), c_size_t(1))
    try:
        for capability, cubin in cubins.items():
            _call("AddCubin", handle, cubin, c_size_t(len(cubin)), b"%d%d" % capability, b"cubin")
        for capability, text in ptx.items():
            code = text.encode() + b"\0"
            _call("AddPTX", handle, code, c_size_t(len(code)), b"%d%d" % capability, b"ptx", b"")
        _call("Size", handle, byref(size))
        image = ctypes.create_string_buffer(size.value)
        _call("Get", handle, image)
        return image.raw
    finally:
        _call("Destroy", byref(handle))


def _call(name: str, *arguments: Any) -> None:
    if status := packages.load("nvFatbin")[f"nvFatbin{name}"](*arguments):
        raise ToolchainError(f"nvFatbin{name} returned {status}")
