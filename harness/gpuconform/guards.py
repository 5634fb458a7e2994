"""Poison, which shows a byte left unwritten, and guard bytes, which show a stray write."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

POISON = 0xEB
"""Repeated, it is a huge negative number of any float or signed type."""
NAN_POISON = 0xFF
"""For what must not be read. Repeated, it is a NaN of every float type, or −1."""
GUARD = 0x5C
"""Finite in every type, because a NaN would come through a stray update unchanged."""


class Fenced:
    """A poisoned host array, ``array``, between two guards of ``guard`` bytes in ``image``."""

    def __init__(self, dtype: DTypeLike, shape: tuple[int, ...], guard: int) -> None:
        self.guard = guard
        self.nbytes = math.prod(shape) * np.dtype(dtype).itemsize
        self.image = np.full(self.nbytes + 2 * guard, POISON, np.uint8)
        self.image[:guard] = self.image[-guard:] = GUARD
        self.array: NDArray[Any] = self.image[guard:-guard].view(dtype).reshape(shape)

    def first_stray_write(self) -> int | None:
        """Return the offset from the array's start of the first guard byte that has changed."""
        for start in (-self.guard, self.nbytes):
            touched = np.flatnonzero(self.image[self.guard + start :][: self.guard] != GUARD)
            if touched.size:
                return start + int(touched[0])
        return None
