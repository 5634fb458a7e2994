"""CUDA's arithmetic with a stated rounding mode."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from gpuconform.target import CUDA_C
from gpuconform_suite.numerics import plan
from gpuconform_suite.numerics.operation import Operation
from gpuconform_suite.numerics.references import finite_nonzero
from gpuconform_suite.numerics.rounding import CUDA_MODES, Exact, exact_sqrt, exactly
from gpuconform_suite.numerics.samples import Sampler, pairs, singles, triples
from gpuconform_suite.shared.forms import Array

_ARGUMENTS: dict[Sampler, str] = {singles: "x", pairs: "x, y", triples: "x, y, z"}
# The intrinsic for float and for double, its operands, and its exact result.
_INTRINSICS: list[tuple[str, str, Sampler, Callable[..., Exact]]] = [
    ("fadd", "dadd", pairs, partial(exactly, operator.add)),
    ("fsub", "dsub", pairs, partial(exactly, operator.sub)),
    ("fmul", "dmul", pairs, partial(exactly, operator.mul)),
    ("fdiv", "ddiv", pairs, partial(exactly, operator.truediv)),
    ("frcp", "drcp", singles, partial(exactly, lambda x: 1 / x)),
    ("fsqrt", "dsqrt", singles, exact_sqrt),
    ("fmaf", "fma", triples, partial(exactly, lambda x, y, z: x * y + z)),
]


def directed_rounding() -> plan.Checks:
    entries = []
    for (single, double, sampler, exact), mode in product(_INTRINSICS, CUDA_MODES):
        for type_name, stem in (("float", single), ("double", double)):
            name = f"{stem}_{CUDA_MODES[mode]}"
            operation = Operation(
                name,
                f"__{name}({_ARGUMENTS[sampler]})",
                partial(_rounded, exact, mode),
                sampler,
                defined=_positive if exact is exact_sqrt else finite_nonzero,
                any_zero=True,
            )
            entries.append((operation, type_name, [1]))
    return plan.together(entries, CUDA_C)


def _rounded(exact: Callable[..., Exact], mode: str, *operands: Array) -> Array:
    return exact(*operands).rounded(operands[0].dtype, mode)


def _positive(x: Array) -> Any:
    return finite_nonzero(x) & (x > 0)
