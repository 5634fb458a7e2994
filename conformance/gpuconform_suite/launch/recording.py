"""What every work-item of a launch was told, and what it should have been."""

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import Kernel
from gpuconform.checks import Guarded, assert_exact
from gpuconform.device import Dim3

FACTS = (
    "global id",
    "local id",
    "group id",
    "global size",
    "local size",
    "number of groups",
    "global offset",
    "number of dimensions",
)


class Recording:
    """Sets the arguments of the ``record`` kernel for a grid of ``size`` work-items."""

    def __init__(self, kernel: Kernel, size: Dim3) -> None:
        self._size = size
        self._visits = Guarded.holding(kernel.device, np.zeros(size.volume + 1, np.uint32))
        self._facts = Guarded(kernel.device, np.uint64, (*reversed(size), 3, len(FACTS)))
        kernel.set_arguments(self._visits.buffer, self._facts.buffer, *map(np.uint32, size))

    def assert_visited_once(self) -> None:
        visits = self._visits.read()
        assert_exact(visits[-1:], 0, "the number of work-items outside the grid")
        assert_exact(visits[:-1], 1, "the number of runs of each work-item")

    def first_group(self) -> Dim3:
        return Dim3(*self._facts.read()[0, 0, 0, :, FACTS.index("local size")].tolist())

    def assert_right(
        self, group: Dim3, dimensions: int = 3, offset: tuple[int, ...] = (0, 0, 0)
    ) -> None:
        self.assert_visited_once()
        told, expected = self._facts.read(), self._expected(group, dimensions, offset)
        for index, fact in enumerate(FACTS):
            assert_exact(told[..., index], expected[index], f"the {fact} at [z, y, x, axis]")

    def _expected(
        self, group: Dim3, dimensions: int, offset: tuple[int, ...]
    ) -> list[NDArray[np.int64]]:
        place = np.moveaxis(np.indices(self._size[::-1])[::-1], 0, -1)
        whole, part, start = np.array(self._size), np.array(group), np.array(offset)
        group_id, local_id = np.divmod(place, part)
        local_size = np.minimum(part, whole - group_id * part)  # A last group may be smaller.
        groups = -(-whole // part)
        return [
            place + start,
            local_id,
            group_id,
            whole,
            local_size,
            groups,
            start,
            np.array(dimensions),
        ]
