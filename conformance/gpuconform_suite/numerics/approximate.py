"""The operations that may err, with their limits.

The limits are those of "Relative Error as ULPs" in the OpenCL C specification. NVIDIA's figures
are from the appendix "Mathematical Functions" of the CUDA C++ Programming Guide.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuconform.target import CUDA_C, OPENCL_C
from gpuconform_suite.numerics import references as ref
from gpuconform_suite.numerics.operation import Limits, Operation
from gpuconform_suite.numerics.samples import counted, pairs, powers, singles
from gpuconform_suite.shared.forms import Array

_UNBOUNDED = (math.inf,) * 4


def _function(
    name: str,
    reference: Callable[..., Any],
    limits: tuple[float, ...],
    nvidia: tuple[int, int] | None = None,
    **details: Any,
) -> Operation:
    """Describe a built-in, which mpmath knows by the same name unless ``precise`` is given."""
    arguments = "x" if details.get("sampler", singles) is singles else "x, y"
    defaults: dict[str, Any] = {
        "body": f"{name}({arguments})",
        "only": None if nvidia else OPENCL_C,
        "precise": lambda mp, *operands: getattr(mp, name)(*operands),
    }
    return Operation(
        name, reference=reference, limits=Limits(*limits), nvidia=nvidia, **(defaults | details)
    )


def _over_pi(name: str, angle: np.ufunc, limit: float, **details: Any) -> Operation:
    return _function(
        f"{name}pi",
        lambda *operands: angle(*operands) / np.pi,
        (limit, limit, 2, 3),
        precise=lambda mp, *operands: getattr(mp, name)(*operands) / mp.pi,
        **details,
    )


def _at_one(x: Array, *_: Array) -> Any:
    return x == 1


def _whole(x: Array) -> Any:
    return x % 1 == 0


def _half_way(x: Array) -> Any:
    return np.abs(np.fmod(x, 1)) == 0.5


def _real_root(mp: Any, x: Any, n: Any) -> Any:
    return mp.sign(x) * abs(x) ** (mp.one / n)


# fmt: off
_ALGEBRAIC = [
    _function("divide", np.divide, (2.5, 3, 1, 1, 0), (0, 0), sampler=pairs, body="x / y",
              precise=None),
    _function("reciprocal", np.reciprocal, (2.5, 3, 1, 1, 0), (0, 0), body="($T)1 / x",
              precise=None),
    _function("sqrt", np.sqrt, (3, 4, 1.5, 1.5, 0), (0, 0)),
    _function("rsqrt", lambda x: 1 / np.sqrt(x), (2, 4, 1, 1), (2, 1),
              precise=lambda mp, x: 1 / mp.sqrt(x)),
    _function("cbrt", np.cbrt, (2, 4, 2, 2), (1, 1), precise=lambda mp, x: _real_root(mp, x, 3)),
    _function("hypot", np.hypot, (4, 4, 2, 3), (3, 2), sampler=pairs),
    _function("degrees", np.degrees, (2, 2, 2, 2)),
    _function("radians", np.radians, (2, 2, 2, 2)),
]
_EXPONENTIAL = [
    _function("exp", np.exp, (3, 4, 2, 3), (2, 1)),
    _function("exp2", np.exp2, (3, 4, 2, 3), (2, 1), precise=lambda mp, x: 2**x),
    _function("exp10", lambda x: 10**x, (3, 4, 2, 3), (2, 1), precise=lambda mp, x: 10**x,
              free_at_zero=True),
    _function("expm1", np.expm1, (3, 4, 2, 3), (1, 1)),
    _function("log", np.log, (3, 4, 2, 3), (1, 1), prescribed=_at_one),
    _function("log2", np.log2, (3, 4, 2, 3), (1, 1), prescribed=_at_one,
              precise=lambda mp, x: mp.log(x, 2)),
    _function("log10", np.log10, (3, 4, 2, 3), (2, 1), prescribed=_at_one),
    _function("log1p", np.log1p, (2, 4, 2, 3), (1, 1)),
    _function("pow", np.power, (16, 16, 4, 5), (4, 2), sampler=powers, prescribed=_at_one,
              precise=lambda mp, x, y: x**y),
    _function("powr", ref.powr, (16, 16, 4, 5), sampler=powers, prescribed=_at_one,
              precise=lambda mp, x, y: x**y),
    _function("pown", np.power, (16, 16, 4, 5), sampler=counted, precise=lambda mp, x, n: x**n),
    _function("rootn", ref.rootn, (16, 16, 4, 5), sampler=counted, precise=_real_root),
]
_CIRCULAR = [
    _function("sin", np.sin, (4, 4, 2, 2), (2, 2)),
    _function("cos", np.cos, (4, 4, 2, 2), (2, 2)),
    _function("tan", np.tan, (5, 5, 2.5, 3), (4, 2)),
    _function("sincos", np.sin, (4, 4, 2, 2), (2, 2), precise=lambda mp, x: mp.sin(x),
              body="$T c; *out = sincos(x, &c);", spelt={CUDA_C: "$T c; sincos(x, out, &c);"}),
    _function("sincos", np.cos, (4, 4, 2, 2), (2, 2), precise=lambda mp, x: mp.cos(x),
              body="sincos(x, out);", spelt={CUDA_C: "$T s; sincos(x, &s, out);"}),
    _function("sinpi", ref.sinpi, (4, 4, 2, 2), (1, 2), prescribed=_whole),
    _function("cospi", ref.cospi, (4, 4, 2, 2), (1, 2), prescribed=_half_way),
    _function("tanpi", ref.tanpi, (6, 6, 2, 3), prescribed=_whole,
              precise=lambda mp, x: mp.sinpi(x) / mp.cospi(x)),
    _function("asin", np.arcsin, (4, 4, 2, 3), (2, 2)),
    _function("acos", np.arccos, (4, 4, 2, 3), (2, 2), prescribed=_at_one),
    _function("atan", np.arctan, (5, 5, 2, 3), (2, 2)),
    _function("atan2", np.arctan2, (6, 6, 2, 3), (3, 2), sampler=pairs),
    _over_pi("asin", np.arcsin, 5),
    _over_pi("acos", np.arccos, 5, prescribed=_at_one, free_at_zero=True),
    _over_pi("atan", np.arctan, 5),
    _over_pi("atan2", np.arctan2, 6, sampler=pairs),
]
_HYPERBOLIC = [
    _function("sinh", np.sinh, (4, 4, 2, 3), (3, 2)),
    _function("cosh", np.cosh, (4, 4, 2, 3), (2, 1)),
    _function("tanh", np.tanh, (5, 5, 2, 3), (2, 1)),
    _function("asinh", np.arcsinh, (4, 4, 2, 3), (3, 3)),
    _function("acosh", np.arccosh, (4, 4, 2, 3), (4, 3), prescribed=_at_one),
    _function("atanh", np.arctanh, (5, 5, 2, 3), (3, 2)),
]
_HIGHER = [
    _function("erf", ref.each(math.erf), (16, 16, 4, 4), (2, 2)),
    _function("erfc", ref.each(math.erfc), (16, 16, 4, 4), (4, 5), free_at_zero=True),
    _function("tgamma", ref.tgamma, (16, 16, 4, 4), (5, 10), precise=lambda mp, x: mp.gamma(x)),
    _function("lgamma", ref.lgamma, _UNBOUNDED, only=None, precise=None,
              prescribed=lambda x: (x == 1) | (x == 2), defined=lambda x: ~(abs(x) > 4096)),
]
# fmt: on

APPROXIMATE = [*_ALGEBRAIC, *_EXPONENTIAL, *_CIRCULAR, *_HYPERBOLIC, *_HIGHER]


def _reduced(name: str, like: str) -> Operation:
    """A ``half_`` function, on operands up to the 2^16 that its circular ones must accept."""
    full = next(operation for operation in APPROXIMATE if operation.name == like)
    return replace(
        full,
        name="half_functions",
        body=f"half_{name}({'x' if full.sampler is singles else 'x, y'})",
        only=OPENCL_C,
        types=("float",),
        limits=Limits(8192, 8192, 0, 0),
        defined=lambda *operands: np.all([_moderate(operand) for operand in operands], axis=0),
    )


def _moderate(x: Array) -> Any:
    return (abs(x) >= 2.0**-16) & (abs(x) <= 2.0**16)


_SAME_NAMES = "cos divide exp exp2 exp10 log log2 log10 powr rsqrt sin sqrt tan"
REDUCED = [_reduced(name, name) for name in _SAME_NAMES.split()] + [_reduced("recip", "reciprocal")]
