"""Kernels for GPUs: tiles in local memory, and tensor cores."""

import math

from gpuconform.gemm import types
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.styles.base import Conditions, Style

_WIDEST_LOAD = 16
_LARGE_TILE = 128 * 128  # From here on, speed is worth a compilation for each pair of layouts.


class LocalTile(Style):
    """Portable: the same text runs on every OpenCL and CUDA device."""

    files = ("local_tile.cl",)
    tunable = ("depth_u", "thread_tile", "work_group", "vector_width", "global_split_u")

    @property
    def local_memory(self) -> int:
        solution, size = self.solution, self.types.scalar.size
        staged = 2 * solution.depth_u * (sum(solution.macro_tile) + 2 * solution.vector_width)
        sums = solution.threads * solution.thread_tile[0] * solution.thread_tile[1]
        return size * (staged + (sums if solution.work_group[2] > 1 else 0))

    def takes(self, problem: GemmProblem) -> bool:
        return min(problem.m, problem.n) >= self.solution.vector_width

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        defines = super().defines(problem)
        if self.types == types.HALF:
            defines["HALF_SUMS"] = 1
        if math.prod(self.solution.macro_tile) >= _LARGE_TILE:
            defines |= layout_defines(problem)
        return defines

    def _rules(self) -> Conditions:
        yield from super()._rules()
        solution, width = self.solution, self.solution.vector_width
        divisible = all(size % width == 0 for size in (*solution.thread_tile, solution.depth_u))
        yield divisible, "a VectorWidth that divides ThreadTile and DepthU"
        yield width * self.types.scalar.size <= _WIDEST_LOAD, "vectors of at most 16 bytes"
        yield solution.depth_u % solution.work_group[2] == 0, "a LocalSplitU that divides DepthU"
        yield max(solution.thread_tile) <= 16, "a ThreadTile of at most 16 by 16"


class TensorCore(Style):
    """``mma.sync`` on CUDA. It is compiled for each pair of layouts."""

    files = ("tensor_instructions.h", "tensor_core.cu")
    tunable = ("thread_tile", "work_group", "global_split_u")
    truncates = True
    TYPES = (types.HALF, types.HALF_FLOAT, types.BFLOAT16, types.INT8)
    DEPTH_BYTES = 64
    _STAGES = 3

    @property
    def local_memory(self) -> int:
        return self._STAGES * self.DEPTH_BYTES * sum(self.solution.macro_tile)

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        return super().defines(problem) | layout_defines(problem)

    def _rules(self) -> Conditions:
        yield from super()._rules()
        solution, size = self.solution, self.types.input.size
        yield self.types in self.TYPES, "half, bfloat16 or unpacked int8"
        yield solution.vector_width * size == _WIDEST_LOAD, "vectors of 16 bytes"
        yield solution.depth_u * size == self.DEPTH_BYTES, "a DepthU of 64 bytes"
        down, across, slices = solution.work_group
        whole_warps = down in (8, 16, 32) and across in (4, 8, 16) and slices == 1
        yield whole_warps, "a WorkGroup of (8, 16 or 32; 4, 8 or 16; 1)"
        rows, columns = solution.thread_tile
        yield rows in (2, 4, 8) and columns in (4, 8, 16), "a ThreadTile of (2, 4 or 8; 4, 8 or 16)"
        yield set(solution.macro_tile) <= {64, 128}, "a macro tile of 64 or 128 each way"
        yield solution.threads <= 256, "at most 256 threads"

    def _needs(self, hardware: Hardware) -> Conditions:
        major, minor = (8, 0) if self.types == types.BFLOAT16 else (7, 5)
        yield hardware.compute_capability >= (major, minor), f"CUDA capability {major}.{minor}"
        yield from super()._needs(hardware)


def layout_defines(problem: GemmProblem) -> dict[str, int]:
    return {
        "A_DEPTH_MAJOR": int(problem.a_is_depth_major),
        "B_DEPTH_MAJOR": int(problem.b_is_depth_major),
    }
