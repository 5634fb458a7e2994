"""Output buffers that show an element left unwritten, and a write outside them."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.backends import KernelDevice
from gpuconform.checks.assertions import NonconformanceError

POISON = 0xEB
"""Repeated, it is a huge negative number of any float or signed type."""
GUARD = 0x5C
_LEAST_GUARD_BYTES = 256


class Guarded:
    """A poisoned device array between two guards. Pass ``buffer`` to the kernel."""

    def __init__(
        self, device: KernelDevice, dtype: DTypeLike, shape: int | tuple[int, ...]
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self._guard = math.lcm(_LEAST_GUARD_BYTES, device.view_alignment)
        self._nbytes = math.prod(self.shape) * self.dtype.itemsize
        image = np.full(self._nbytes + 2 * self._guard, GUARD, np.uint8)
        image[self._guard : -self._guard] = POISON
        self._whole = device.upload(image)
        self.buffer = self._whole.view(self._guard, max(self._nbytes, 1))

    @classmethod
    def holding(cls, device: KernelDevice, array: NDArray[Any]) -> Self:
        """Return a guarded copy of an array, for a kernel that updates it in place."""
        guarded = cls(device, array.dtype, array.shape)
        guarded.buffer.write(array)
        return guarded

    def read(self) -> NDArray[Any]:
        """Return the contents, or fail the check if a guard was touched."""
        image = self._whole.read()
        for start in (-self._guard, self._nbytes):
            touched = np.flatnonzero(image[self._guard + start :][: self._guard] != GUARD)
            if touched.size:
                raise NonconformanceError(
                    "out-of-bounds",
                    f"byte {start + touched[0]} of a {self._nbytes}-byte output was overwritten",
                )
        return image[self._guard : -self._guard].view(self.dtype).reshape(self.shape)
