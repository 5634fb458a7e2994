"""Kernels for CPUs: one work-item to a group, working in native vectors."""

from abc import abstractmethod
from itertools import product

from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.styles.base import Conditions, Grid, Style

_GROUPS_PER_CORE = 4  # Enough that every thread of the driver gets one, however it deals them.
_PACKING_COST = 16  # Packing an element takes about as long as this many multiply-adds.


class _CpuStyle(Style):
    draws_tasks = True

    @property
    @abstractmethod
    def _granule(self) -> tuple[int, int]:
        """The steps in which a task's rows and columns can shrink."""

    def grid(self, problem: GemmProblem, hardware: Hardware) -> Grid:
        """Shrink the macro tile to the one with which the busiest core finishes first."""

        def tasks(tile: tuple[int, int]) -> int:
            tiles = divide_ceil(problem.m, tile[0]) * divide_ceil(problem.n, tile[1])
            return tiles * problem.batch * self.solution.global_split_u

        def time(tile: tuple[int, int]) -> int:
            rounds = divide_ceil(tasks(tile), hardware.cores)
            return rounds * (tile[0] * tile[1] + _PACKING_COST * sum(tile))

        axes = zip((problem.m, problem.n), self.solution.macro_tile, self._granule, strict=True)
        heights, widths = (_even_parts(*axis, hardware.cores) for axis in axes)
        tile = min(product(heights, widths), key=time)
        groups = 1 if tasks(tile) == 1 else _GROUPS_PER_CORE * hardware.cores
        return Grid(Launch(Dim3(groups), Dim3(1)), tile)

    def _rules(self) -> Conditions:
        yield from super()._rules()
        yield self.solution.threads == 1, "a WorkGroup of (1, 1, 1)"
        yield self.solution.vector_width > 1, "a VectorWidth above 1"

    def _needs(self, hardware: Hardware) -> Conditions:
        yield hardware.is_cpu, "a CPU"
        yield from super()._needs(hardware)


class RegisterTile(_CpuStyle):
    files = ("cpu.h", "register_tile.cl")
    tunable = ("depth_u", "thread_tile", "register_tile", "vector_width", "global_split_u")

    @property
    def local_memory(self) -> int:
        rows, columns = self.solution.macro_tile
        strip = max(self.solution.register_tile[1], self.solution.vector_width // self.types.parts)
        panels = (rows + strip) * (self.solution.depth_u + 1)
        return self.types.scalar.size * (panels + rows * columns * self.types.parts)

    @property
    def _granule(self) -> tuple[int, int]:
        return self.solution.register_tile

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        rows, columns = self.solution.register_tile
        return super().defines(problem) | {"REGISTER_0": rows, "REGISTER_1": columns}

    def _rules(self) -> Conditions:
        yield from super()._rules()
        solution, width = self.solution, self.solution.vector_width
        macro, register = solution.macro_tile, solution.register_tile
        down, across = (size * self.types.parts for size in register)
        divides = macro[0] % register[0] == 0 and macro[1] % register[1] == 0
        yield divides, "a RegisterTile that divides ThreadTile"
        yield macro[1] * self.types.parts % width == 0, "a ThreadTile of whole vectors"
        yield down % width == 0, "RegisterTile columns of whole vectors"
        yield (
            max(across, width) % min(across, width) == 0,
            "RegisterTile rows that align with vectors",
        )
        yield down * across <= 32 * width, "a RegisterTile of at most 32 vectors"


class ColumnStream(_CpuStyle):
    files = ("cpu.h", "column_stream.cl")
    tunable = ("depth_u", "thread_tile", "vector_width", "global_split_u")

    @property
    def local_memory(self) -> int:
        return self.solution.macro_tile[0] * self.types.scalar.size

    @property
    def _granule(self) -> tuple[int, int]:
        return self.solution.vector_width, 1

    def _rules(self) -> Conditions:
        yield from super()._rules()
        rows, columns = self.solution.thread_tile
        yield not self.types.is_complex, "real types"
        yield rows % self.solution.vector_width == 0 and columns == 1, "one column of whole vectors"
        yield self.solution.depth_u <= 16, "a DepthU of at most 16"


def _even_parts(size: int, most: int, granule: int, cores: int) -> list[int]:
    """Return the lengths, longest first, that cut ``size`` into few parts of at most ``most``."""
    fewest = divide_ceil(size, most)
    counts = range(fewest, fewest + cores + 1)
    return sorted({divide_ceil(size, count * granule) * granule for count in counts}, reverse=True)
