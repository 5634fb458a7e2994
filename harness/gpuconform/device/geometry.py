"""The shape of a launch."""

from typing import NamedTuple


class Dim3(NamedTuple):
    """A size along three axes; unused axes are 1."""

    x: int
    y: int = 1
    z: int = 1

    @property
    def volume(self) -> int:
        return self.x * self.y * self.z

    def __str__(self) -> str:
        return str(tuple(self))


class Launch(NamedTuple):
    """``blocks`` groups in the grid, each of ``threads`` work-items."""

    blocks: Dim3
    threads: Dim3

    @property
    def global_size(self) -> Dim3:
        """Work-items along each axis of the whole grid."""
        blocks, threads = self
        return Dim3(blocks.x * threads.x, blocks.y * threads.y, blocks.z * threads.z)
