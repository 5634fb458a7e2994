"""The operators of random programs, each with its text and its value for every work-item.

A *safe* operator is defined for all operands: sums and products are taken in unsigned types,
divisors are made positive, and shift counts are masked. A *plain* one is written as people write
it, and the interpreter rejects a program in which it overflows or rounds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuconform.scalars import Scalar


class Operator(NamedTuple):
    text: str
    """``{0}`` and so on are the operands, and ``{W}`` a cast to an unsigned type, if need be."""
    function: Callable[..., Any]
    """It takes the type, and an array for each operand."""

    @property
    def arity(self) -> int:
        return self.function.__code__.co_argcount - 1


def _divisor(kind: Scalar, y: Any) -> Any:
    return y & kind.most | 1


def _quotient(x: Any, y: Any) -> Any:
    return (x - np.fmod(x, y)) // y


SAFE = {
    "add": Operator("{W}{0} + {1}", lambda t, x, y: x + y),
    "subtract": Operator("{W}{0} - {1}", lambda t, x, y: x - y),
    "multiply": Operator("{W}{0} * {1}", lambda t, x, y: x * y),
    "divide": Operator("{0} / (({1} & {most}) | 1)", lambda t, x, y: _quotient(x, _divisor(t, y))),
    "remainder": Operator("{0} % (({1} & {most}) | 1)", lambda t, x, y: np.fmod(x, _divisor(t, y))),
    "and": Operator("{0} & {1}", lambda t, x, y: x & y),
    "or": Operator("{0} | {1}", lambda t, x, y: x | y),
    "xor": Operator("{0} ^ {1}", lambda t, x, y: x ^ y),
    "invert": Operator("~{0}", lambda t, x: ~x),
    "negate": Operator("0 - {W}{0}", lambda t, x: -x),
    "left": Operator("{W}{0} << ({1} & {top})", lambda t, x, y: x << (y & t.bits - 1)),
    "right": Operator("{0} >> ({1} & {top})", lambda t, x, y: x >> (y & t.bits - 1)),
    "min": Operator("min({0}, {1})", lambda t, x, y: np.minimum(x, y)),
    "max": Operator("max({0}, {1})", lambda t, x, y: np.maximum(x, y)),
    "choose": Operator("({0} & 1) ? {1} : {2}", lambda t, x, y, z: np.where(x & 1, y, z)),
}
TESTS = {
    "less": Operator("{0} < {1}", lambda t, x, y: x < y),
    "at_least": Operator("{0} >= {1}", lambda t, x, y: x >= y),
    "alike": Operator("({0} & 3) == ({1} & 3)", lambda t, x, y: x & 3 == y & 3),
    "both": Operator("({0} & 2) && ({1} & 4)", lambda t, x, y: (x & 2 != 0) & (y & 4 != 0)),
    "either": Operator("({0} & 1) || !({1} & 8)", lambda t, x, y: (x & 1 != 0) | (y & 8 == 0)),
    "equal": Operator("{0} == {1}", lambda t, x, y: x == y),
    "unequal": Operator("{0} != {1}", lambda t, x, y: x != y),
}
"""Their results are of type ``int``."""
PLAIN = {
    "plus": Operator("{0} + {1}", lambda t, x, y: x + y),
    "minus": Operator("{0} - {1}", lambda t, x, y: x - y),
    "times": Operator("{0} * {1}", lambda t, x, y: x * y),
    "over": Operator("{0} / {1}", lambda t, x, y: x / y if t.is_float else np.trunc(x / y)),
    "modulo": Operator("{0} % {1}", lambda t, x, y: np.fmod(x, y)),
    "fmin": Operator("fmin({0}, {1})", lambda t, x, y: np.minimum(x, y)),
    "fmax": Operator("fmax({0}, {1})", lambda t, x, y: np.maximum(x, y)),
    "fma": Operator("fma({0}, {1}, {2})", lambda t, x, y, z: x * y + z),
    "fabs": Operator("fabs({0})", lambda t, x: np.abs(x)),
    "floor": Operator("floor({0})", lambda t, x: np.floor(x)),
}
"""They are evaluated in float64, which is exact for all that the interpreter accepts."""
OPERATORS = SAFE | TESTS | PLAIN
