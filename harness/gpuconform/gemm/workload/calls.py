"""From the fields that any format yields to a problem worth running."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from gpuconform.errors import InputError
from gpuconform.gemm import types
from gpuconform.gemm.problem import GemmProblem, Op
from gpuconform.gemm.status import GemmError
from gpuconform.gemm.types import Element, Types
from gpuconform.gemm.validation import validate_shape

Fields = Mapping[str, str]
"""Values in lower case, under the names of ``GemmProblem`` and rocBLAS's ``*_type``."""

LAYOUT_FIELDS = ("lda", "ldb", "ldc", "ldd", "stride_a", "stride_b", "stride_c", "stride_d")
_TYPE_FIELDS = ("a_type", "b_type", "c_type", "d_type")
_SPELLINGS = {
    "op_a": "transa transposea",
    "op_b": "transb transposeb",
    "m": "sizem",
    "n": "sizen",
    "k": "sizek",
    "batch": "batchcount batches batchsize",
    "count": "callcount calls",
    "types": "type dtype datatype precision",
}
_NAMES = (*LAYOUT_FIELDS, *_TYPE_FIELDS, *_SPELLINGS, "compute_type", "alpha", "beta", "flags")
_FIELD_BY_SPELLING = {
    spelling: name
    for name in (*_NAMES, "alphai", "betai")
    for spelling in (name.replace("_", ""), *_SPELLINGS.get(name, "").split())
}
_OPERATIONS = {
    **dict.fromkeys(("n", "0", "false", "no", "111"), Op.N),
    **dict.fromkeys(("t", "1", "true", "yes", "112"), Op.T),
    **dict.fromkeys(("c", "113"), Op.C),
}
_COMMON_TYPE_NAMES = {
    **dict.fromkeys(("fp16", "f16", "float16"), types.HALF_FLOAT),
    **dict.fromkeys(("bf16", "bf16_r"), types.BFLOAT16),
    **dict.fromkeys(("fp32", "f32", "float32", "single"), types.FLOAT),
    **dict.fromkeys(("fp64", "f64", "float64"), types.DOUBLE),
    "complex64": types.COMPLEX_FLOAT,
    "complex128": types.COMPLEX_DOUBLE,
    "i8_r": types.INT8,
    **types.BY_NAME,
}
# Spreadsheets write 64 as 64.00; 64.000 could also be 64 thousand.
_INTEGER = re.compile(r"([+-]?\d{1,18})(?:[.,]00?)?")
_PACK_INT8X4_FLAG = 1


class UnusableError(InputError):
    """A line is passed over. The reason is the same for all like it; the detail may differ."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.detail = detail


class Call(NamedTuple):
    problem: GemmProblem
    times: int

    @property
    def cost(self) -> int:
        return self.problem.flops * self.times


@lru_cache(maxsize=256)
def field_name(spelling: str) -> str | None:
    """Return our name for a key, option or column, however it is cased and punctuated."""
    if spelling.lower() in _TYPE_FIELDS:  # D's d_type is not NumPy's dtype.
        return spelling.lower()
    return _FIELD_BY_SPELLING.get(re.sub(r"[\W_]", "", spelling.lower()))


def integer(fields: Fields, name: str) -> int:
    if name not in fields:
        raise UnusableError(f"{name} is missing")
    if match := _INTEGER.fullmatch(fields[name]):
        return int(match[1])
    raise UnusableError(f"{name} is not a plain whole number", fields[name])


def call_from(fields: Fields) -> Call:
    """Reduce a call to what decides its kernel and cost: α becomes 1, and β 0 or 1."""
    try:
        problem = _problem(fields)
        validate_shape(problem)
    except GemmError as error:
        raise UnusableError(error.cause) from None
    times = integer(fields, "count") if "count" in fields else 1
    if problem.is_empty or problem.k == 0 or times < 1 or _is_zero(fields, "alpha", default="1"):
        raise UnusableError("nothing is multiplied")
    return Call(_canonical(problem), times)


def _problem(fields: Fields) -> GemmProblem:
    m, n, k = (integer(fields, name) for name in "mnk")
    given: dict[str, Any] = {
        name: integer(fields, name) for name in (*LAYOUT_FIELDS, "batch") if name in fields
    }
    op_a, op_b = (_operation(fields, name) for name in ("op_a", "op_b"))
    beta = 0 if _is_zero(fields, "beta", default="0") else 1
    return GemmProblem(_types(fields), m, n, k, op_a, op_b, beta=beta, **given)


def _operation(fields: Fields, name: str) -> Op:
    if (text := fields.get(name, "n")) not in _OPERATIONS:
        raise UnusableError(f"the operation on {name[-1].upper()} is unknown", text)
    return _OPERATIONS[text]


def _is_zero(fields: Fields, name: str, default: str) -> bool:
    """A value that the log does not show, such as a pointer, counts as not zero."""
    parts = fields.get(name, default), fields.get(f"{name}i", "0")
    return all(re.fullmatch(r"[+-]?0+([.,]0*)?(e[+-]?\d+)?", part) for part in parts)


def _types(fields: Fields) -> Types:
    name = fields.get("types") or fields.get("a_type", "float")
    if not (base := _COMMON_TYPE_NAMES.get(name)):
        element = Element.named(name)
        base = types.combination(element, element, element)
    defaults = (base.input, base.input, base.output, base.output)
    a, b, c, d = (
        Element.named(fields[key]) if key in fields else default
        for key, default in zip(_TYPE_FIELDS, defaults, strict=True)
    )
    if a is not b or ("d_type" in fields and c is not d):
        raise UnusableError("A and B, or C and D, differ in type")
    compute = Element.named(fields.get("compute_type", base.compute.value))
    found = types.combination(a, c, compute)
    flags = integer(fields, "flags") if fields.get("flags", "").isdecimal() else 0
    packed = base == types.INT8X4 or flags & _PACK_INT8X4_FLAG
    return types.INT8X4 if found == types.INT8 and packed else found


def _canonical(problem: GemmProblem) -> GemmProblem:
    """Spell equal problems alike. Batches that overlap, unless they are one, become dense."""
    layout: dict[str, Any] = {}
    for name in "abcd":
        tensor = getattr(problem, name)
        shared_input = name in "ab" and tensor.stride == 0
        keep = problem.batch > 1 and (tensor.has_disjoint_batches or shared_input)
        layout[f"ld{name}"] = tensor.ld
        layout[f"stride_{name}"] = tensor.stride if keep else tensor.ld * tensor.columns
    op_a, op_b = (
        Op.T if op == Op.C and not problem.types.is_complex else op
        for op in (problem.op_a, problem.op_b)
    )
    return replace(problem, op_a=op_a, op_b=op_b, **layout)
