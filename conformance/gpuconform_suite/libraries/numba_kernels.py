"""The kernels that Numba compiles. Import this only where its CUDA target is known to work."""

from typing import Any

from numba import cuda, int32

TILE = 8


def _scale_and_add(out: Any, x: Any, y: Any, factor: Any) -> None:
    for index in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[index] = factor * x[index] + y[index]


def _count(bins: Any, values: Any) -> None:
    for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, values[index], 1)


def _transpose(out: Any, matrix: Any) -> None:
    tile = cuda.shared.array((TILE, TILE), int32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    tile[y, x] = matrix[top + y, left + x]
    cuda.syncthreads()
    out[left + y, top + x] = tile[x, y]


scale_and_add, count, transpose = map(cuda.jit, (_scale_and_add, _count, _transpose))
