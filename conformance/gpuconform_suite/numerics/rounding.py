"""Correct rounding of exact values, in each of the four modes."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from gpuconform_suite.shared.forms import Array

MODES = ("rte", "rtz", "rtp", "rtn")
CUDA_MODES = {"rte": "rn", "rtz": "rz", "rtp": "ru", "rtn": "rd"}
_TO_INTEGRAL = {"rte": np.rint, "rtz": np.trunc, "rtp": np.ceil, "rtn": np.floor}


class Exact(NamedTuple):
    """Real numbers, each as the nearest double and the side of it on which the number lies."""

    nearest: Array
    side: Array

    @classmethod
    def of(cls, numbers: Iterable[int | Fraction]) -> Self:
        pairs = [(number, _nearest_double(number)) for number in numbers]
        sides = [(number > nearest) - (number < nearest) for number, nearest in pairs]
        return cls(np.array([nearest for _, nearest in pairs]), np.array(sides))

    @classmethod
    def of_array(cls, values: Array) -> Self:
        if values.dtype.kind == "f":
            return cls(values.astype(np.float64), np.zeros(len(values)))
        return cls.of(values.tolist())

    def rounded(self, dtype: np.dtype[Any], mode: str = "rte") -> Array:
        odd = self.nearest if dtype == np.float64 else self._rounded_to_odd()
        result = odd.astype(dtype)
        if mode == "rte":
            return result
        wide = result.astype(np.float64)
        side = np.where(wide == self.nearest, self.side, np.sign(self.nearest - wide))
        towards = {"rtp": 1, "rtn": -1, "rtz": -np.sign(wide)}[mode]
        return np.where(side * towards > 0, np.nextafter(result, _far(side, dtype)), result)

    def _rounded_to_odd(self) -> Array:
        """A double with an odd last bit is never a tie, so rounding it again does no harm."""
        even = self.nearest.view(np.uint64) % 2 == 0
        moved = np.nextafter(self.nearest, _far(self.side, self.nearest.dtype))
        return np.where(even & (self.side != 0), moved, self.nearest)


def exactly(function: Callable[..., Fraction], *operands: Array) -> Exact:
    """Evaluate a rational function of finite operands without any rounding."""
    rows = zip(*(operand.tolist() for operand in operands), strict=True)
    return Exact.of(function(*map(Fraction, row)) for row in rows)


def exact_sqrt(values: Array) -> Exact:
    roots = np.sqrt(values.astype(np.float64))
    shortfall = exactly(lambda x, root: (x - root * root) / x, values, roots)
    return Exact(roots, np.sign(shortfall.nearest))


def to_integer(values: Array, dtype: np.dtype[Any], mode: str) -> tuple[Array, Array]:
    """Return the rounded and saturated values, with 0 for NaN, and which were in range."""
    limits = np.iinfo(dtype)
    whole = _TO_INTEGRAL[mode](values.astype(np.float64))
    above, below = whole >= float(limits.max + 1), whole < float(limits.min)
    inside = ~(above | below | np.isnan(whole))
    result = np.where(inside, whole, 0).astype(dtype)
    result[above], result[below] = limits.max, limits.min
    return result, inside


def _nearest_double(number: int | Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _far(side: Array, dtype: np.dtype[Any]) -> Array:
    return np.where(side > 0, np.inf, -np.inf).astype(dtype)
