"""The operations that have one right answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuconform.target import CUDA_C, OPENCL_C
from gpuconform_suite.numerics import references as ref
from gpuconform_suite.numerics.operation import TRUTH, Operation
from gpuconform_suite.numerics.samples import pairs, scalings, singles, triples
from gpuconform_suite.shared.forms import Array


def _test(name: str, text: str, reference: Callable[..., Any], **details: Any) -> Operation:
    sampler = pairs if "y" in text else singles
    return Operation(name, f"$truth({text})", reference, sampler, result=TRUTH, **details)


def _finite(*operands: Array) -> Any:
    return np.isfinite(operands).all(axis=0)


def _clampable(x: Array, y: Array, z: Array) -> Any:
    return y <= z


def _clamp(x: Array, y: Array, z: Array) -> Any:
    return np.fmin(np.fmax(x, y), z)


def _ldexp(x: Array, n: Array) -> Any:
    return np.ldexp(x.astype(np.float64), n)


def _ordered(x: Array, y: Array) -> Any:
    return (x == x) & (y == y)


_COMPARISONS = {
    "==": ("isequal", np.equal),
    "!=": ("isnotequal", np.not_equal),
    "<": ("isless", np.less),
    "<=": ("islessequal", np.less_equal),
    ">": ("isgreater", np.greater),
    ">=": ("isgreaterequal", np.greater_equal),
}

# fmt: off
ARITHMETIC = [
    Operation("add", "x + y", np.add, pairs),
    Operation("subtract", "x - y", np.subtract, pairs),
    Operation("multiply", "x * y", np.multiply, pairs),
    Operation("fma", "fma(x, y, z)", ref.fma, triples),
]
_SCALING = [
    Operation("fract", "$T whole; *out = fract(x, &whole);", ref.fract, only=OPENCL_C),
    Operation("fract", "fract(x, out);", np.floor, only=OPENCL_C),
    Operation("ldexp", "ldexp(x, y)", _ldexp, scalings, revision=2),
    Operation("ldexp", "ldexp(x, y$first)", _ldexp, scalings, revision=2),
]
_ROUNDING = [
    Operation("ceil", "ceil(x)", np.ceil),
    Operation("floor", "floor(x)", np.floor),
    Operation("trunc", "trunc(x)", np.trunc),
    Operation("rint", "rint(x)", np.rint),
    Operation("round", "round(x)", ref.round_away),
]
_SIGNS = [
    Operation("negate", "-x", np.negative),
    Operation("fabs", "fabs(x)", np.abs),
    Operation("copysign", "copysign(x, y)", np.copysign, pairs, defined=lambda x, y: y == y),
    Operation("sign", "sign(x)", lambda x: np.where(x == 0, x, np.nan_to_num(np.sign(x))),
              only=OPENCL_C),
]
_PARTS = [
    Operation("modf", "$T whole; *out = modf(x, &whole);", lambda x: np.modf(x)[0]),
    Operation("modf", "modf(x, out);", np.trunc),
    Operation("frexp", "int$n power; *out = frexp(x, &power);", lambda x: np.frexp(x)[0]),
    Operation("frexp", "frexp(x, out);", lambda x: np.frexp(x)[1], result="int", defined=_finite),
    Operation("logb", "logb(x)", ref.exponent),
    Operation("ilogb", "ilogb(x)", ref.exponent, result="int",
              defined=lambda x: _finite(x) & (x != 0)),
    Operation("nextafter", "nextafter(x, y)", ref.nextafter, pairs, any_zero=True),
]
REMAINDERS = [
    Operation("fmod", "fmod(x, y)", np.fmod, pairs),
    Operation("remainder", "remainder(x, y)", ref.remainder, pairs),
    Operation("remquo", "int$n q; *out = remquo(x, y, &q);", ref.remainder, pairs),
    Operation("remquo", "int$n q; remquo(x, y, &q); *out = q & 127;",
              lambda x, y: ref.quotient_bits(x, y, 7), pairs, only=OPENCL_C, result="int"),
]
_CHOICES = [
    Operation("fdim", "fdim(x, y)", lambda x, y: np.where(x <= y, 0, x - y), pairs),
    Operation("fmax", "fmax(x, y)", np.fmax, pairs, any_zero=True),
    Operation("fmax", "fmax(x, y$first)", np.fmax, pairs, any_zero=True),
    Operation("fmin", "fmin(x, y)", np.fmin, pairs, any_zero=True),
    Operation("fmin", "fmin(x, y$first)", np.fmin, pairs, any_zero=True),
    Operation("maxmag", "maxmag(x, y)", ref.by_magnitude(np.greater, np.fmax), pairs, only=OPENCL_C,
              any_zero=True),
    Operation("minmag", "minmag(x, y)", ref.by_magnitude(np.less, np.fmin), pairs, only=OPENCL_C,
              any_zero=True),
    Operation("min_max", "max(x, y)", np.fmax, pairs, defined=_finite, any_zero=True),
    Operation("min_max", "min(x, y)", np.fmin, pairs, defined=_finite, any_zero=True),
    Operation("clamp", "clamp(x, y, z)", _clamp, triples, only=OPENCL_C, defined=_clampable,
              any_zero=True),
    Operation("clamp", "clamp(x, y$first, z$first)", _clamp, triples, defined=_clampable,
              any_zero=True),
    Operation("step", "step(x, y)", lambda edge, x: x >= edge, pairs, only=OPENCL_C,
              defined=_ordered),
    Operation("select", "x < y ? y : z", lambda x, y, z: np.where(x < y, y, z), triples),
]
_TESTS = [
    *(_test("compare", f"x {symbol} y", test) for symbol, (_, test) in _COMPARISONS.items()),
    *(_test("relational", f"{name}(x, y)", test, only=OPENCL_C)
      for name, test in _COMPARISONS.values()),
    _test("relational", "islessgreater(x, y)", lambda x, y: (x < y) | (x > y), only=OPENCL_C),
    _test("relational", "isordered(x, y)", _ordered, only=OPENCL_C),
    _test("relational", "isunordered(x, y)", lambda x, y: ~_ordered(x, y), only=OPENCL_C),
    _test("classify", "isnan(x)", np.isnan, spelt={CUDA_C: "!!isnan(x)"}),
    _test("classify", "isinf(x)", np.isinf, spelt={CUDA_C: "!!isinf(x)"}),
    _test("classify", "isfinite(x)", np.isfinite, spelt={CUDA_C: "!!isfinite(x)"}),
    _test("classify", "signbit(x)", np.signbit, spelt={CUDA_C: "!!signbit(x)"},
              defined=lambda x: x == x),
    _test("classify", "isnormal(x)", lambda x: _finite(x) & (x != 0) & ~ref.is_subnormal(x),
          only=OPENCL_C),
]
# fmt: on

ROUNDED = [*ARITHMETIC, *_SCALING]
"""These round, so that their special values are checked apart from their accuracy."""
EXACT = [*_ROUNDING, *_SIGNS, *_PARTS, *_CHOICES, *_TESTS]
# Wider vectors of doubles have been seen to hang, so they are a check of their own.
EXACT += [replace(operation, widest_double=4) for operation in REMAINDERS]
