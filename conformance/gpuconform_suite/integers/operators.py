"""C's operators, which both languages have."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gpuconform.report.model import ProfileName
from gpuconform.scalars import (
    INTEGERS,
    Scalar,
    integer_like,
    truncated_quotient,
    truncated_remainder,
)
from gpuconform_suite.integers.operation import SCALAR, Operation, shift_counts

signed_like = partial(integer_like, kind="i")
# A compiler that hangs on these operators at width 3 has been seen, so that width is a check of
# its own, which a known issue can name.
_NOT_THREE = (1, 2, 4, 8, 16)
COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _divide(kind: Scalar, x: int, y: int) -> int | None:
    return kind.unless_overflow(truncated_quotient(x, y)) if y else None


def _remainder(kind: Scalar, x: int, y: int) -> int | None:
    return None if _divide(kind, x, y) is None else truncated_remainder(x, y)


def _shift_left(kind: Scalar, x: int, y: int) -> int | None:
    """As C defines it, which is not for negative values or overflow."""
    return None if x < 0 else kind.unless_overflow(x << y)


def _comparison(symbol: str) -> Operation:
    test = COMPARISONS[symbol]
    return Operation(
        "compare", f"$truth(x {symbol} y)", lambda t, x, y: test(x, y), result=signed_like
    )


def _by_constant(
    symbol: str,
    function: Callable[[Scalar, int, int], int | None],
    constant: int,
    profile: ProfileName = "standard",
) -> Operation:
    """Compilers turn these into multiplications and shifts."""
    types = [name for name, kind in INTEGERS.items() if kind.least <= constant <= kind.most]
    body = f"x {symbol} ($T){constant}"
    return Operation(
        "by_constant", body, lambda t, x: function(t, x, constant), types, (1, 4), profile=profile
    )


def _multiply(kind: Scalar, x: int, y: int) -> int | None:
    return kind.unless_overflow(x * y)


def _cast(target: str) -> Operation:
    return Operation("cast", "($R)x", lambda t, x: x, widths=SCALAR, result=lambda _: target)


# fmt: off
OPERATORS = [
    Operation("add", "x + y", lambda t, x, y: t.unless_overflow(x + y)),
    Operation("add", "*out = ++x;", lambda t, x: t.unless_overflow(x + 1), widths=_NOT_THREE,
              profile="standard"),
    Operation("subtract", "x - y", lambda t, x, y: t.unless_overflow(x - y)),
    Operation("subtract", "-x", lambda t, x: t.unless_overflow(-x), widths=_NOT_THREE),
    Operation("subtract", "x--; *out = x;", lambda t, x: t.unless_overflow(x - 1),
              widths=_NOT_THREE, profile="standard"),
    Operation("multiply", "x * y", _multiply),
    Operation("divide", "x / y", _divide),
    Operation("remainder", "x % y", _remainder),
    Operation("bitwise", "x & y", lambda t, x, y: x & y),
    Operation("bitwise", "x | y", lambda t, x, y: x | y),
    Operation("bitwise", "x ^ y", lambda t, x, y: x ^ y),
    Operation("bitwise", "~x", lambda t, x: ~x, widths=_NOT_THREE),
    Operation("shift", "x << y", _shift_left, narrow=shift_counts),
    Operation("shift", "x >> y", lambda t, x, y: x >> y, narrow=shift_counts),
    Operation("shift", "x >>= y; *out = x;", lambda t, x, y: x >> y, narrow=shift_counts,
              profile="standard"),
    *map(_comparison, COMPARISONS),
    Operation("logical", "$truth(x && y)", lambda t, x, y: bool(x and y), result=signed_like),
    Operation("logical", "$truth(x || y)", lambda t, x, y: bool(x or y), result=signed_like),
    Operation("logical", "$truth(!x)", lambda t, x: not x, result=signed_like),
    Operation("select", "x < y ? y : z", lambda t, x, y, z: y if x < y else z),
    Operation("min_max", "min(x, y)", lambda t, x, y: min(x, y)),
    Operation("min_max", "max(x, y)", lambda t, x, y: max(x, y)),
    _by_constant("/", _divide, 7, profile="smoke"),
    *(_by_constant("/", _divide, divisor) for divisor in (16, -3, 1000003)),
    *(_by_constant("%", _remainder, divisor) for divisor in (10, 8)),
    _by_constant("*", _multiply, 45),
    _by_constant(">>", lambda t, x, y: x >> y, 7),
    *map(_cast, INTEGERS),
]
# fmt: on
ON_THREE_LANES = [replace(each, widths=(3,)) for each in OPERATORS if each.widths == _NOT_THREE]
