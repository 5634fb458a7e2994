"""The activations on SIMD vectors, with an inlined exponential: a call to libm is scalar."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from gpuconform.rnn.attributes import SIGMOID_MAX, SIGMOID_MIN, Activation
from gpuconform.rnn.host.vectors import Vector

# By item size: the lowest degree that gives 2^f within two ulps for |f| ≤ 1/2.
DEGREE = {4: 5, 8: 11}
# sigmoid(x) = 1/D(x) and tanh(x) = (2 - D(2x))/D(2x), where D(x) = 1 + exp(-clamp(x)).
SLOPE = {Activation.SIGMOID: 1, Activation.TANH: 2}


@cache
def _exp2_coefficients(degree: int) -> list[float]:
    """Highest first. Economising (2^f - 1)/f keeps the constant at 1, and so tanh(0) at 0."""
    taylor = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(1, 20)])
    economised = taylor.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(degree)
    return [*economised.convert(kind=Polynomial).coef[::-1], 1.0]


def _denominator(x: Vector, slope: int) -> Vector:
    """D(slope · x), as 1 + 2^n · 2^f. The clamp keeps 2^n far from overflow."""
    dtype = x.emitter.dtype
    limits = np.finfo(dtype)
    x = x.limit("<", SIGMOID_MIN / slope).limit(">", SIGMOID_MAX / slope)
    to_base_two = -slope / math.log(2)
    # Adding this rounds to an integer and leaves 2^n's biased exponent in the lowest bits.
    rounder = 1.5 * 2.0**limits.nmant + (limits.maxexp - 1)
    rounded = x.multiply_add(to_base_two, rounder)
    fraction = x.multiply_add(to_base_two, rounder - rounded)
    highest, *lower = _exp2_coefficients(DEGREE[dtype.itemsize])
    power = x.emitter.constant(highest)
    for coefficient in lower:
        power = power.multiply_add(fraction, coefficient)
    return power.multiply_add(rounded.shift_bits_left(limits.nmant), 1)


def _quotient(activation: Activation, x: Vector) -> tuple[Vector, Vector]:
    denominator = _denominator(x, SLOPE[activation])
    numerator = 2 - denominator if activation is Activation.TANH else x.emitter.constant(1)
    return numerator, denominator


PIECEWISE_LINEAR: dict[Activation, Callable[[Vector], Vector]] = {
    Activation.RELU: lambda x: x.limit("<", 0),
    Activation.IDENTITY: lambda x: x,
}


def activate(activation: Activation, x: Vector) -> Vector:
    if activation in PIECEWISE_LINEAR:
        return PIECEWISE_LINEAR[activation](x)
    numerator, denominator = _quotient(activation, x)
    return numerator / denominator


def activated_product(first: Activation, x: Vector, second: Activation, y: Vector) -> Vector:
    """first(x) · second(y). Two quotients share one division, which is the slowest instruction.

    Each denominator is at most 1 + e^40, so their product fits float32.
    """
    if first in PIECEWISE_LINEAR or second in PIECEWISE_LINEAR:
        return activate(first, x) * activate(second, y)
    (a, b), (c, d) = _quotient(first, x), _quotient(second, y)
    return a * c / (b * d)
