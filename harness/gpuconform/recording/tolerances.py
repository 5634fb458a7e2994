"""Learning from a launch's replays how far its results may move, and applying that."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.custom.recordings import Tolerance
from gpuconform.tolerance import differing

Array = NDArray[Any]
_MARGIN = 16
"""A few replays show only a part of what conforming drivers may do."""
_RARE = 0.01
_NO_CANCELLATION = 1e-3
_UNDERFLOWS = 1e-18
"""The product of two floats below this may be subnormal."""
_TELLING = 8
"""So many elements do not all look like copies by chance."""


def jittered(values: Array, generator: np.random.Generator) -> Array:
    """Move each float by up to two ulps. Round ones may be counts or flags, and stay."""
    if values.dtype.kind != "f":
        return values
    bits = values.view(f"i{values.itemsize}")
    may_move = _is_ordinary(values) & (bits & (0xF if values.itemsize == 2 else 0xFF) != 0)
    steps = generator.integers(-2, 3, bits.size, np.int8) * may_move
    return np.asarray(bits + steps).view(values.dtype)


def exact(after: Array, inputs: Sequence[Array], has_free_zeros: bool) -> Tolerance:
    """Ask for the same bits, but for what flushing to zero or an open sign of zero may change."""
    if after.dtype.kind != "f":
        return Tolerance()
    sizes = (_sizes(each) for each in (after, *inputs) if each.dtype == np.float32)
    may_flush = any(((each > 0) & (each < _UNDERFLOWS)).any() for each in sizes)
    return Tolerance(atol=float(np.finfo(after.dtype).tiny) * (may_flush or has_free_zeros))


def is_copied(result: Array, before: Array, after: Array, moved: Sequence[Array]) -> bool:
    """Tell whether a replay on ``moved`` inputs wrote only their floats, where it had before."""
    if result.dtype.kind != "f":
        return False
    bits = f"i{result.itemsize}"
    written = differing(after, before) & (after != 0)
    values, steps = result[written], result[written].view(bits) - after[written].view(bits)
    if np.count_nonzero(steps) < _TELLING or np.abs(steps).max() > 2:
        return False
    if differing(result, after)[differing(after, before) & (after == 0)].any():
        return False
    pool = np.abs(np.concatenate([each for each in moved if each.dtype == result.dtype]))
    # Among many inputs, or inputs of few bits, any value would be found.
    neighbours = np.nextafter(np.abs(values), 0)
    return bool(np.isin(np.abs(values), pool).all() and np.isin(neighbours, pool).mean() < 0.5)


def learn(before: Array, after: Array, replays: Sequence[Array], least: float) -> Tolerance | None:
    """Return what all replays meet with a margin, or ``None`` if doing nothing would meet it too.

    ``least`` is an error that is allowed whatever they show.
    """
    moves = np.max([_distances(each, after) for each in replays], axis=0)
    written = differing(after, before) | (moves > 0)
    if not written.any():
        return Tolerance()
    is_float = after.dtype.kind == "f"
    if not is_float and moves.any() and not least:
        ordered = np.sort(after)
        if all(np.array_equal(np.sort(each), ordered) for each in replays):
            is_telling = not np.array_equal(np.sort(before), ordered)
            return Tolerance(any_order=True) if is_telling else None
    moves, sizes = moves[written], _sizes(after[written])
    import ml_dtypes  # Slow to import, and every run collects the checks that use this module.

    epsilon = float(ml_dtypes.finfo(after.dtype).eps) if is_float else 0.0
    jumps = moves > _NO_CANCELLATION * sizes.max()
    outliers = int(jumps.sum()) if jumps.mean() <= _RARE else 0
    if outliers:
        moves, sizes = moves[~jumps], sizes[~jumps]
    atol = max(_MARGIN * max(moves.max(), epsilon * sizes.max()), least)
    with np.errstate(all="ignore"):
        relative = max(np.nan_to_num(moves / sizes, posinf=1).max(), epsilon)
    is_relative = is_float and not least and moves.max() > 0 and relative < _NO_CANCELLATION
    learnt = Tolerance(
        atol=_rounded_up(atol),
        rtol=_rounded_up(4 * _MARGIN * relative) if is_relative else None,
        outliers=_MARGIN * outliers,
    )
    # Memory that held garbage would fail whatever the bound, so zeros must fail too.
    idle = [before, *[np.zeros_like(after)] * bool(sizes.any())]
    is_telling = all(wrong_elements(each, after, learnt).sum() > learnt.outliers for each in idle)
    return learnt if is_telling and np.isfinite(atol) else None


def bounds(expected: Array, tolerance: Tolerance, holds_integers_too: bool = False) -> Array:
    allowed = np.full(expected.shape, tolerance.atol)
    if expected.dtype.kind != "f" or not tolerance.atol:
        return allowed
    if tolerance.rtol is not None:
        allowed = np.minimum(allowed, tolerance.rtol * _sizes(expected))
    if holds_integers_too:  # Read as floats, small integers are subnormal, and negative ones NaN.
        return np.where(_is_ordinary(expected), allowed, 0)
    return np.asarray(np.maximum(allowed, np.finfo(expected.dtype).tiny))  # It may flush to zero.


def wrong_elements(
    actual: Array, expected: Array, tolerance: Tolerance, holds_integers_too: bool = False
) -> NDArray[np.bool_]:
    if not tolerance.atol:
        return differing(actual, expected)
    return _distances(actual, expected) > bounds(expected, tolerance, holds_integers_too)


def _distances(actual: Array, expected: Array) -> Array:
    distances = np.zeros(expected.shape)
    other = differing(actual, expected)
    ours, theirs = actual[other], expected[other]
    with np.errstate(all="ignore"):
        if expected.dtype.kind == "f":
            apart = np.nan_to_num(np.abs(ours.astype(float) - theirs), nan=np.inf, posinf=np.inf)
        else:  # Modulo the type's range, since unsigned types also hold signed sums.
            signed = (ours - theirs).view(f"i{expected.itemsize}")
            apart = np.abs(signed.astype(float))
    distances[other] = apart
    return distances


def _sizes(values: Array) -> Array:
    if values.dtype.kind == "u":
        values = values.view(f"i{values.itemsize}")
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(np.abs(values.astype(float)), nan=0, posinf=0))


def _is_ordinary(values: Array) -> NDArray[np.bool_]:
    return np.asarray(_sizes(values) > max(1e-100, 2 * float(np.finfo(values.dtype).tiny)))


def _rounded_up(bound: float) -> float:
    """To a power of two, so that recording again seldom changes it."""
    return float(2 ** np.ceil(np.log2(bound))) if bound else 0.0
