"""Comparing arrays bit for bit, or within a bound for each element."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def differing(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which elements have other bits, signs of zero included. Any NaN equals any other."""
    ours, theirs = (np.ascontiguousarray(x).reshape(-1).view(np.uint8) for x in (actual, expected))
    words = np.uint8 if ours.size % 8 or ours.size != theirs.size else np.uint64
    if np.array_equal(ours.view(words), theirs.view(words)):
        return np.zeros(actual.shape, bool)
    other_bits = (ours != theirs).reshape(*actual.shape, -1).any(axis=-1)
    return np.asarray(other_bits & ~((actual != actual) & (expected != expected)))


def error_shares(actual: NDArray[Any], expected: ArrayLike, bound: ArrayLike) -> NDArray[Any]:
    """Return each error as a share of its absolute bound, so that above 1 is wrong.

    Where a NaN or an infinity is expected, only that is right.
    """
    expected = np.asarray(expected)
    with np.errstate(all="ignore"):
        wide = actual.astype(np.complex128 if np.iscomplexobj(actual) else np.float64)
        shares = np.asarray(np.abs(wide - expected) / np.asarray(bound))
    if (undecided := np.isnan(shares)).any():
        same = (wide == expected) | (np.isnan(wide) & np.isnan(expected))
        shares = np.where(undecided, np.where(same, 0.0, np.inf), shares)
    return shares


def relative_bound(expected: NDArray[Any], rtol: float, atol: float) -> NDArray[Any]:
    """Return the absolute bounds that NumPy's ``rtol`` and ``atol`` stand for."""
    with np.errstate(all="ignore"):
        return np.asarray(atol + rtol * np.abs(expected.astype(np.result_type(expected, "f8"))))


def rejects_zero(expected: ArrayLike, bound: ArrayLike) -> bool:
    """Tell whether an all-zero result would fail, or else is the right one.

    A result with every sign flipped is twice as far off, and so would fail too.
    """
    size = np.abs(np.asarray(expected))
    return bool((size > np.asarray(bound)).any() or not (size > 0).any())
