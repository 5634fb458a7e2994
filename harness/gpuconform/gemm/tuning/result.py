"""From the winners of a search to a library."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from gpuconform.gemm.library import LibraryFile
from gpuconform.gemm.library.tree import (
    Entry,
    HardwareRows,
    Matching,
    Node,
    ProblemMap,
    ProblemRows,
    Row,
    Single,
)
from gpuconform.gemm.predicates import Predicate
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.tuning.messages import Leader


def library_of(problems: Sequence[GemmProblem], leaders: Sequence[Leader]) -> LibraryFile:
    solutions: dict[str, Solution] = {}
    tables: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for leader in leaders:
        problem = problems[leader.problem]
        numbered = replace(leader.solution, index=len(solutions))
        index = solutions.setdefault(numbered.name, numbered).index
        key = [problem.m, problem.n, problem.batch, problem.k]
        entry = Entry(key, Single(index), round(leader.gflops, 1))
        tables[problem.contraction.identifier][problem.types.name].append(entry)
    operations = {identifier: _by_types(table) for identifier, table in tables.items()}
    architecture = Predicate("Architecture", leaders[0].architecture)
    tree = HardwareRows([Row(architecture, ProblemMap("OperationIdentifier", operations))])
    return LibraryFile(list(solutions.values()), tree)


def _by_types(tables: dict[str, list[Entry]]) -> Node:
    return ProblemRows(
        [
            Row(Predicate("TypesEqual", name), Matching(table, distance="Ratio"))
            for name, table in tables.items()
        ]
    )
