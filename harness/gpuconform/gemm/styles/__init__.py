"""The kernel generator: each style turns a solution's parameters into source and a grid."""

from gpuconform.gemm.solution import Solution, StyleName
from gpuconform.gemm.styles.base import Grid, Style
from gpuconform.gemm.styles.cpu import ColumnStream, RegisterTile
from gpuconform.gemm.styles.gpu import LocalTile, TensorCore
from gpuconform.gemm.styles.pipelined import AsyncTile, WarpGroup

__all__ = ["Grid", "Style", "style_of"]

_STYLES: dict[StyleName, type[Style]] = {
    "LocalTile": LocalTile,
    "TensorCore": TensorCore,
    "AsyncTile": AsyncTile,
    "WarpGroup": WarpGroup,
    "RegisterTile": RegisterTile,
    "ColumnStream": ColumnStream,
}


def style_of(solution: Solution) -> Style:
    return _STYLES[solution.style](solution)
