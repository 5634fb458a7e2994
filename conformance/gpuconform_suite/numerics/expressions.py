"""Expressions that a compiler could simplify, if only floating point were real arithmetic.

NumPy evaluates each one step by step in the same type, which is all that the standard allows.
"""

from typing import Any

import numpy as np

from gpuconform_suite.numerics.operation import TRUTH, Operation
from gpuconform_suite.numerics.samples import everyday, pairs, singles
from gpuconform_suite.shared.forms import Array, Form

# Half arithmetic may be carried out in float, with or without rounding in between.
_TYPES = ("float", "double")
_TWO_SUM = "$T s = x + y; $T t = s - x; *out = (x - (s - t)) + (y - t);"
_KAHAN = (
    "$T s = x, c = 0; for (int k = 0; k < 9; k++) "
    "{ $T v = (k & 1 ? y : z) - c; $T t = s + v; c = (t - s) - v; s = t; } *out = s;"
)
_REPEATED = "$T s = x; for (int k = 0; k < 32; k++) s += y; *out = s;"


def _two_sum(x: Array, y: Array, _: Array) -> Any:
    total = x + y
    part = total - x
    return (x - (total - part)) + (y - part)


def _kahan(x: Array, y: Array, z: Array) -> Any:
    total, carry = x, np.zeros_like(x)
    for step in range(9):
        term = (y if step & 1 else z) - carry
        total, carry = total + term, ((total + term) - total) - term
    return total


def _repeated(x: Array, y: Array, _: Array) -> Any:
    for _step in range(32):
        x = x + y
    return x


def _rule(name: str, body: str, reference: Any, sampler: Any = everyday, **more: Any) -> Operation:
    more.setdefault("types", _TYPES)
    return Operation(name, body, reference, sampler, **more)


# fmt: off
EXPRESSIONS = [
    _rule("sum_order", "(x + y) - x", lambda x, y, z: (x + y) - x),
    _rule("sum_order", "(x + y) + z", lambda x, y, z: (x + y) + z),
    _rule("sum_order", "x + (y + z)", lambda x, y, z: x + (y + z)),
    _rule("sum_order", "(x + 12582912.0f) - 12582912.0f", lambda x, y, z: x + 12582912 - 12582912),
    _rule("sum_order", _REPEATED, _repeated),
    _rule("compensated_sums", _TWO_SUM, _two_sum),
    _rule("compensated_sums", _KAHAN, _kahan),
    _rule("product_order", "(x * y) * z", lambda x, y, z: (x * y) * z),
    _rule("product_order", "(x * 3.0f) * 7.0f", lambda x, y, z: (x * 3) * 7),
    _rule("product_order", "x * y + x * z", lambda x, y, z: x * y + x * z),
    _rule("no_contraction", "x * y + z", lambda x, y, z: x * y + z),
    _rule("no_contraction", "z - x * y", lambda x, y, z: z - x * y),
    _rule("no_contraction", "$T p = x * y; *out = p - z;", lambda x, y, z: x * y - z),
    _rule("no_reciprocal", "x / 3.0", lambda x, y, z: x / 3, types=("double",)),
    _rule("no_reciprocal", "x / z + y / z", lambda x, y, z: x / z + y / z, types=("double",)),
    _rule("signed_zeros", "x + 0.0f", lambda x: x + 0, singles),
    _rule("signed_zeros", "0.0f - x", lambda x: 0 - x, singles),
    _rule("signed_zeros", "-(x - y)", lambda x, y: -(x - y), pairs),
    _rule("non_finite", "x * 0.0f", lambda x: x * 0, singles),
    _rule("non_finite", "x - x", lambda x: x - x, singles),
    _rule("non_finite", "$truth(x != x)", np.isnan, singles, result=TRUTH),
    _rule("non_finite", "$truth(!(x < y))", lambda x, y: ~(x < y), pairs, result=TRUTH),
    _rule("non_finite", "x > y ? x : y", lambda x, y: np.where(x > y, x, y), pairs),
]
# fmt: on

CONTRACTIBLE = {name: Form("x * y + z", (name,) * 3, name) for name in _TYPES}
