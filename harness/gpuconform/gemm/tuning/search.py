"""Hill climbing from the solutions that the libraries select, within a time budget."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuconform.backends import DriverError, ToolchainError
from gpuconform.gemm.engine import Gemm, NoSolutionError
from gpuconform.gemm.library import code_object_name
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.styles import style_of
from gpuconform.gemm.tuning.messages import CodeObject, Leader, Rejected
from gpuconform.gemm.tuning.space import neighbours
from gpuconform.gemm.verify import Data, Trial

_MARGIN = 1.03  # A challenger must win by more than timings wander.
_SAMPLES = 5


class WrongResultError(Exception):
    """A candidate computed something else than it should."""


class Search:
    def __init__(self, handle: Gemm, problems: Sequence[GemmProblem], seconds: float) -> None:
        self.leaders: dict[int, Leader] = {}
        self.tried: set[tuple[int, str]] = set()
        self._handle = handle
        self._problems = problems
        self._deadline = time.monotonic() + seconds
        self._rejected: set[str] = set()

    def run(self) -> Iterator[Leader | Rejected]:
        """Give each problem a turn, until time is up or no leader has an untried neighbour."""
        open_problems = list(range(len(self._problems)))
        while open_problems and (not self.tried or time.monotonic() < self._deadline):
            index = open_problems.pop(0)
            try:
                candidate = self._next_candidate(index)
            except NoSolutionError as error:
                yield Rejected(self._problems[index].label, error.cause)
                continue
            if candidate:
                open_problems.append(index)
                yield from self._try(index, candidate)

    def code_objects(self) -> Iterator[CodeObject]:
        for index, leader in self.leaders.items():
            program = self._handle.plan(self._problems[index], leader.solution).program
            yield CodeObject(code_object_name(leader.solution, program.source), program.binary())

    def _next_candidate(self, index: int) -> Solution | None:
        problem = self._problems[index]
        leader = self.leaders.get(index)
        start = leader.solution if leader else self._handle.plan(problem).solution
        for candidate in (start, *neighbours(start, self._handle.hardware)):
            new = (index, candidate.name) not in self.tried and candidate.name not in self._rejected
            if new and style_of(candidate).takes(problem):
                return candidate
        return None

    def _try(self, index: int, candidate: Solution) -> Iterator[Leader | Rejected]:
        self.tried.add((index, candidate.name))
        problem = self._problems[index]
        try:
            self._verified_seconds(_awkward(problem, candidate), candidate, samples=1)
            gflops = problem.flops / 1e9 / self._verified_seconds(problem, candidate, _SAMPLES)
        except (WrongResultError, NoSolutionError, DriverError, ToolchainError) as error:
            if getattr(error, "sticky", False):
                raise
            self._rejected.add(candidate.name)
            yield Rejected(candidate.name, str(error))
            return
        if index not in self.leaders or gflops > _MARGIN * self.leaders[index].gflops:
            architecture = self._handle.hardware.architecture
            self.leaders[index] = Leader(architecture, index, candidate, gflops)
            yield self.leaders[index]

    def _verified_seconds(self, problem: GemmProblem, candidate: Solution, samples: int) -> float:
        device = self._handle.device
        plan = self._handle.plan(problem, candidate)
        trial = Trial(device, problem, Data.INTEGERS, in_place=problem.beta == 0)
        seconds = min(device.time(lambda: plan.run(*trial.operands)) for _ in range(samples))
        if fault := trial.outcome(plan.truncates).fault:
            raise WrongResultError(f"{problem}: {fault.message}")
        return max(seconds, 1e-9)


def _awkward(problem: GemmProblem, candidate: Solution) -> GemmProblem:
    """A library also gives a solution to sizes near its own, so its edges must be right too."""
    rows, columns = candidate.macro_tile
    k = (2 * candidate.depth_u + 1) * problem.types.packing
    dense = GemmProblem(problem.types, rows + 3, columns + 1, k, problem.op_a, problem.op_b)
    return replace(dense, alpha=2, beta=-1)
