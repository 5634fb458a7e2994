"""CUDA buffers."""

import weakref
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import raw
from gpuconform.errors import InputError

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_MEMSET = {1: "cuMemsetD8Async", 2: "cuMemsetD16Async", 4: "cuMemsetD32Async"}


class CudaBuffer(Buffer):
    """A range of addresses that the device can reach. It frees them only after ``own``."""

    def __init__(
        self, device: "CudaDevice", pointer: int, nbytes: int, within: "CudaBuffer | None" = None
    ) -> None:
        self.device = device
        self.nbytes = nbytes
        self._pointer = int(pointer)
        self._within = within
        self._released = False
        self._finalizer: weakref.finalize[..., object] | None = None

    @property
    def pointer(self) -> int:
        self.require_live()
        return self._pointer

    def require_live(self) -> None:
        """CUDA would take a stale address, and fault or write to another's memory."""
        if self._released:
            raise InputError("the buffer has been released")
        if self._within is not None:
            self._within.require_live()

    def own(self, free: str = "cuMemFree") -> Self:
        """Take over the allocation: the driver function ``free`` ends it with this buffer."""
        self._free = free
        self._finalizer = raw.destroy_with(self, free, self._pointer)
        return self

    def release(self) -> None:
        self._released = True
        if self._finalizer is not None and self._finalizer.detach():
            self.device.call(self._free, self._pointer)

    def _write(self, data: NDArray[np.uint8], offset: int) -> None:
        self.device.enqueue("cuMemcpyHtoDAsync", self.pointer + offset, data, data.nbytes)
        self.device.synchronize()

    def _read(self, data: NDArray[np.uint8], offset: int) -> None:
        self.device.enqueue("cuMemcpyDtoHAsync", data, self.pointer + offset, data.nbytes)
        self.device.synchronize()

    def _fill(self, pattern: bytes, offset: int, nbytes: int) -> None:
        width = len(pattern)
        if width not in _MEMSET:
            raise InputError(f"CUDA fills with patterns of 1, 2 or 4 bytes, not {width}")
        if offset % width or nbytes % width:
            raise InputError(f"{nbytes} bytes at {offset} are not whole patterns of {width}")
        value = int.from_bytes(pattern, "little")
        self.device.enqueue(_MEMSET[width], self.pointer + offset, value, nbytes // width)

    def _copy(self, source: Self, nbytes: int, offset: int, source_offset: int) -> None:
        addresses = self.pointer + offset, source.pointer + source_offset
        self.device.enqueue("cuMemcpyDtoDAsync", *addresses, nbytes)

    def _view(self, offset: int, nbytes: int) -> Self:
        return type(self)(self.device, self.pointer + offset, nbytes, within=self)
