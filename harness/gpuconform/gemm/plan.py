"""A problem made ready to run, again and again."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuconform.backends import Buffer
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.invocations import SCALE_KERNEL, Invocation, invocations
from gpuconform.gemm.operands import Pointer, locate
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.program import SolutionProgram
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.styles import Grid, style_of


class Selection(NamedTuple):
    solution: Solution
    library: str
    steps: tuple[str, ...] = ()
    """Why this solution was chosen, and not an earlier one."""


class Plan:
    """Holds the selection, the built program and its workspace. Running it only enqueues.

    Threads may share it.
    """

    def __init__(
        self,
        problem: GemmProblem,
        selection: Selection,
        program: SolutionProgram,
        hardware: Hardware,
    ) -> None:
        self.problem = problem
        self.selection = selection
        self.solution = selection.solution
        self.program = program
        self.truncates = style_of(self.solution).truncates
        self._hardware = hardware
        self._workspace: list[Buffer] = []
        if style_of(self.solution).draws_tasks:
            self._workspace.append(program.device.upload(np.zeros(1, np.uint32)))

    def run(self, a: Pointer, b: Pointer, c: Pointer, d: Pointer = None) -> None:
        """Enqueue the GEMM. Without ``d`` it overwrites ``c``."""
        for call in self._invocations(a, b, c, d):
            self.program.shared_kernel(call.kernel).launch(call.launch, *call.arguments)

    def bind(self, a: Pointer, b: Pointer, c: Pointer, d: Pointer = None) -> Callable[[], None]:
        """Return a function that enqueues the GEMM on these operands, with no argument to set."""
        ready = []
        for call in self._invocations(a, b, c, d):
            kernel = self.program.new_kernel(call.kernel)
            kernel.set_arguments(*call.arguments)
            ready.append((kernel, call.launch))

        def enqueue() -> None:
            for kernel, launch in ready:
                kernel.enqueue(launch)

        return enqueue

    @cached_property
    def _grid(self) -> Grid:
        return style_of(self.solution).grid(self.problem, self._hardware)

    def _invocations(self, a: Pointer, b: Pointer, c: Pointer, d: Pointer) -> Iterator[Invocation]:
        if not self.problem.is_empty:
            operands = locate(self.problem, a, b, c, c if d is None else d)
            limit = self.program.shared_kernel(SCALE_KERNEL).group_size_limit
            yield from invocations(
                self.problem, self.solution, self._grid, operands, limit, *self._workspace
            )
