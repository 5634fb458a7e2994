"""PTX's floating-point instructions whose results are exact to the bit.

PTX does not say which NaN an instruction gives, so inputs that lead to one are not judged.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from gpuconform.bits import (
    F32,
    F64,
    ROUNDINGS,
    FloatFormat,
    extended,
    saturated,
    whole,
    zeros_apart,
)
from gpuconform_suite.ptx.forms import CLASS_OF, Form, UndefinedError
from gpuconform_suite.ptx.integer_forms import RELATIONS

_KINDS = {F32: "f", F64: "g"}


def _word(to: FloatFormat, value: float) -> int:
    if math.isnan(value):
        raise UndefinedError
    return to.encode(value)


def _arithmetic(of: FloatFormat, rule: Callable[..., float], modifier: str, *words: int) -> int:
    values = [of.decode(word) for word in words]
    if any(map(math.isnan, values)):
        raise UndefinedError
    if modifier == ".ftz":
        result = rule(*map(of.flushed, values))
        if abs(result) == of.least_normal:  # It may have been subnormal before it was rounded.
            raise UndefinedError
        return _word(of, of.flushed(result))
    result = rule(*values)
    if modifier == ".sat":
        result = min(result, 1.0) if result > 0 else 0.0
    return _word(of, result)


def arithmetic(of: FloatFormat) -> Iterator[Form]:
    """A rounding mode is always named, which forbids fusing a product with a sum."""
    x, result = _KINDS[of], CLASS_OF[of.bits]
    rounding: list[tuple[str, int, Callable[..., float]]] = [
        ("add", 2, lambda a, b, mode: of.fused(a, 1, b, mode)),
        ("sub", 2, lambda a, b, mode: of.fused(b, -1, a, mode)),
        ("mul", 2, of.product),
        ("fma", 3, of.fused),
    ]
    modifiers = ("", ".ftz", ".sat") if of is F32 else ("",)
    for (name, count, rule), mode, modifier in product(rounding, ROUNDINGS, modifiers):
        compute = partial(_arithmetic, of, partial(rule, mode=mode), modifier)
        yield Form(f"{name}.{mode}{modifier}.f{of.bits}", result, x * count, compute)
    exact: list[tuple[str, int, Callable[..., float]]] = [
        ("neg", 1, operator.neg),
        ("abs", 1, abs),
        ("min", 2, partial(min, key=zeros_apart)),
        ("max", 2, partial(max, key=zeros_apart)),
        ("copysign", 2, lambda a, b: math.copysign(b, a)),
    ]
    for name, count, rule in exact:
        yield Form(f"{name}.f{of.bits}", result, x * count, partial(_arithmetic, of, rule, ""))


def comparisons(of: FloatFormat) -> Iterator[Form]:
    def holds(relation: Callable[..., int], if_unordered: bool, *words: int) -> int:
        values = [of.decode(word) for word in words]
        return if_unordered if any(map(math.isnan, values)) else relation(*values)

    for (name, relation), suffix in product(RELATIONS.items(), ("", "u")):
        rule = partial(holds, relation, bool(suffix))
        yield Form(f"setp.{name}{suffix}.f{of.bits}", "p", _KINDS[of] * 2, rule)


def conversions(of: FloatFormat) -> Iterator[Form]:
    x, held, type_ = _KINDS[of].upper(), CLASS_OF[of.bits], f"f{of.bits}"

    def to_integer(mode: str, bits: int, signed: bool, word: int) -> int:
        if math.isnan(value := of.decode(word)):
            raise UndefinedError
        return saturated(whole(value, mode), bits, signed)

    def from_integer(mode: str, bits: int, signed: bool, word: int) -> int:
        return of.encode(of.rounded(extended(word, bits, signed), mode))

    def narrowed(mode: str, word: int) -> int:
        return _word(F32, F32.rounded(F64.decode(word), mode))

    for mode in ROUNDINGS:
        rule = partial(_arithmetic, of, partial(whole, mode=mode), "")
        yield Form(f"cvt.{mode}i.{type_}.{type_}", held, x, rule)
        for sign, bits in product("su", (32, of.bits) if of is F64 else (16, 32)):
            integer, how = CLASS_OF[bits], (mode, bits, sign == "s")
            yield Form(f"cvt.{mode}i.{sign}{bits}.{type_}", integer, x, partial(to_integer, *how))
            rule = partial(from_integer, *how)
            yield Form(f"cvt.{mode}.{type_}.{sign}{bits}", held, integer.upper(), rule)
        if of is F64:
            yield Form(f"cvt.{mode}.f32.f64", "r", "G", partial(narrowed, mode))
    if of is F64:
        yield Form("cvt.f64.f32", "d", "F", lambda word: _word(F64, F32.decode(word)))
