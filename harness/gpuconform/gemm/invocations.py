"""From a problem and a solution to kernel launches with their arguments."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpuconform.backends import Argument, Buffer
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.gemm.operands import Operands
from gpuconform.gemm.problem import GemmProblem, Op, Tensor
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.styles import Grid, style_of
from gpuconform.gemm.types import Types

MAIN_KERNEL = "gemm"
SCALE_KERNEL = "gemm_scale"
_SCALE_SIDE = 8
_GRID_LIMIT = 65535  # CUDA's, along y and z.

# The structs of kernels/gemm/problem.h.
_INPUT = struct.Struct("=3q4i")
_OUTPUT = struct.Struct("=3q")
_SIZES = struct.Struct("=8i")


class Invocation(NamedTuple):
    kernel: str
    launch: Launch
    arguments: tuple[Argument, ...]


def invocations(
    problem: GemmProblem,
    solution: Solution,
    grid: Grid,
    operands: Operands,
    group_limit: int,
    *workspace: Buffer,
) -> Iterator[Invocation]:
    """Yield the launches that compute a problem that is not empty, in order."""
    layouts = _layouts(problem, solution, operands)
    sizes = (problem.m, problem.n, problem.k // problem.types.packing, problem.batch)
    buffers = [operand.buffer for operand in operands]
    scalars = [_scalar(value, problem.types) for value in (problem.alpha, problem.beta)]

    def launches(kernel: str, whole: Launch, *more: Argument) -> Iterator[Invocation]:
        for start, launch in _pieces(whole):
            described = layouts + _SIZES.pack(*sizes, *start, *grid.tile)
            yield Invocation(kernel, launch, (*buffers, described, *scalars, *more))

    if not problem.reads_inputs or solution.global_split_u > 1:
        yield from launches(SCALE_KERNEL, _scale_launch(problem, group_limit))
    if problem.reads_inputs:
        own = style_of(solution).own_arguments(problem, operands)
        yield from launches(MAIN_KERNEL, grid.launch, *own, *workspace)


def _scale_launch(problem: GemmProblem, group_limit: int) -> Launch:
    side = min(_SCALE_SIDE, math.isqrt(group_limit))
    blocks = Dim3(divide_ceil(problem.m, side), divide_ceil(problem.n, side), problem.batch)
    return Launch(blocks, Dim3(side, side))


def _layouts(problem: GemmProblem, solution: Solution, operands: Operands) -> bytes:
    def source(tensor: Tensor, offset: int, op: Op, depth_major: bool) -> bytes:
        packing = problem.types.packing
        ld = tensor.ld // packing if depth_major else tensor.ld
        place = (offset // packing, ld, tensor.stride // packing if tensor.batch > 1 else 0)
        aligned = all(value % solution.vector_width == 0 for value in place)
        return _INPUT.pack(*place, depth_major, aligned, problem.conjugates(op), 0)

    return (
        source(problem.a, operands.a.offset, problem.op_a, problem.a_is_depth_major)
        + source(problem.b, operands.b.offset, problem.op_b, problem.b_is_depth_major)
        + _OUTPUT.pack(operands.c.offset, problem.c.ld, problem.c.stride)
        + _OUTPUT.pack(operands.d.offset, problem.d.ld, problem.d.stride)
    )


def _scalar(value: complex, types: Types) -> bytes:
    return types.rounded(value).astype(types.scalar.dtype).tobytes()


def _pieces(whole: Launch) -> Iterator[tuple[tuple[int, int], Launch]]:
    """Cut a grid into launches that CUDA accepts, each with its first y and z."""
    down, across, deep = whole.blocks
    for y in range(0, across, _GRID_LIMIT):
        for z in range(0, deep, _GRID_LIMIT):
            blocks = Dim3(down, min(across - y, _GRID_LIMIT), min(deep - z, _GRID_LIMIT))
            yield (y, z), Launch(blocks, whole.threads)
