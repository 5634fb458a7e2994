"""What all styles of kernel have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from gpuconform.backends import Argument
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm import types
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.operands import Operands
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.solution import Solution
from gpuconform.loader import Source

Conditions = Iterator[tuple[bool, str]]
"""Pairs of whether a condition is met, and what it asks for."""


class Grid(NamedTuple):
    launch: Launch
    tile: tuple[int, int]
    """The outputs of one task."""


class Style(ABC):
    folder: ClassVar[str] = "gemm"
    files: ClassVar[tuple[str, ...]]
    tunable: ClassVar[tuple[str, ...]]
    """The parameters that tuning varies."""
    truncates: ClassVar[bool] = False
    """Whether sums are cut off instead of rounded."""
    draws_tasks: ClassVar[bool] = False
    """Whether the kernel takes a counter from which its groups draw their tasks."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.types = solution.types

    def defect(self) -> str | None:
        """Name a rule that the parameters break, whatever the device."""
        return _first_unmet(self._rules())

    def obstacle(self, hardware: Hardware) -> str | None:
        """Name something that the kernel needs and the device lacks."""
        return _first_unmet(self._needs(hardware))

    def takes(self, problem: GemmProblem) -> bool:
        """Tell whether selection may offer this kernel for a problem of its types."""
        return True

    def source(self, problem: GemmProblem) -> Source:
        names = ("gemm/elements.h", "gemm/problem.h", *(f"{self.folder}/{x}" for x in self.files))
        return Source.from_fixture(*names, **self.defines(problem))

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        solution = self.solution
        storage = types.HALF if self.types == types.HALF_FLOAT else self.types
        return {
            f"TYPES_{storage.name.upper()}": 1,
            "GROUP_0": solution.work_group[0],
            "GROUP_1": solution.work_group[1],
            "LOCAL_SPLIT": solution.work_group[2],
            "TILE_0": solution.thread_tile[0],
            "TILE_1": solution.thread_tile[1],
            "DEPTH": solution.depth_u,
            "WIDTH": solution.vector_width,
            "SPLIT": solution.global_split_u,
        }

    def grid(self, problem: GemmProblem, hardware: Hardware) -> Grid:
        rows, columns = self.solution.macro_tile
        across = divide_ceil(problem.n, columns) * self.solution.global_split_u
        blocks = Dim3(divide_ceil(problem.m, rows), across, problem.batch)
        return Grid(Launch(blocks, Dim3(self.solution.threads)), (rows, columns))

    def tasks(self, problem: GemmProblem) -> int:
        """Count the tiles, and each share of a tile's sum apart."""
        solution, (rows, columns) = self.solution, self.solution.macro_tile
        across = divide_ceil(problem.n, columns)
        return divide_ceil(problem.m, rows) * across * problem.batch * solution.shares

    def own_arguments(self, problem: GemmProblem, operands: Operands) -> tuple[Argument, ...]:
        """Return what the main kernel takes after the arguments that all styles share."""
        return ()

    @property
    @abstractmethod
    def local_memory(self) -> int:
        """The bytes of local memory that the kernel declares."""

    def _rules(self) -> Conditions:
        yield self.solution.vector_width in (1, 2, 4, 8, 16), "a VectorWidth of 1, 2, 4, 8 or 16"
        addable = self.types.output is self.types.scalar
        yield self.solution.global_split_u == 1 or addable, "no GlobalSplitU with 16-bit output"
        for field, name in (("cluster_split_u", "ClusterSplitU"), ("stages", "Stages")):
            yield field in self.tunable or getattr(self.solution, field) == 1, f"no {name}"

    def _needs(self, hardware: Hardware) -> Conditions:
        yield self.solution.threads <= hardware.group_limit, f"groups of {self.solution.threads}"
        yield self.local_memory <= hardware.local_memory, f"{self.local_memory} B of local memory"
        if self.types.is_double:
            yield "fp64" in hardware.capabilities, "fp64"
        if self.types.is_double and self.solution.global_split_u > 1:
            atomics = "cl_khr_int64_base_atomics"
            yield hardware.backend == "cuda" or atomics in hardware.capabilities, atomics


def _first_unmet(conditions: Conditions) -> str | None:
    return next((wanted for met, wanted in conditions if not met), None)
