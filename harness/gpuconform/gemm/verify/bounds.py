"""What D must be: a float64 reference, and a derived bound for each element.

docs/internals/oracles.md has the derivation.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.types import Element
from gpuconform.gemm.verify.data import Values, modulus

_SMALLEST_NORMAL_HALF = 2.0**-14


class Expectation(NamedTuple):
    """One period of D. A bound of zero asks for the exact value."""

    value: NDArray[Any]
    bound: NDArray[np.float64]


def expect(problem: GemmProblem, values: Values, truncating: bool) -> Expectation:
    """``truncating`` allows for tensor cores, which cut off addends and sums."""
    alpha, beta = (problem.types.rounded(x).item() for x in (problem.alpha, problem.beta))
    period = values.a.shape[2]
    repeats = (problem.k - np.arange(period) + period - 1) // max(period, 1)
    value = alpha * _product(values.a * repeats, values.b) + beta * values.c
    products = _product(modulus(values.a) * repeats, modulus(values.b))
    # The sum exists before α scales it, so it must fit even when α is small.
    largest_sum = max(modulus(alpha), 1) * products + modulus(beta) * modulus(values.c)
    magnitude = modulus(alpha) * products + modulus(beta) * modulus(values.c)

    exact = (largest_sum < 2.0**problem.types.compute.precision) & _fits(value, problem)
    exact &= all(np.array_equal(x, np.round(x)) for x in (*values, alpha, beta))
    return Expectation(value, np.where(exact, 0, _bound(problem, value, magnitude, truncating)))


def _product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """On one thread: OpenBLAS's others would go on spinning into the next measurement."""
    with _thread_pools().limit(limits=1):
        return np.asarray(a @ b)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _bound(
    problem: GemmProblem, value: NDArray[Any], magnitude: NDArray[Any], truncating: bool
) -> NDArray[np.float64]:
    types = problem.types
    roundings = types.parts * (problem.k + 2)
    unit = 2.0**-types.compute.precision
    if truncating:
        unit *= 4  # Twice for cutting off instead of rounding; twice for cutting addends too.
    elif types.compute is Element.F16:
        unit *= 2  # OpenCL lets half arithmetic round toward zero.
    growth = _growth(unit, roundings)
    error = magnitude * (growth + _growth(2.0**-Element.F64.precision, roundings))
    if types.compute is Element.F16:
        error += roundings * _SMALLEST_NORMAL_HALF * max(modulus(problem.alpha), 1) * (1 + growth)
    if types.output is not types.scalar:
        error += 2.0**-types.output.precision * (np.abs(value) + error)
    if types.output is Element.F16:
        error += _SMALLEST_NORMAL_HALF  # Subnormal halves may be flushed to zero.
    return np.asarray(error, np.float64)


def _growth(unit: float, roundings: int) -> float:
    """Return (1 + unit)^roundings − 1, which unlike γ holds for any number of roundings."""
    return math.expm1(min(roundings * math.log1p(unit), 200))


def _fits(value: NDArray[Any], problem: GemmProblem) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        return np.asarray(value.astype(problem.types.output.dtype).astype(value.dtype) == value)
