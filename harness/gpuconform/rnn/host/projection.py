"""`target = addend + source @ weights`, on weights that are packed once.

BLAS packs its operands on every call. A sequence multiplies a few rows by the same weights at
every step, so there the packing would cost more than the arithmetic.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuconform.rnn.attributes import FloatType
from gpuconform.rnn.engine import CACHE_LINE
from gpuconform.rnn.host.native import compiled
from gpuconform.rnn.host.vectors import (
    INDEX,
    Emitter,
    MatrixArgument,
    Vector,
    lane_count,
    matrix_type,
    vector_bytes,
)

# Source rows per pass over the weights: a multiple of the tallest tile that stays in L2.
ROW_BLOCK = 96
# Two multiply-add units with a latency of four cycles.
SUMS_IN_FLIGHT = 8


def panel_vectors() -> int:
    """Six rows of this many vectors fill three quarters of the registers."""
    return 4 if vector_bytes() == 64 else 2


def panel_width(dtype: FloatType) -> int:
    return panel_vectors() * lane_count(dtype)


class Tile:
    """Emits the product of a few source rows and a few panels, with the sums in registers."""

    def __init__(self, emitter: Emitter, rows: list[Any], panels: list[Any]) -> None:
        self._emitter = emitter
        self._builder = emitter.builder
        self._rows = rows
        self._panels = panels
        zero, vectors = emitter.constant(0).value, len(panels) * panel_vectors()
        self._sums = [
            [cgutils.alloca_once_value(self._builder, zero) for _ in range(vectors)] for _ in rows
        ]

    def request(self, addend: MatrixArgument) -> None:
        for row, column in product(self._rows, self._targets()[:: CACHE_LINE // vector_bytes()]):
            self._emitter.prefetch(addend.address(row, column))

    def accumulate(
        self, source: MatrixArgument, packed: MatrixArgument, ahead: Any, pace: Any
    ) -> None:
        """Meanwhile fetch `pace` weights a step, from `ahead` beyond the panel's start."""
        emitter, builder = self._emitter, self._builder
        size = builder.mul(source.columns, INDEX(panel_width(emitter.dtype)))
        starts = [builder.mul(panel, size) for panel in self._panels]
        wanted = builder.add(starts[0], ahead)
        with cgutils.for_range(builder, source.columns) as loop:
            places = (builder.add(*each) for each in product(starts, self._columns(loop.index)))
            weights = [emitter.load(packed.address(INDEX(0), place)) for place in places]
            if len(self._rows) > 2:
                later = builder.add(wanted, builder.mul(loop.index, pace))
                emitter.prefetch(packed.address(INDEX(0), later), level=2)
            for row, sums in zip(self._rows, self._sums, strict=True):
                x = Vector(emitter, emitter.splat(builder.load(source.address(row, loop.index))))
                for weight, total in zip(weights, sums, strict=True):
                    builder.store(x.multiply_add(weight, self._value(total)).value, total)

    def add_to(self, addend: MatrixArgument, target: MatrixArgument) -> None:
        """Only a row's last panel needs masks, with which some processors store very slowly."""
        builder = self._builder
        end = builder.add(self._targets()[-1], INDEX(self._emitter.lanes))
        with builder.if_else(builder.icmp_signed("<=", end, target.columns)) as (whole, partial):
            with whole:
                self._add_to(addend, target, masked=False)
            with partial:
                self._add_to(addend, target, masked=True)

    def _add_to(self, addend: MatrixArgument, target: MatrixArgument, *, masked: bool) -> None:
        emitter = self._emitter
        for index, column in enumerate(self._targets()):
            mask = (
                emitter.first_lanes(self._builder.sub(target.columns, column)) if masked else None
            )
            # A row may occur twice, so all are read before any is written.
            addends = [emitter.load(addend.address(row, column), mask) for row in self._rows]
            for row, old, sums in zip(self._rows, addends, self._sums, strict=True):
                emitter.store(old + self._value(sums[index]), target.address(row, column), mask)

    def _targets(self) -> list[Any]:
        return [column for panel in self._panels for column in self._columns(panel)]

    def _columns(self, group: Any) -> list[Any]:
        """Where each vector of the `group`th run of one panel's width starts."""
        width = panel_width(self._emitter.dtype)
        start = self._builder.mul(group, INDEX(width))
        return [self._builder.add(start, INDEX(at)) for at in range(0, width, self._emitter.lanes)]

    def _value(self, variable: Any) -> Vector:
        return Vector(self._emitter, self._builder.load(variable))


