"""Grouping failures by what their shrunk programs share."""

from collections.abc import Iterable, Iterator, Mapping

from gpuconform_suite.shared.random_programs.expressions import Element
from gpuconform_suite.shared.random_programs.idioms import IDIOMS
from gpuconform_suite.shared.random_programs.statements import (
    Barrier,
    Branch,
    Call,
    Leave,
    Loop,
    Outlined,
    Switch,
    walk,
)
from gpuconform_suite.shared.random_programs.verify import Failure, manner

_CONSTRUCTS = {Branch: "branch", Loop: "loop", Switch: "switch", Outlined: "helper"}
_ARRAYS = {"tile": "local memory", "row": "global memory", "a": "private array"}
UNEXPLAINED = "like no shrunk program"


def traits(failure: Failure) -> frozenset[str]:
    """Return the manner of a failure, and the constructs of its program."""
    return frozenset([manner(failure.fault), *_constructs(failure)])


def grouped(failures: Mapping[str, Failure], shrunk: Iterable[Failure]) -> dict[str, list[str]]:
    """Put each failure under its cause, or with the simplest shrunk one whose traits it has."""
    leaders = sorted(set(map(traits, shrunk)), key=lambda each: (len(each), sorted(each)))
    groups: dict[str, list[str]] = {}
    for name, failure in failures.items():
        alike = next(filter(traits(failure).issuperset, leaders), [UNEXPLAINED])
        leader = [failure.cause] if failure.cause else alike
        groups.setdefault(", ".join(sorted(leader)), []).append(name)
    return groups


def _constructs(failure: Failure) -> Iterator[str]:
    for node, around in walk(failure.program.body):
        match node:
            case Element(array=array) if array in _ARRAYS:
                yield _ARRAYS[array]
            case Leave(jump):
                yield jump
            case Call(template):
                yield IDIOMS[template].feature
            case Barrier():
                yield "barrier"
                yield from (f"barrier in a {_CONSTRUCTS[type(outer)]}" for outer in around)
            case Branch() | Loop() | Switch():
                yield _CONSTRUCTS[type(node)]
