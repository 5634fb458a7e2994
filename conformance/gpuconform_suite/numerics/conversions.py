"""Conversions that involve a floating-point type, as each language spells them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from gpuconform.checks import pick
from gpuconform.scalars import FLOATS, INTEGERS, WIDTHS
from gpuconform.target import CUDA_C, OPENCL_C, Dialect
from gpuconform_suite.numerics.plan import CUDA_HALF
from gpuconform_suite.numerics.rounding import CUDA_MODES, MODES
from gpuconform_suite.shared.forms import DTYPES, STORED_HALF, Form
from gpuconform_suite.shared.table import Batch, Table

_CUDA_NAMES = {"int": "int", "uint": "uint", "long": "ll", "ulong": "ull"}


class Conversion(NamedTuple):
    source: str
    target: str
    mode: str
    body: str
    saturates: bool = False
    """Whether a float beyond the integer's range gives the nearest limit."""
    scalar_only: bool = False

    @property
    def check(self) -> str:
        """The id of its check, in which all integer types go by one name."""
        source, target = ("integer" if t in INTEGERS else t for t in (self.source, self.target))
        return f"{source}-{target}-{self.mode}" + ("-saturated" if self.saturates else "")

    def forms(self, widths: Sequence[int]) -> Batch:
        widths = widths[:1] if self.scalar_only else widths
        return tuple(Form(self.body, (self.source,), self.target, width) for width in widths)


class Planned(NamedTuple):
    conversion: Conversion
    forms: Batch
    table: Table

    def content(self) -> object:
        return self.table.content(self.forms)


def plan_conversions(dialect: Dialect) -> dict[str, list[Planned]]:
    """Group the conversions by check, with one table for all."""
    conversions, widths, header = {
        OPENCL_C: (_opencl, _widths, None),
        CUDA_C: (_cuda, lambda _: [1], CUDA_HALF),
    }[dialect]
    forms = {conversion: conversion.forms(widths(conversion)) for conversion in conversions()}
    table = Table((form for group in forms.values() for form in group), header)
    checks = defaultdict(list)
    for conversion, group in forms.items():
        if group:
            checks[conversion.check].append(Planned(conversion, group, table))
    return dict(checks)


def _widths(conversion: Conversion) -> Sequence[int]:
    """The commoner the types, the more widths a profile affords."""
    types = {conversion.source, conversion.target} - {"float", STORED_HALF}
    if types <= {"int"}:
        return pick((1, 4), WIDTHS, WIDTHS)
    if types <= set(INTEGERS):
        return pick((1,), WIDTHS if types == {"uchar"} else (1, 4), WIDTHS)
    in_smoke = types <= {"double", "half", "int", "ulong"}
    return pick((1,) if in_smoke else (), (1, 2), WIDTHS)


def _default_mode(target: str) -> str:
    return "rtz" if target in INTEGERS else "rte"


def _suffixes(target: str) -> list[tuple[str, str]]:
    return [(_default_mode(target), ""), *((mode, f"_{mode}") for mode in MODES)]


def _opencl() -> Iterator[Conversion]:
    for source, target in product([*FLOATS, *INTEGERS], repeat=2):
        if source != target and not {source, target} <= set(INTEGERS):
            yield from _opencl_between(source, target)
    for source, (mode, suffix) in product(("float", "double"), _suffixes(STORED_HALF)):
        body = f"vstore_half${{n}}{suffix}(x, 0, (GLOBAL half *)out);"
        yield Conversion(source, STORED_HALF, mode, body)
    yield Conversion(STORED_HALF, "float", "exact", "vload_half$n(0, (GLOBAL const half *)x_at)")


def _opencl_between(source: str, target: str) -> Iterator[Conversion]:
    widens = {source, target} <= set(FLOATS) and DTYPES[source] < DTYPES[target]
    default = "exact" if widens else _default_mode(target)
    yield Conversion(source, target, default, f"({target})x", scalar_only=True)
    for mode, suffix in [(default, "")] if widens else _suffixes(target):
        yield Conversion(source, target, mode, f"convert_{target}${{n}}{suffix}(x)")
        if target in INTEGERS:
            body = f"convert_{target}${{n}}_sat{suffix}(x)"
            yield Conversion(source, target, mode, body, saturates=True)


def _cuda() -> Iterator[Conversion]:
    for real, integer in product(("float", "double"), INTEGERS):
        yield Conversion(real, integer, "rtz", "($R)x")
        yield Conversion(integer, real, "rte", "($R)x")
    for mode, suffix in CUDA_MODES.items():
        for real, (integer, name) in product(FLOATS, _CUDA_NAMES.items()):
            yield Conversion(real, integer, mode, f"__{real}2{name}_{suffix}(x)", saturates=True)
            if real != "double" or DTYPES[integer].itemsize == 8:
                yield Conversion(integer, real, mode, f"__{name}2{real}_{suffix}(x)")
        yield Conversion("double", "float", mode, f"__double2float_{suffix}(x)")
        yield Conversion("float", "half", mode, f"__float2half_{suffix}(x)")
    yield Conversion("double", "float", "rte", "(float)x")
    yield Conversion("double", "half", "rte", "__double2half(x)")
    yield Conversion("float", "double", "exact", "(double)x")
    yield Conversion("half", "float", "exact", "__half2float(x)")
