"""Packing arguments as ``cuLaunchKernel`` takes them."""

import ctypes
from collections.abc import Sequence

from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.device import divide_ceil
from gpuconform.kernel import LocalMemory

Value = CudaBuffer | LocalMemory | bytes | None

_POINTER_BYTES = 8
_OFFSET_BYTES = 4
_SHARED_ALIGNMENT = 16


class Parameters:
    """A copy of each argument, and the array of their addresses.

    Local memory becomes an offset into the block's dynamic shared memory, as prelude.h expects.
    """

    def __init__(self, values: Sequence[Value]) -> None:
        self.shared_bytes = 0
        self.buffers = [value for value in values if isinstance(value, CudaBuffer)]
        self._copies = [ctypes.create_string_buffer(self._encode(value)) for value in values]
        self._addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, self._copies))
        self.address = ctypes.addressof(self._addresses) if values else 0

    def _encode(self, value: Value) -> bytes:
        if isinstance(value, bytes):
            return value
        if isinstance(value, LocalMemory):
            offset = divide_ceil(self.shared_bytes, _SHARED_ALIGNMENT) * _SHARED_ALIGNMENT
            self.shared_bytes = offset + value.nbytes
            return offset.to_bytes(_OFFSET_BYTES, "little")
        return (0 if value is None else value.pointer).to_bytes(_POINTER_BYTES, "little")
