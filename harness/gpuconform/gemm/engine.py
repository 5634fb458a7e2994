"""The handle: selects a solution for a problem, and builds its program once."""

from collections.abc import Sequence
from pathlib import Path

from gpuconform.backends import KernelDevice
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.invocations import MAIN_KERNEL
from gpuconform.gemm.library import Library, libraries_for
from gpuconform.gemm.plan import Plan, Selection
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.program import SolutionProgram
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.status import GemmError, Status, invalid_value
from gpuconform.gemm.styles import style_of
from gpuconform.gemm.validation import validate_scalars, validate_shape
from gpuconform.inputs import require_type
from gpuconform.loader import Source


class NoSolutionError(GemmError):
    """No solution suits the problem on this device."""

    def __init__(self, problem: GemmProblem, steps: Sequence[str]) -> None:
        cause = f"no solution suits {problem.label}: {'; '.join(steps)}"
        super().__init__(Status.NOT_IMPLEMENTED, cause)


class Gemm:
    """GEMM on one device. Libraries are tried in order; by default, the device's own."""

    def __init__(self, device: KernelDevice, libraries: Sequence[Library] | None = None) -> None:
        require_type("device", device, KernelDevice, invalid_value)
        require_type("libraries", libraries, Sequence | None, invalid_value)
        for library in libraries or ():
            require_type("each library", library, Library, invalid_value)
        self.device = device
        self.hardware = Hardware.of(device)
        self.libraries = libraries_for(self.hardware) if libraries is None else libraries
        self._programs: dict[tuple[Source, Path | None], SolutionProgram] = {}

    def plan(self, problem: GemmProblem, solution: Solution | None = None) -> Plan:
        """Validate a problem and build the kernel of its solution: selected, unless given."""
        validate_shape(problem)
        validate_scalars(problem)
        if solution is None:
            return self._select(problem)
        require_type("solution", solution, Solution, invalid_value)
        style = style_of(solution)
        lacking = style.defect() or style.obstacle(self.hardware)
        if lacking or solution.types != problem.types:
            raise NoSolutionError(problem, [f"{solution.name} needs {lacking or 'other types'}"])
        program = self._program(style.source(problem), None)
        if excess := _group_excess(program, solution):
            raise NoSolutionError(problem, [excess])
        return Plan(problem, Selection(solution, "given"), program, self.hardware)

    def _select(self, problem: GemmProblem) -> Plan:
        steps: list[str] = []
        for library in self.libraries:
            steps.append(f"{library.name} library, for architecture {self.hardware.architecture}")
            for solution in library.candidates(self.hardware, problem, steps):
                source = style_of(solution).source(problem)
                program = self._program(source, library.code_object(solution, source))
                if excess := _group_excess(program, solution):
                    steps.append(excess)
                    continue
                steps.append(f"chose {solution.name}, from {program.origin}")
                selection = Selection(solution, library.name, tuple(steps))
                return Plan(problem, selection, program, self.hardware)
        raise NoSolutionError(problem, steps)

    def _program(self, source: Source, code_object: Path | None) -> SolutionProgram:
        if (source, code_object) not in self._programs:
            self._programs[source, code_object] = SolutionProgram(self.device, source, code_object)
        return self._programs[source, code_object]


def _group_excess(program: SolutionProgram, solution: Solution) -> str | None:
    """Only the built kernel tells whether its registers leave room for a whole group."""
    limit = program.shared_kernel(MAIN_KERNEL).group_size_limit
    if limit < solution.threads:
        return f"{solution.name} needs groups of {solution.threads}, but was built for {limit}"
    return None
