"""Errors in units in the last place."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuconform_suite.numerics.references import finite_nonzero
from gpuconform_suite.shared.forms import Array

_CONFIRMED = 24
_PRECISE_BITS = 160


def ulp(exact: Array, dtype: np.dtype[Any]) -> Array:
    """The gap between the values of a type that surround each number."""
    info = np.finfo(dtype)
    size = np.clip(np.nan_to_num(np.abs(exact)), float(info.tiny), float(info.max))
    gap: Array = np.ldexp(1.0, np.frexp(size)[1] - 1 - info.nmant)
    return gap


def ulp_errors(actual: Array, exact: Array) -> Array:
    """Measure results against doubles.

    An infinite result counts as the value after the largest, since overflow within the limit is
    allowed. Where the exact result is a NaN or an infinity, anything else is infinitely wrong.
    """
    wide, largest = actual.astype(np.float64), float(np.finfo(actual.dtype).max)
    gap = ulp(exact, actual.dtype)
    overflow = np.maximum((largest - exact * np.sign(wide)) / gap + 1, 0)
    errors = np.where(np.isinf(wide), overflow, np.abs(wide - exact) / gap)
    same = (wide == exact) | (np.isnan(wide) & np.isnan(exact))
    return np.where(same, 0, np.where(np.isnan(errors) | np.isinf(exact), np.inf, errors))


def confirmed(
    errors: Array,
    actual: Array,
    estimate: Array,
    operands: Sequence[Array],
    precise: Callable[..., Any],
) -> Array:
    """Measure the doubles that look worst again, with mpmath, and clear the others.

    A double from NumPy errs about as much as the device may, so it only ranks the suspects.
    """
    import mpmath

    doubtful = finite_nonzero(estimate, *operands) & np.isfinite(actual)
    ranking = np.where(doubtful, errors, -1).ravel()
    suspects = np.argsort(-ranking, kind="stable")[:_CONFIRMED]
    result = np.where(doubtful, 0, errors)
    with mpmath.workprec(_PRECISE_BITS):
        for index in suspects[ranking[suspects] >= 0]:
            row, column = divmod(index, len(estimate))
            exact = precise(mpmath.mp, *(mpmath.mpf(v[column].item()) for v in operands))
            gap = float(ulp(np.array(float(exact)), actual.dtype))
            result[row, column] = float(abs(actual[row, column].item() - exact) / gap)
    return result
