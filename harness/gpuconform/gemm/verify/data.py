"""The values of A, B and C.

They repeat with a prime period along every index. The reference then costs the same at any
size, and yet every element of D has an expected value.
"""

import math
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.types import Element

PERIOD_M, PERIOD_N, PERIOD_K, PERIOD_BATCH = 137, 131, 509, 3


class Data(Enum):
    INTEGERS = "integers"
    """Small enough that every partial sum is representable."""
    RANDOM = "random"
    """Full significands, with magnitudes far from underflow. Integer types have no such data."""


class Values(NamedTuple):
    """One period of op(A), op(B) and C, indexed [batch, row, column], in float64 or complex128."""

    a: NDArray[Any]
    b: NDArray[Any]
    c: NDArray[Any]


def draw_values(problem: GemmProblem, data: Data, seed: int) -> Values:
    rng = np.random.default_rng(seed)
    m, n, k = min(problem.m, PERIOD_M), min(problem.n, PERIOD_N), min(problem.k, PERIOD_K)
    shapes: list[tuple[int, ...]] = [
        (problem.types.parts, min(problem.batch, PERIOD_BATCH if tensor.stride else 1), *sizes)
        for tensor, sizes in ((problem.a, (m, k)), (problem.b, (k, n)), (problem.c, (m, n)))
    ]
    integers = data is Data.INTEGERS or problem.types.is_integer
    a, b, c = (_integers if integers else _reals)(problem, shapes, rng)
    source, output = problem.types.input, problem.types.output
    return Values(_rounded(a, source), _rounded(b, source), _rounded(c, output))


def modulus(value: Any) -> Any:
    """Return |re| + |im|, which bounds every partial sum of a complex product."""
    return np.abs(np.real(value)) + np.abs(np.imag(value))


def _integers(
    problem: GemmProblem, shapes: list[tuple[int, ...]], rng: np.random.Generator
) -> list[NDArray[Any]]:
    """Give half of the exact range to the products and half to βC; thin B out if need be."""
    types = problem.types
    room = 2 ** (min(types.compute.precision, types.output.precision + 2) - 1) - 1
    per_product = room / max(modulus(problem.alpha), 1) / max(problem.k, 1) / types.parts**2
    largest = min(max(math.isqrt(int(per_product)), 1), 2**types.input.precision)
    addend = min(int(room / max(modulus(problem.beta), 1) / types.parts), largest**2)
    highest = min(largest, 2**types.input.precision - 1)
    a, b = (rng.integers(-largest, highest, shape, endpoint=True) for shape in shapes[:2])
    b *= rng.random(b.shape) < per_product
    return [a, b, rng.integers(-addend, addend, shapes[2], endpoint=True)]


def _reals(
    problem: GemmProblem, shapes: list[tuple[int, ...]], rng: np.random.Generator
) -> list[NDArray[Any]]:
    a, b, c = (rng.uniform(0.25, 1, shape) * rng.choice((-1, 1), shape) for shape in shapes)
    # Repeats along k add up coherently, and would overflow half.
    return [a, b / min(max(problem.k // PERIOD_K, 1), 1024), c]


def _rounded(parts: NDArray[Any], element: Element) -> NDArray[Any]:
    wide = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0].astype(np.float64)
    rounded: NDArray[Any] = wide.astype(element.dtype).astype(wide.dtype)
    return rounded
