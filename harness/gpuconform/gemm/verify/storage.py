"""A tensor as it lies in a buffer: with a guard at each end, and padding within."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from gpuconform import guards
from gpuconform.gemm.problem import Tensor
from gpuconform.gemm.types import Element

GUARD_ELEMENTS = 256  # Also keeps the alignment of the allocation.


class Image:
    """The host's copy of one buffer."""

    def __init__(self, tensor: Tensor, element: Element, shift: int, filler: int) -> None:
        self.tensor = tensor
        self.offset = GUARD_ELEMENTS + shift - tensor.span.start
        length = self.offset + tensor.span.stop + GUARD_ELEMENTS
        self.array = np.full(length * element.size, filler, np.uint8).view(element.dtype)

    def matrices(self, array: NDArray[Any]) -> NDArray[Any]:
        """View the tensor within an array like this one, indexed [batch, column, row]."""
        tensor = self.tensor
        shape = (tensor.batch, tensor.columns, tensor.rows)
        return self._view(array, shape, (tensor.stride, tensor.ld, 1))

    def poison(self) -> None:
        self.matrices(self.array).view(np.uint8)[...] = guards.NAN_POISON

    def store(self, period: NDArray[Any]) -> None:
        """Repeat values indexed [batch, column, row] all over the tensor."""
        _repeat_into(self.matrices(self.array), period.astype(self.array.dtype))

    def store_packed(self, period: NDArray[Any], packing: int) -> None:
        """Store so that ``packing`` successive columns of each row are neighbours."""
        tensor = self.tensor
        plain = np.empty((tensor.batch, tensor.columns, tensor.rows), self.array.dtype)
        _repeat_into(plain, period.astype(plain.dtype))
        shape = (tensor.batch, tensor.columns // packing, packing, tensor.rows)
        strides = (tensor.stride, packing * tensor.ld, 1, packing)
        self._view(self.array, shape, strides)[...] = plain.reshape(shape)

    def first_stray_write(self, after: NDArray[Any]) -> int | None:
        """Return the offset of the first element outside the tensor that differs in ``after``."""
        words = f"u{min(after.itemsize, 8)}"
        changed = after.view(words) != self.array.view(words)
        if after.itemsize > 8:
            changed = changed[::2] | changed[1::2]
        self.matrices(changed)[...] = False
        return int(changed.argmax()) - self.offset if changed.any() else None

    def _view(
        self, array: NDArray[Any], shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> NDArray[Any]:
        # as_strided does not know bfloat16, so it is given plain bytes.
        start = array[self.offset :].view(f"V{array.itemsize}")
        return as_strided(start, shape, [array.itemsize * step for step in strides]).view(
            array.dtype
        )


def _repeat_into(target: NDArray[Any], period: NDArray[Any]) -> None:
    if not target.size:
        return
    batches, columns, _ = period.shape
    lines = period.take(np.arange(target.shape[2]), axis=2, mode="wrap")
    for batch in range(batches):
        for first in range(0, target.shape[1], columns):
            block = target[batch::batches, first : first + columns]
            block[...] = lines[batch, : block.shape[1]]