def parameters(dtype: FloatType) -> tuple[Any, ...]:
    """Numba's types for source, packed (one row of panels), addend, target and direction."""
    source = matrix_type(dtype, readonly=True)
    return source, source, source, matrix_type(dtype), types.intp


def _tile(dtype: FloatType, height: int, panels: int = 1) -> Any:
    """A tall tile that lacks its last row does the one above twice, which saves a second pass."""

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        arrays, row, panel, ahead, pace = values
        typed = zip(signature.args[0], cgutils.unpack_tuple(builder, arrays), strict=True)
        source, packed, addend, target = (MatrixArgument(context, builder, *a) for a in typed)
        addend.repeat_lone_row()
        rows = [builder.add(row, INDEX(offset)) for offset in range(height)]
        if height > 2:
            exists = builder.icmp_signed("<", rows[-1], source.rows)
            rows[-1] = builder.select(exists, rows[-1], rows[-2])
        neighbours = [builder.add(panel, INDEX(offset)) for offset in range(panels)]
        tile = Tile(Emitter(builder, dtype), rows, neighbours)
        tile.request(addend)
        tile.accumulate(source, packed, ahead, pace)
        tile.add_to(addend, target)

    def multiply_tile(_: Any, matrices: Any, row: Any, panel: Any, ahead: Any, pace: Any) -> Any:
        return types.void(matrices, *[types.intp] * 4), emit

    return intrinsic(multiply_tile)


@cache
def compile_product(dtype: FloatType) -> Any:
    """A Numba function of `parameters`. With a direction of -1 it begins at the last panel.

    The tiles of a panel share the work of fetching the next one. A lone row takes several panels
    at once, since one has too few sums to keep the core busy.
    """
    six_rows, four_rows, two_rows, one_row = (_tile(dtype, height) for height in (6, 4, 2, 1))
    abreast, width = SUMS_IN_FLIGHT // panel_vectors(), panel_width(dtype)
    lone_row, line = _tile(dtype, 1, abreast), CACHE_LINE // dtype.itemsize

    def multiply(source: Any, packed: Any, addend: Any, target: Any, direction: int) -> None:
        matrices = source, packed, addend, target
        (rows, depth), panels = source.shape, (target.shape[1] + width - 1) // width
        for block in range(0, rows, ROW_BLOCK):
            end = min(block + ROW_BLOCK, rows)
            sixes, tiles, turn = (end - block + 1) // 6, (end - block + 3) // 6, 0
            rest = block + 6 * sixes
            pace = min(line, (width + tiles - 1) // tiles) if tiles > 1 else 0
            while turn < panels:
                step = abreast if rows == 1 and turn + abreast <= panels else 1
                panel = turn if direction > 0 else panels - step - turn
                turn += step
                ahead = direction * depth * width
                if turn == panels and end < rows:
                    ahead *= 1 - panels
                for row in range(block, rest, 6):
                    six_rows(matrices, row, panel, ahead, pace)
                    ahead += depth * pace
                if end - rest > 2:
                    four_rows(matrices, rest, panel, ahead, pace)
                elif end - rest == 2:
                    two_rows(matrices, rest, panel, ahead, pace)
                elif step > 1:
                    lone_row(matrices, rest, panel, ahead, pace)
                elif end - rest == 1:
                    one_row(matrices, rest, panel, ahead, pace)

    return compiled(multiply, [dtype], *parameters(dtype))
