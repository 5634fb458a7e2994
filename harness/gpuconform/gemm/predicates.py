"""The conditions on hardware and problems that a library can state."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any, NamedTuple

import msgspec

from gpuconform.gemm import types
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.problem import GemmProblem

Positive = Annotated[int, msgspec.Meta(ge=1)]
Axis = Annotated[int, msgspec.Meta(ge=0, le=2)]


class Predicate(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    type: str
    value: Any = None
    index: Axis = 0
    """Which stride StrideAEqual and StrideBEqual test: 0 is 1, 1 is ld, 2 is the batch stride."""

    def __post_init__(self) -> None:
        if self.type not in _RULES:
            raise ValueError(f"unknown predicate {self.type!r}")
        try:
            self.value = msgspec.convert(self.value, _RULES[self.type].value_type)
        except msgspec.ValidationError as error:
            raise ValueError(f"bad value for predicate {self.type}: {error}") from None
        if self.type == "TypesEqual":
            types.named(self.value)

    def holds(self, hardware: Hardware, problem: GemmProblem) -> bool:
        return _RULES[self.type].test(_Query(hardware, problem, self.value, self.index))

    def __str__(self) -> str:
        if self.type == "And":
            return " and ".join(map(str, self.value))
        return self.type if self.value is None else f"{self.type}({self.value})"


class _Query(NamedTuple):
    hardware: Hardware
    problem: GemmProblem
    value: Any
    axis: int


class _Rule(NamedTuple):
    value_type: Any
    test: Callable[[_Query], bool]


def _input_granule(problem: GemmProblem) -> int:
    strides = (x.strides[1 : 2 + (x.batch > 1)] for x in (problem.a, problem.b))
    return math.gcd(*chain(*strides))


_RULES = {
    "TruePred": _Rule(None, lambda q: True),
    "And": _Rule(list[Predicate], lambda q: all(p.holds(q.hardware, q.problem) for p in q.value)),
    "Architecture": _Rule(str, lambda q: q.hardware.architecture == q.value),
    "CoreCountAtLeast": _Rule(int, lambda q: q.hardware.cores >= q.value),
    "TypesEqual": _Rule(str, lambda q: q.problem.types.name == q.value),
    "HighPrecisionAccumulate": _Rule(
        bool, lambda q: q.problem.types.high_precision_accumulate == q.value
    ),
    "OperationIdentifierEqual": _Rule(str, lambda q: q.problem.contraction.identifier == q.value),
    "FreeSizeAMultiple": _Rule(Positive, lambda q: q.problem.m % q.value == 0),
    "FreeSizeBMultiple": _Rule(Positive, lambda q: q.problem.n % q.value == 0),
    "FreeSizeBAtMost": _Rule(int, lambda q: q.problem.n <= q.value),
    "BoundSizeMultiple": _Rule(Positive, lambda q: q.problem.k % q.value == 0),
    "BatchSizeMultiple": _Rule(Positive, lambda q: q.problem.batch % q.value == 0),
    "BatchSizeEqual": _Rule(int, lambda q: q.problem.batch == q.value),
    "MaxProblemSizeGreaterThan": _Rule(
        int, lambda q: max(q.problem.m, q.problem.n, q.problem.k) > q.value
    ),
    "LeadingFreeSizesGreaterOrEqual": _Rule(
        int, lambda q: min(q.problem.m, q.problem.n) >= q.value
    ),
    "InputStridesMultiple": _Rule(Positive, lambda q: _input_granule(q.problem) % q.value == 0),
    "StrideAEqual": _Rule(int, lambda q: q.problem.a.strides[q.axis] == q.value),
    "StrideBEqual": _Rule(int, lambda q: q.problem.b.strides[q.axis] == q.value),
    "CDStridesEqual": _Rule(None, lambda q: q.problem.c.strides == q.problem.d.strides),
    "LDCEqualsLDD": _Rule(None, lambda q: q.problem.c.ld == q.problem.d.ld),
    "BetaZero": _Rule(None, lambda q: q.problem.beta_category == 0),
    "BetaOne": _Rule(None, lambda q: q.problem.beta_category == 1),
}
