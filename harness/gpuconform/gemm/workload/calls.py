"""From the fields that any format yields to a problem worth running."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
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

PROBLEM_DETAIL = "workload problem"
"""The key under which a check notes which of the user's problems it was given."""
LAYOUT_FIELDS = ("lda", "ldb", "ldc", "ldd", "stride_a", "stride_b", "stride_c", "stride_d")
_TYPE_FIELDS = ("a_type", "b_type", "c_type", "d_type")
_SPELLINGS = {
    "op_a": "transa transposea transposeda atrans atranspose atransposed at ta",
    "op_b": "transb transposeb transposedb btrans btranspose btransposed bt tb",
    "ops": "op operations trans transab transpose transposes layout",
    "m": "sizem",
    "n": "sizen",
    "k": "sizek",
    "batch": "batchcount batches batchsize batchcnt numbatches nbatch bs b",
    "count": "callcount calls numcalls ncalls occurrences frequency",
    "types": "type dtype datatype precision prec intype indtype inputtype inputdtype",
    "c_type": "outtype outdtype outputtype outputdtype",
    "compute_type": "acctype accumulatortype",
}
_NAMES = (*LAYOUT_FIELDS, *_TYPE_FIELDS, *_SPELLINGS, "alpha", "beta", "flags", "grouped_gemm")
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
    **dict.fromkeys(("fp32", "f32", "float32", "single", "tf32"), types.FLOAT),
    **dict.fromkeys(("fp64", "f64", "float64"), types.DOUBLE),
    "complex64": types.COMPLEX_FLOAT,
    "complex128": types.COMPLEX_DOUBLE,
    **dict.fromkeys(("i8_r", "i8", "s8"), types.INT8),
    **types.BY_NAME,
}
# Spreadsheets write 64 as 64.00; 64.000 could also be 64 thousand, but 2.048 is no whole number.
_INTEGER = re.compile(r"([+-]?\d{1,18})(?:[.,]00?)?")
_GROUPED = re.compile(r"(?!\d+[.,]000$)([1-9]\d{0,2}([.,'’_\s])\d{3}(?:\2\d{3}){0,4})(?:[.,]00?)?")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d{1,18}))?e\+?(0?\d|1[0-7])")
_SCALAR = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?f?")
_HIDDEN_SCALAR = re.compile(r"0x[0-9a-f]+|pointer|\?|[+-]?(nan|inf)")
# Faster modes of a compute type, such as hipBLASLt's c_xf32_r and f32_bf16_r, run in full.
_FAST_FLOAT = re.compile(r"[xt]f32(_r)?|f32_(fast_)?\w+_r")
_MOST_PADDED_BYTES = 64 * 2**20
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
    if match := _GROUPED.fullmatch(fields[name]):
        return int(match[1].replace(match[2], ""))
    if match := _SCIENTIFIC.fullmatch(fields[name]):
        value = Decimal(fields[name].replace(",", "."))
        if match[2] and len(match[2]) < int(match[3]) and name != "count":
            raise UnusableError(f"{name} may have been rounded: give all its digits", fields[name])
        if value == int(value):
            return int(value)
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
    return Call(_packed(_canonical(problem)), times)


def operations_of(fields: Fields) -> int | None:
    """Return the work of a call that is not run, or ``None`` if its sizes cannot be read."""
    try:
        counts = [integer(fields, name) for name in ("batch", "count") if name in fields]
        sizes = [integer(fields, name) for name in "mnk"]
        is_void = min(*sizes, *counts) < 0 or _is_zero(fields, "alpha", default="1")
    except UnusableError:
        return None
    return 0 if is_void else 2 * math.prod([*sizes, *counts])


def _problem(fields: Fields) -> GemmProblem:
    if fields.get("grouped_gemm", "0") not in ("0", "false"):
        raise UnusableError("grouped GEMMs are not supported")
    if "order" in fields:
        raise UnusableError("a matrix is not column-major", fields["order"])
    if ops := fields.get("ops"):
        if not re.fullmatch("[ntc]{2}", ops) or fields.keys() & {"op_a", "op_b"}:
            raise UnusableError("the transposes must be two letters such as TN, given once", ops)
        fields = {**fields, "op_a": ops[0], "op_b": ops[1]}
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
    for part in parts:
        if not (_SCALAR.fullmatch(part) or _HIDDEN_SCALAR.fullmatch(part)):
            raise UnusableError(f"{name} is not a number", part)
    return all(re.fullmatch(r"[+-]?0+([.,]0*)?(e[+-]?\d+)?", part) for part in parts)


def _types(fields: Fields) -> Types:
    named = (fields[key] for key in ("types", "a_type", "d_type") if key in fields)
    name = next(named, "float").removeprefix("torch.")
    if not (base := _COMMON_TYPE_NAMES.get(name)):
        element = Element.named(name)
        base = types.combination(element, element, element)
    defaults = (base.input, base.input, base.output, base.output)
    a, b, c, d = (
        _element(fields[key]) if key in fields else default
        for key, default in zip(_TYPE_FIELDS, defaults, strict=True)
    )
    if a is not b or ("d_type" in fields and c is not d):
        raise UnusableError("A and B, or C and D, differ in type")
    compute = _element(fields.get("compute_type", base.compute.value))
    found = types.combination(a, c, compute)
    has_flags = found == types.INT8 and fields.get("flags", "none") != "none"
    flags = integer(fields, "flags") if has_flags else 0
    packed = base == types.INT8X4 or flags & _PACK_INT8X4_FLAG
    return types.INT8X4 if found == types.INT8 and packed else found


def _element(name: str) -> Element:
    name = name.removeprefix("torch.").removeprefix("c_")
    if name in _COMMON_TYPE_NAMES:
        return _COMMON_TYPE_NAMES[name].input
    return Element.F32 if _FAST_FLOAT.fullmatch(name) else Element.named(name)


def _packed(problem: GemmProblem) -> GemmProblem:
    """Pack densely a problem that is mostly padding, as a panel of a large matrix is."""
    unset: dict[str, Any] = {name: None for name in LAYOUT_FIELDS if getattr(problem, name)}
    dense = _canonical(replace(problem, **unset))
    is_wasteful = problem.footprint > max(2 * dense.footprint, _MOST_PADDED_BYTES)
    return dense if is_wasteful else problem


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
