"""The functions that a sub-group, a warp or a whole group computes together."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.loader import Source

Values = NDArray[np.int32]
_LEAST = np.iinfo(np.int32).min


def _lanes(values: Values) -> NDArray[np.intp]:
    return np.arange(values.size)


def _mask(chosen: NDArray[Any]) -> np.int32:
    """Return the first 32 lanes' bits, as the signed word that the kernel stores."""
    return np.uint32(sum(1 << int(lane) for lane in np.flatnonzero(chosen[:32]))).view(np.int32)


RESULTS: dict[str, Callable[[Values], Any]] = {
    "size": len,
    "any": lambda values: (values % 16 == 0).any(),
    "all": lambda values: (values % 16 != 0).all(),
    "count": lambda values: np.count_nonzero(values & 1),
    "ballot": lambda values: _mask(values & 1),
    "match_any": lambda values: [_mask(values & 3 == own & 3) for own in values],
    "broadcast": lambda values: values[values.size // 2],
    "reduce_add": np.sum,
    "reduce_min": np.min,
    "reduce_max": np.max,
    "scan_inclusive_add": np.cumsum,
    "scan_inclusive_min": np.minimum.accumulate,
    "scan_exclusive_add": lambda values: np.cumsum(values) - values,
    "scan_exclusive_max": lambda values: np.maximum.accumulate([_LEAST, *values[:-1]]),
    "shuffle": lambda values: values[(3 * _lanes(values) + 1) % values.size],
    "shuffle_up": lambda values: [*values[:3], *values[:-3]],
    "shuffle_down": lambda values: [*values[5:], *values[-5:]],
    "shuffle_xor": lambda values: values[_lanes(values) ^ 9],
    "shuffle_in_eights": lambda values: values[_lanes(values) // 8 * 8 + 2],
    "divergent_shuffle": lambda values: np.where(values & 1, values[np.argmax(values & 1)], values),
    "barrier": lambda values: np.roll(values, -1),
}
"""Each lane's result, from the values of one sub-group in the order of its lanes."""

ROWS = {name: row for row, name in enumerate(["sub_group", "lane", *RESULTS])}


def source_of(file: str, **defines: object) -> Source:
    rows = {f"OUT_{name.upper()}": row for name, row in ROWS.items()}
    files = (f"concurrency/{name}" for name in ("spellings.h", "collective.h", file))
    return Source.from_fixture(*files, **rows, **defines)


WARPS = source_of("warps.kernel")
