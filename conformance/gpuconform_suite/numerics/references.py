"""The functions that NumPy lacks, with the edge cases that C99 annex F and OpenCL prescribe."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuconform_suite.numerics.rounding import exactly
from gpuconform_suite.shared.forms import Array


def each(function: Callable[..., float]) -> Callable[..., Array]:
    return np.vectorize(function, otypes=[np.float64])


def sinpi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    part = np.fmod(turn, 1)
    size = np.sin(np.pi * np.minimum(part, 1 - part))
    result: Array = np.where(turn > 1, -size, size) * np.copysign(1, x)
    return result


def cospi(x: Array) -> Array:
    turn = np.fmod(np.abs(x), 2)
    result: Array = np.sin(np.pi * (0.5 - np.minimum(turn, 2 - turn)))
    return result


def tanpi(x: Array) -> Array:
    result: Array = sinpi(x) / cospi(x)
    return result


def powr(x: Array, y: Array) -> Array:
    undefined = (x < 0) | np.isnan(x) | np.isnan(y)
    undefined |= ((x == 0) | np.isinf(x)) & (y == 0) | (x == 1) & np.isinf(y)
    return np.where(undefined, np.nan, np.power(np.abs(x), y))


def rootn(x: Array, n: Array) -> Array:
    # Taking whole powers of two out first keeps the error of 1/n from being magnified.
    mantissa, exponent = np.frexp(np.abs(x))
    whole = np.trunc(exponent / np.where(n == 0, 1, n))
    rest = np.power(mantissa, 1 / n) * np.exp2((exponent - whole * n) / n)
    size = np.ldexp(rest, whole.astype(np.int64))
    odd = n % 2 == 1
    return np.where((n == 0) | (x < 0) & ~odd, np.nan, np.where(odd, np.copysign(size, x), size))


@each
def tgamma(x: float) -> float:
    try:
        return math.gamma(x)
    except OverflowError:
        return math.copysign(math.inf, x)
    except ValueError:
        return math.copysign(math.inf, x) if x == 0 else math.nan


@each
def lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


@each
def remainder(x: float, y: float) -> float:
    try:
        return math.remainder(x, y)
    except ValueError:
        return math.nan


def quotient_bits(x: Array, y: Array, bits: int) -> Array:
    """The low bits of the quotient that ``remquo`` stores, in two's complement."""
    finite = np.isfinite(x) & np.isfinite(y) & (y != 0)
    result = np.zeros(len(x))
    result[finite] = exactly(lambda a, b: round(a / b) % 2**bits, x[finite], y[finite]).nearest
    return result


def fma(x: Array, y: Array, z: Array) -> Array:
    factors_finite = np.isfinite(x) & np.isfinite(y)
    result: Array = np.where(factors_finite & ~np.isfinite(z), z, x * y + z)
    general = factors_finite & np.isfinite(z) & (x != 0) & (y != 0)
    exact = exactly(lambda a, b, c: a * b + c, x[general], y[general], z[general])
    result[general] = exact.rounded(x.dtype)
    return result


def round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def fract(x: Array) -> Array:
    below_one = 1 - np.finfo(x.dtype).epsneg
    part = np.minimum(x - np.floor(x), below_one)
    return np.where((x == 0) | np.isinf(x), np.copysign(0, x), part)


def exponent(x: Array) -> Array:
    """``logb``."""
    return np.where(np.isfinite(x), np.where(x == 0, -np.inf, np.frexp(x)[1] - 1), np.abs(x))


def by_magnitude(wins: np.ufunc, on_tie: np.ufunc) -> Callable[[Array, Array], Array]:
    """``maxmag`` or ``minmag``."""

    def choose(x: Array, y: Array) -> Array:
        return np.select([wins(abs(x), abs(y)), wins(abs(y), abs(x))], [x, y], on_tie(x, y))

    return choose


def nextafter(x: Array, y: Array) -> Array:
    return np.where(x == y, y, np.nextafter(x, y))


def finite_nonzero(*operands: Array) -> Any:
    return np.all([np.isfinite(values) & (values != 0) for values in operands], axis=0)


def is_subnormal(x: Array) -> Array:
    result: Array = (x != 0) & (np.abs(x) < np.finfo(x.dtype).tiny)
    return result
