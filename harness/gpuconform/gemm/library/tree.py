"""The selection tree. Each node yields its solutions, best first, and says what it decided."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import mul
from typing import Literal

import msgspec

from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.predicates import Predicate
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.styles import style_of

SizeName = Literal["FreeSizeA", "FreeSizeB", "BatchSize", "BoundSize"]
DistanceName = Literal["Euclidean", "Manhattan", "Ratio"]

SIZES: dict[SizeName, str] = {
    "FreeSizeA": "m",
    "FreeSizeB": "n",
    "BatchSize": "batch",
    "BoundSize": "k",
}
_TERMS: dict[DistanceName, Callable[[int, int], float]] = {
    "Euclidean": lambda a, b: (a - b) ** 2,
    "Manhattan": lambda a, b: abs(a - b),
    "Ratio": lambda a, b: math.log(max(a, b, 1) / max(min(a, b), 1)),
}


@dataclass(frozen=True)
class Search:
    """One selection in progress. ``steps`` grows into its explanation."""

    hardware: Hardware
    problem: GemmProblem
    solutions: Mapping[int, Solution]
    steps: list[str]


class _Part(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Anything in the tree."""


class Single(_Part, tag=True):
    index: int

    def children(self) -> list["Node"]:
        return []

    def candidates(self, search: Search) -> Iterator[Solution]:
        solution = search.solutions[self.index]
        if unmet := _unmet_need(solution, search):
            search.steps.append(f"{solution.name} needs {unmet}")
        else:
            yield solution


class Row(_Part):
    predicate: Predicate
    library: "Node"


class _Rows(_Part):
    rows: list[Row]

    def children(self) -> list["Node"]:
        return [row.library for row in self.rows]

    def candidates(self, search: Search) -> Iterator[Solution]:
        failed = []
        for row in self.rows:
            if row.predicate.holds(search.hardware, search.problem):
                search.steps.append(f"{row.predicate} holds")
                yield from row.library.candidates(search)
            else:
                failed.append(str(row.predicate))
        if failed:
            search.steps.append(f"these do not hold: {', '.join(failed)}")


class HardwareRows(_Rows, tag="Hardware"):
    """Tries, in order, each row whose predicate on the hardware holds."""


class ProblemRows(_Rows, tag="Problem"):
    """Tries, in order, each row whose predicate on the problem holds."""


class ProblemMap(_Part, tag=True):
    property: Literal["OperationIdentifier"]
    map: dict[str, "Node"]

    def children(self) -> list["Node"]:
        return list(self.map.values())

    def candidates(self, search: Search) -> Iterator[Solution]:
        identifier = search.problem.contraction.identifier
        if identifier in self.map:
            search.steps.append(f"the operation is {identifier}")
            yield from self.map[identifier].candidates(search)
        else:
            search.steps.append(f"there is no entry for {identifier}")


class Entry(_Part):
    key: list[int]
    value: "Node"
    speed: float = 0
    """GFLOP/s when it was tuned. Selection ignores it."""


class Matching(_Part, tag=True):
    table: list[Entry]
    properties: tuple[SizeName, ...] = tuple(SIZES)
    distance: DistanceName = "Euclidean"

    def __post_init__(self) -> None:
        for entry in self.table:
            if len(entry.key) != len(self.properties):
                raise ValueError(f"key {entry.key} does not have {len(self.properties)} sizes")

    def children(self) -> list["Node"]:
        return [entry.value for entry in self.table]

    def candidates(self, search: Search) -> Iterator[Solution]:
        sizes = [getattr(search.problem, SIZES[name]) for name in self.properties]
        for entry in sorted(self.table, key=lambda entry: self._distance(sizes, entry.key)):
            away = f"{self.distance} distance {self._distance(sizes, entry.key):.4g}"
            search.steps.append(f"size {entry.key} is next nearest to {sizes}, at {away}")
            yield from entry.value.candidates(search)

    def _distance(self, sizes: list[int], key: list[int]) -> float:
        terms = sum(map(_TERMS[self.distance], sizes, key))
        return 1 + terms if self.distance == "Ratio" else terms


class Estimate(_Part):
    index: int
    microseconds: tuple[float, float, float, float, float]
    """What each of the ``cost_terms`` costs."""


class Prediction(_Part, tag=True):
    """Orders solutions by estimated time, which sees that one tile more may cost a whole wave."""

    table: list[Estimate]

    def children(self) -> list["Node"]:
        return [Single(entry.index) for entry in self.table]

    def candidates(self, search: Search) -> Iterator[Solution]:
        def microseconds(entry: Estimate) -> float:
            terms = cost_terms(search.solutions[entry.index], search.problem, search.hardware)
            return math.fsum(map(mul, terms, entry.microseconds))

        for entry in sorted(self.table, key=microseconds):
            name = search.solutions[entry.index].name
            search.steps.append(f"{name} is next quickest, at about {microseconds(entry):.1f} µs")
            yield from Single(entry.index).candidates(search)


def cost_terms(solution: Solution, problem: GemmProblem, hardware: Hardware) -> tuple[float, ...]:
    """Count the launch, one task's steps, waves, the busiest core's steps and a mean core's."""
    load = style_of(solution).tasks(problem) / hardware.cores
    steps, waves = math.ceil(problem.k / (solution.depth_u * solution.shares)), math.ceil(load)
    return 1, steps, waves, waves * steps, load * steps


Node = HardwareRows | ProblemRows | ProblemMap | Matching | Prediction | Single


def indices_in(node: Node) -> set[int]:
    """Return the index of every solution that a tree refers to."""
    if isinstance(node, Single):
        return {node.index}
    return {index for child in node.children() for index in indices_in(child)}


def _unmet_need(solution: Solution, search: Search) -> str | None:
    style = style_of(solution)
    if solution.types != search.problem.types:
        return f"types {solution.types_name}"
    for predicate in (solution.hardware_predicate, solution.problem_predicate):
        if predicate and not predicate.holds(search.hardware, search.problem):
            return str(predicate)
    if not style.takes(search.problem):
        return "m and n of at least its VectorWidth"
    return style.obstacle(search.hardware)
