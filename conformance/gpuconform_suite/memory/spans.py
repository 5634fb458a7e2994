"""The sizes and offsets at which memory operations are tried."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, groupby
from typing import NamedTuple

from hypothesis import strategies as st

from gpuconform.checks import pick, sub_case

MIB = 2**20
_OFFSETS = (1, 4, 3, 16, 2, 64, 7, 4096, 8, 255, 12, 128, 17, 4095, 32, 256, 5, 65537, 63)
_TAILS = (67, 256, 0, 131, 64)


class Span(NamedTuple):
    """A range in the target and in the source, each of which has ``tail`` more bytes."""

    nbytes: int
    offset: int = 0
    source_offset: int = 0
    tail: int = 0

    def __str__(self) -> str:
        return f"{self.nbytes} bytes from offset {self.source_offset} to offset {self.offset}"


def edge_sizes(largest_power: int) -> list[int]:
    """Return the sizes at which drivers change method, and some far from those."""
    powers = range(5, largest_power + 1)
    scatter = random.Random(0)
    sizes = {*range(1, pick(10, 34, 130)), 12, 15, 16, 17, 24}
    sizes |= {2**power + step for power in powers for step in (-1, 0, 1)}
    sizes |= {3 * 2 ** (power - 2) + 4 * (power % 2) for power in powers}
    sizes |= {int(2 ** scatter.uniform(5, 16)) for _ in range(pick(10, 30, 400))}
    return sorted(sizes)


def edge_spans(largest_power: int) -> Iterator[Span]:
    """Yield spans by rising size, so that the first to fail is the smallest."""
    offsets, tails = cycle(_OFFSETS), cycle(_TAILS)
    for turn, nbytes in enumerate(edge_sizes(largest_power)):
        first, second = next(offsets), next(offsets)
        uneven = [(first, second), (first, 0), (first, first), (0, second), (second, first)]
        chosen = [uneven[(turn + step) % len(uneven)] for step in range(pick(1, 2, 5))]
        for offset, source_offset in [(0, 0), *chosen]:
            yield Span(nbytes, offset, source_offset, next(tails))


def by_magnitude(chosen: Iterable[Span], check: Callable[[list[Span]], None]) -> None:
    """Check rising spans, with a sub-case for each power of two: drivers change method there."""
    for bits, alike in groupby(chosen, lambda span: span.nbytes.bit_length()):
        sub_case(f"from {2 ** (bits - 1)} bytes", check, list(alike))


def of_any_magnitude(largest_power: int) -> st.SearchStrategy[int]:
    """Draw positive integers whose bit lengths are evenly spread."""
    return st.integers(1, largest_power).flatmap(
        lambda bits: st.integers(2 ** (bits - 1), 2**bits - 1)
    )


def spans() -> st.SearchStrategy[Span]:
    offsets = st.integers(0, 2**17)
    return st.builds(Span, of_any_magnitude(21), offsets, offsets, st.integers(0, 300))
