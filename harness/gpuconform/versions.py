"""Parsing driver versions, which follow no one scheme: ``3.0-rc2``, ``Oclgrind 21.10``."""

import operator
import re
from collections.abc import Callable
from functools import cache

Version = tuple[int, ...]
Comparison = Callable[[Version, Version], bool]

_OPERATORS: dict[str, Comparison] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_CLAUSE = re.compile(r"\s*(<=|>=|==|!=|<|>)?\s*([0-9]+(?:\.[0-9]+)*)\s*")


@cache
def parse_range(text: str) -> tuple[tuple[Comparison, Version], ...]:
    """Read comparisons such as ``>=3.0, <7.2``, or raise ``ValueError``."""
    clauses = []
    for clause in text.split(","):
        found = _CLAUSE.fullmatch(clause)
        if not found:
            raise ValueError(f"{text!r} is not a range of driver versions, such as '>=570, <581'")
        clauses.append((_OPERATORS[found[1] or "=="], _numbers(found[2])))
    return tuple(clauses)


def parse_version(text: str) -> Version:
    """Return the first dotted number in a driver's version text, else its first number, if any."""
    found = re.search(r"[0-9]{1,18}(\.[0-9]{1,18})+", text) or re.search(r"[0-9]{1,18}", text)
    return _numbers(found[0]) if found else ()


def in_range(driver_version: str, version_range: str) -> bool:
    """Compare only as far as each bound goes, so that ``<=580`` holds all of the 580 series."""
    version = parse_version(driver_version)
    return bool(version) and all(
        compare((version + (0,) * len(bound))[: len(bound)], bound)
        for compare, bound in parse_range(version_range)
    )


def names_version(driver_version: str, wanted: str) -> bool:
    """Tell whether a word of a driver's version text starts with all of ``wanted``."""
    return bool(re.search(rf"(^|\s){re.escape(wanted)}(?![0-9A-Za-z])", driver_version))


def _numbers(dotted: str) -> Version:
    return tuple(map(int, dotted.split(".")))
