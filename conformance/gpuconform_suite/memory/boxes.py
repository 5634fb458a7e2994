"""Rectangular regions in two and three dimensions, and what a copy of one must do."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.backends.runtime import Bytes, Placement
from gpuconform.checks import pick
from gpuconform.device import Dim3

_WIDTHS = (1, 2, 3, 4, 7, 8, 12, 16, 17, 32, 33, 64, 100, 128, 255, 256, 257)
_HEIGHTS = (1, 1, 2, 3, 4, 5, 8, 16, 17)
_DEPTHS = (1, 1, 2, 3, 5)
_MARGINS = (0, 0, 0, 1, 2, 3, 4)
_PITCH_ALIGNMENTS = (1, 1, 1, 4, 16, 64, 256)
_NONE = Dim3(0, 0, 0)


class Margins(NamedTuple):
    """The bytes, rows and slices that lie before a box and after it."""

    before: Dim3 = _NONE
    after: Dim3 = _NONE


class Box(NamedTuple):
    extent: Dim3
    target: Margins = Margins()
    source: Margins = Margins()

    def placement(self, margins: Margins) -> Placement:
        pitch, rows, _ = self.frame(margins)
        return Placement(margins.before, pitch, rows)

    def frame(self, margins: Margins) -> Dim3:
        """Return the size of the memory around the box."""
        return Dim3(*map(sum, zip(self.extent, *margins, strict=True)))

    def inside(self, memory: Bytes, margins: Margins) -> NDArray[np.uint8]:
        """Return a view of the box's bytes in that memory."""
        axes = zip(margins.before[::-1], self.extent[::-1], strict=True)
        window = tuple(slice(start, start + length) for start, length in axes)
        return memory.reshape(self.frame(margins)[::-1])[window]


def edge_boxes() -> Iterator[Box]:
    """Yield dense, padded and offset boxes by rising size, then some with one long side."""
    scatter = random.Random(0)
    mixed = [_mixed_box(scatter) for _ in range(pick(100, 350, 5000))]
    yield from sorted(mixed, key=lambda box: box.extent.volume)
    padded, offset = Margins(after=Dim3(3, 1, 0)), Margins(Dim3(5, 2, 1), Dim3(0, 0, 0))
    for length in pick([257, 4100], [257, 1024, 4100, 65537], [257, 4100, 65537, 2**20 + 1]):
        wide = Margins(after=Dim3(length, 0, 0))
        yield from (
            Box(Dim3(length, 3, 2), offset, padded),
            Box(Dim3(3, length, 2), padded, offset),
        )
        yield from (Box(Dim3(5, 3, 2), wide, offset), Box(Dim3(5, 3, 2), offset, wide))
    yield Box(Dim3(5, 3, 300), padded, offset)
    yield Box(Dim3(1024, 1025, 1), padded, padded)


def boxes() -> st.SearchStrategy[Box]:
    margin = st.builds(Dim3, st.integers(0, 300), st.integers(0, 9), st.integers(0, 3))
    margins = st.builds(Margins, margin, margin)
    extent = st.builds(Dim3, st.integers(1, 600), st.integers(1, 70), st.integers(1, 9))
    return st.builds(Box, extent, margins, margins)


def _mixed_box(scatter: random.Random) -> Box:
    extent = Dim3(*map(scatter.choice, (_WIDTHS, _HEIGHTS, _DEPTHS)))
    return Box(extent, _mixed_margins(scatter, extent), _mixed_margins(scatter, extent))


def _mixed_margins(scatter: random.Random, extent: Dim3) -> Margins:
    if scatter.random() < 0.15:
        return Margins()
    before, after = (Dim3(*scatter.choices(_MARGINS, k=3)) for _ in range(2))
    padding = -(before.x + extent.x + after.x) % scatter.choice(_PITCH_ALIGNMENTS)
    return Margins(before, after._replace(x=after.x + padding))
