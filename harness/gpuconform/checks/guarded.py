"""Outputs that show an element left unwritten, and a write outside them."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.backends import KernelDevice
from gpuconform.checks.assertions import NonconformanceError
from gpuconform.guards import GUARD, POISON, Fenced

__all__ = ["GUARD", "POISON", "Guarded", "require_intact"]

_LEAST_GUARD_BYTES = 256


def require_intact(fenced: Fenced) -> NDArray[Any]:
    """Return the array, or fail the check if a guard was touched."""
    if (stray := fenced.first_stray_write()) is not None:
        message = f"byte {stray} of a {fenced.nbytes}-byte output was overwritten"
        raise NonconformanceError("out-of-bounds", message)
    return fenced.array


class Guarded:
    """A poisoned device array between two guards. Pass ``buffer`` to the kernel."""

    def __init__(
        self, device: KernelDevice, dtype: DTypeLike, shape: int | tuple[int, ...]
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = shape if isinstance(shape, tuple) else (shape,)
        self._guard = math.lcm(_LEAST_GUARD_BYTES, device.view_alignment)
        fenced = Fenced(self.dtype, self.shape, self._guard)
        self._whole = device.upload(fenced.image)
        self.buffer = self._whole.view(self._guard, max(fenced.nbytes, 1))

    @classmethod
    def holding(cls, device: KernelDevice, array: NDArray[Any]) -> Self:
        """Return a guarded copy of an array, for a kernel that updates it in place."""
        guarded = cls(device, array.dtype, array.shape)
        guarded.buffer.write(array.ravel())
        return guarded

    def read(self) -> NDArray[Any]:
        """Return the contents, or fail the check if a guard was touched."""
        fenced = Fenced(self.dtype, self.shape, self._guard)
        self._whole.read_into(fenced.image)
        return require_intact(fenced)
