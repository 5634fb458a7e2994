"""Expressions, each with its text and its value.

No operand can make one undefined: sums and products are taken in unsigned types, divisors are
made positive, and shift counts and indices are masked.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from gpuconform.scalars import INTEGERS, Scalar, truncated_quotient, truncated_remainder
from gpuconform_suite.shared.forms import spell

State = dict[str, int]
"""The value of every variable, member and element, by its text."""

ARRAY_LENGTH = 8


class Operator(NamedTuple):
    text: str
    """``{0}`` and so on are the operands, ``{W}`` an unsigned type that is not promoted."""
    function: Callable[..., int]

    @property
    def arity(self) -> int:
        return self.function.__code__.co_argcount - 1


def _divisor(kind: Scalar, y: int) -> int:
    return y & kind.most | 1


OPERATORS = {
    "add": Operator("({W}){0} + {1}", lambda t, x, y: x + y),
    "subtract": Operator("({W}){0} - {1}", lambda t, x, y: x - y),
    "multiply": Operator("({W}){0} * {1}", lambda t, x, y: x * y),
    "divide": Operator(
        "{0} / (({1} & {most}) | 1)", lambda t, x, y: truncated_quotient(x, _divisor(t, y))
    ),
    "remainder": Operator(
        "{0} % (({1} & {most}) | 1)", lambda t, x, y: truncated_remainder(x, _divisor(t, y))
    ),
    "and": Operator("{0} & {1}", lambda t, x, y: x & y),
    "or": Operator("{0} | {1}", lambda t, x, y: x | y),
    "xor": Operator("{0} ^ {1}", lambda t, x, y: x ^ y),
    "invert": Operator("~{0}", lambda t, x: ~x),
    "negate": Operator("0 - ({W}){0}", lambda t, x: -x),
    "left": Operator("({W}){0} << ({1} & {top})", lambda t, x, y: x << y % t.bits),
    "right": Operator("{0} >> ({1} & {top})", lambda t, x, y: x >> y % t.bits),
    "min": Operator("min({0}, {1})", lambda t, x, y: min(x, y)),
    "max": Operator("max({0}, {1})", lambda t, x, y: max(x, y)),
    "less": Operator("{0} < {1}", lambda t, x, y: x < y),
    "at_least": Operator("{0} >= {1}", lambda t, x, y: x >= y),
    "alike": Operator("({0} & 3) == ({1} & 3)", lambda t, x, y: x & 3 == y & 3),
    "both": Operator("({0} & 2) && ({1} & 4)", lambda t, x, y: bool(x & 2 and y & 4)),
    "either": Operator("({0} & 1) || !({1} & 8)", lambda t, x, y: bool(x & 1 or not y & 8)),
    "choose": Operator("({0} & 1) ? {1} : {2}", lambda t, x, y, z: y if x & 1 else z),
}
TESTS = ("less", "at_least", "alike", "both", "either")


@dataclass(frozen=True)
class Literal:
    kind: Scalar
    number: int

    def text(self) -> str:
        return f"({spell(self.kind.name)}){self.kind.pattern(self.number):#x}U"

    def value(self, state: State) -> int:
        return self.number

    def simpler(self) -> list["Expression"]:
        return []


@dataclass(frozen=True)
class Variable:
    kind: Scalar
    name: str

    def text(self) -> str:
        return self.name

    def key(self, state: State) -> str:
        return self.name

    def value(self, state: State) -> int:
        return state[self.name]

    def simpler(self) -> list["Expression"]:
        return []


@dataclass(frozen=True)
class Element:
    index: "Expression"
    kind: Scalar = INTEGERS["uint"]

    def text(self) -> str:
        return f"a[{self.index.text()} & {ARRAY_LENGTH - 1}]"

    def key(self, state: State) -> str:
        return f"a[{self.index.value(state) % ARRAY_LENGTH}]"

    def value(self, state: State) -> int:
        return state[self.key(state)]

    def simpler(self) -> list["Expression"]:
        return [self.index]


@dataclass(frozen=True)
class Apply:
    """An operator at a type, to which each operand is first converted."""

    kind: Scalar
    operator: str
    operands: tuple["Expression", ...]

    def text(self) -> str:
        kind, cast = self.kind, f"({spell(self.kind.name)})"
        operands = [("" if o.kind == kind else cast) + o.text() for o in self.operands]
        wide = "ulong" if kind.bits == 64 else "uint"
        most = f"{cast}{kind.most:#x}"
        body = OPERATORS[self.operator].text.format(*operands, W=wide, most=most, top=kind.bits - 1)
        return f"{cast}({body})"

    def value(self, state: State) -> int:
        kind = self.kind
        operands = [kind.wrap(operand.value(state)) for operand in self.operands]
        return kind.wrap(OPERATORS[self.operator].function(kind, *operands))

    def simpler(self) -> list["Expression"]:
        """Each operand alone, and then this with one operand made simpler."""
        inner = [
            self._with(index, simpler)
            for index, operand in enumerate(self.operands)
            for simpler in operand.simpler()
        ]
        return [*self.operands, *inner]

    def _with(self, index: int, operand: "Expression") -> Self:
        return replace(
            self, operands=(*self.operands[:index], operand, *self.operands[index + 1 :])
        )


Place = Variable | Element
Expression = Literal | Variable | Element | Apply
