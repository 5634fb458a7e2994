"""Kernels for recent NVIDIA GPUs, whose tiles arrive asynchronously in a ring of stages."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from gpuconform.backends import Argument
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm import types
from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.operands import Operands
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.styles.base import Conditions, Grid, Style
from gpuconform.gemm.styles.gpu import layout_defines
from gpuconform.kernel import LocalMemory
from gpuconform.loader import Source

WARP = 32


class Pipelined(Style):
    """Compiled for each pair of layouts. The ring lies in dynamic shared memory."""

    folder = "pipelined"

    @property
    def local_memory(self) -> int:
        return 0

    @property
    @abstractmethod
    def ring_bytes(self) -> int: ...

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        return super().defines(problem) | layout_defines(problem) | {"STAGES": self.solution.stages}

    def own_arguments(self, problem: GemmProblem, operands: Operands) -> tuple[Argument, ...]:
        return (LocalMemory(self.ring_bytes),)

    def _rules(self) -> Conditions:
        yield from super()._rules()
        yield self.solution.global_split_u == 1, "no GlobalSplitU"
        yield self.solution.vector_width * self.types.input.size == 16, "vectors of 16 bytes"
        yield 2 <= self.solution.stages <= 8, "2 to 8 Stages"

    def _needs(self, hardware: Hardware) -> Conditions:
        yield from super()._needs(hardware)
        yield self.ring_bytes <= hardware.opt_in_memory, f"{self.ring_bytes} B of shared memory"


class BlockProduct(NamedTuple):
    """The floats that kernels/pipelined/product.h keeps in shared memory."""

    work_group: tuple[int, int, int]
    macro_tile: tuple[int, int]
    depth: int

    def tile_floats(self, side: int, depth_major: bool) -> int:
        macro = self.macro_tile[side]
        return macro * _pitch(self.depth) if depth_major else self.depth * _pitch(macro)

    @property
    def sum_floats(self) -> int:
        (down, across, slices), (rows, columns) = self.work_group, self.macro_tile
        in_a_warp = 1 if WARP % (down * across) else WARP // (down * across)
        return slices // in_a_warp * columns * _pitch(rows)


def _pitch(length: int) -> int:
    return 4 * divide_ceil(length, 4) + 4


class AsyncTile(Pipelined):
    """Float without tensor cores. Slices of a block, and blocks of a cluster, share a sum."""

    files = ("product.h", "async_tile.cu")
    tunable = ("cluster_split_u", "depth_u", "thread_tile", "work_group", "stages")

    @property
    def ring_bytes(self) -> int:
        solution = self.solution
        product = BlockProduct(solution.work_group, solution.macro_tile, solution.depth_u)
        stage = sum(max(product.tile_floats(side, by) for by in (False, True)) for side in (0, 1))
        return 4 * max(solution.stages * stage, product.sum_floats)

    def defines(self, problem: GemmProblem) -> dict[str, int]:
        return super().defines(problem) | {"CLUSTER": self.solution.cluster_split_u}

    def grid(self, problem: GemmProblem, hardware: Hardware) -> Grid:
        ((down, *others), threads), tile = super().grid(problem, hardware)
        return Grid(Launch(Dim3(down * self.solution.cluster_split_u, *others), threads), tile)

    def _rules(self) -> Conditions:
        yield from super()._rules()
        solution = self.solution
        yield self.types == types.FLOAT, "float"
        yield solution.threads % WARP == 0, "a WorkGroup of whole warps"
        yield solution.depth_u % (4 * solution.work_group[2]) == 0, "4 or more steps for each slice"
        yield max(solution.thread_tile) <= 16, "a ThreadTile of at most 16 by 16"
        yield solution.cluster_split_u <= 8, "a ClusterSplitU of at most 8"

    def _needs(self, hardware: Hardware) -> Conditions:
        major = 9 if self.solution.cluster_split_u > 1 else 8
        yield hardware.compute_capability >= (major, 0), f"CUDA capability {major}.0"
        yield from super()._needs(hardware)


class WarpGroup(Pipelined):
    """``wgmma`` on tiles that the copy engine brings. A warpgroup is 4 by 32 threads."""

    files = ("warp_group.cu",)
    tunable = ("thread_tile", "work_group", "stages")
    truncates = True
    _BOX = 64
    _PRODUCERS = 128
    _ALIGNMENT = 1024

    @property
    def ring_bytes(self) -> int:
        tiles, barriers = 2 * self._BOX * sum(self.solution.macro_tile), 16
        return self._ALIGNMENT + self.solution.stages * (tiles + barriers)

    def source(self, problem: GemmProblem) -> Source:
        rows = self.solution.macro_tile[0]
        count, kind = rows // 2, "bf16" if self.types == types.BFLOAT16 else "f16"
        *sums, first, second, flip_first, flip_second = (f"%{at}" for at in range(count + 4))
        instruction = (
            f"wgmma.mma_async.sync.aligned.m64n{rows}k16.f32.{kind}.{kind} {{{', '.join(sums)}}}, "
            f"{first}, {second}, 1, 1, 1, {flip_first}, {flip_second};"
        )
        operands = ", ".join(f'"+f"(sums[{at}])' for at in range(count))
        text = f'#define WGMMA "{instruction}"\n#define SUMS {operands}\n'
        return Source(text + super().source(problem).text, ("--gpu-architecture=compute_90a",))

    def grid(self, problem: GemmProblem, hardware: Hardware) -> Grid:
        solution = self.solution
        blocks = min(self.tasks(problem), hardware.cores)
        threads = Dim3(solution.threads + self._PRODUCERS)
        return Grid(Launch(Dim3(blocks), threads), solution.macro_tile)

    def own_arguments(self, problem: GemmProblem, operands: Operands) -> tuple[Argument, ...]:
        from gpuconform.backends.cuda.tensor_map import BLANK, swizzled_map

        maps = []
        for tensor, operand in ((problem.a, operands.a), (problem.b, operands.b)):
            batch = tensor.batch if tensor.stride else 1
            sizes = tensor.rows, tensor.columns, batch
            strides = tensor.ld, tensor.stride if batch > 1 else tensor.ld * tensor.columns
            maps.append(swizzled_map(*operand, sizes, strides, (self._BOX, self._BOX, 1)))
        ring = super().own_arguments(problem, operands)
        return *(each or BLANK for each in maps), np.int32(all(maps)), *ring

    def _rules(self) -> Conditions:
        yield from super()._rules()
        solution = self.solution
        yield self.types in (types.HALF, types.HALF_FLOAT, types.BFLOAT16), "half or bfloat16"
        yield solution.depth_u == self._BOX, f"a DepthU of {self._BOX}"
        yield solution.work_group in ((4, 32, 1), (4, 64, 1)), "a WorkGroup of (4; 32 or 64; 1)"
        rows, columns = solution.thread_tile
        yield rows in (16, 32, 48, 64) and columns == 2, "a ThreadTile of (16, 32, 48 or 64; 2)"

    def _needs(self, hardware: Hardware) -> Conditions:
        yield hardware.compute_capability == (9, 0), "CUDA capability 9.0 exactly"
        yield from super()._needs(hardware)
