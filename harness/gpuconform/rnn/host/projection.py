"""`target += source @ weights` on weights that are packed once.

BLAS packs its operands on every call. A sequence multiplies a few rows by the same weights at
every step, so there the packing would cost more than the arithmetic.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuconform.rnn.attributes import Array, FloatType
from gpuconform.rnn.engine import CACHE_LINE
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
PREFETCH_BYTES = 2048


def panel_vectors() -> int:
    """Six rows of this many vectors fill three quarters of the registers."""
    return 4 if vector_bytes() == 64 else 2


def panel_width(dtype: FloatType) -> int:
    return panel_vectors() * lane_count(dtype)


def pack(weights: Array, packed: Array) -> None:
    """Lay each panel of columns out as one row, in the order that a tile reads it."""
    width = panel_width(weights.dtype)
    packed[-1] = 0
    for index, panel in enumerate(packed):
        columns = weights[:, index * width : (index + 1) * width]
        panel.reshape(-1, width)[:, : columns.shape[1]] = columns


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

    def accumulate(self, source: MatrixArgument, packed: MatrixArgument) -> None:
        emitter, builder = self._emitter, self._builder
        with cgutils.for_range(builder, source.columns) as loop:
            places = product(self._panels, self._columns(loop.index))
            addresses = [packed.address(panel, column) for panel, column in places]
            weights = [emitter.load(address) for address in addresses]
            for address in addresses[:: CACHE_LINE // vector_bytes()]:
                emitter.prefetch(cgutils.pointer_add(builder, address, PREFETCH_BYTES))
            for row, sums in zip(self._rows, self._sums, strict=True):
                x = Vector(emitter, emitter.splat(builder.load(source.address(row, loop.index))))
                for weight, total in zip(weights, sums, strict=True):
                    builder.store(x.multiply_add(weight, self._value(total)).value, total)

    def add_to(self, target: MatrixArgument) -> None:
        """Only a row's last panel needs masks, with which some processors store very slowly."""
        builder = self._builder
        end = builder.add(self._targets()[-1], INDEX(self._emitter.lanes))
        with builder.if_else(builder.icmp_signed("<=", end, target.columns)) as (whole, partial):
            with whole:
                self._add_to(target, masked=False)
            with partial:
                self._add_to(target, masked=True)

    def _add_to(self, target: MatrixArgument, *, masked: bool) -> None:
        emitter = self._emitter
        for index, column in enumerate(self._targets()):
            mask = (
                emitter.first_lanes(self._builder.sub(target.columns, column)) if masked else None
            )
            for row, sums in zip(self._rows, self._sums, strict=True):
                address = target.address(row, column)
                emitter.store(emitter.load(address, mask) + self._value(sums[index]), address, mask)

    def _targets(self) -> list[Any]:
        return [column for panel in self._panels for column in self._columns(panel)]

    def _columns(self, group: Any) -> list[Any]:
        """Where each vector of the `group`th run of one panel's width starts."""
        width = panel_width(self._emitter.dtype)
        start = self._builder.mul(group, INDEX(width))
        return [self._builder.add(start, INDEX(at)) for at in range(0, width, self._emitter.lanes)]

    def _value(self, variable: Any) -> Vector:
        return Vector(self._emitter, self._builder.load(variable))


def _tile(dtype: FloatType, height: int, panels: int = 1) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        *arrays, row, panel = values
        typed = zip(signature.args, arrays, strict=False)
        source, packed, target = (MatrixArgument(context, builder, *array) for array in typed)
        tile = Tile(
            Emitter(builder, dtype),
            [builder.add(row, INDEX(offset)) for offset in range(height)],
            [builder.add(panel, INDEX(offset)) for offset in range(panels)],
        )
        tile.accumulate(source, packed)
        tile.add_to(target)

    def multiply_tile(_: Any, source: Any, packed: Any, target: Any, row: Any, panel: Any) -> Any:
        return types.void(source, packed, target, types.intp, types.intp), emit

    return intrinsic(multiply_tile)


@cache
def serial_product(dtype: FloatType) -> Any:
    """A Numba function of (source, packed, target, first panel, end panel).

    With the end before the first, it goes through the panels between the two backwards.
    A lone row takes several panels at once, since one has too few sums to keep the core busy.
    """
    six_rows, four_rows, two_rows, one_row = (_tile(dtype, height) for height in (6, 4, 2, 1))
    abreast = SUMS_IN_FLIGHT // panel_vectors()
    lone_row = _tile(dtype, 1, abreast)

    def multiply(source: Any, packed: Any, target: Any, first_panel: int, end_panel: int) -> None:
        rows, panels = source.shape[0], abs(end_panel - first_panel)
        for block in range(0, rows, ROW_BLOCK):
            end = min(block + ROW_BLOCK, rows)
            left_over, turn = (end - block) % 6, 0
            while turn < panels:
                step = abreast if rows == 1 and turn + abreast <= panels else 1
                panel = first_panel + turn if first_panel < end_panel else first_panel - step - turn
                turn += step
                for row in range(block, end - left_over, 6):
                    six_rows(source, packed, target, row, panel)
                if left_over >= 4:
                    four_rows(source, packed, target, end - left_over, panel)
                elif left_over >= 2:
                    two_rows(source, packed, target, end - left_over, panel)
                if step > 1:
                    lone_row(source, packed, target, 0, panel)
                elif left_over % 2:
                    one_row(source, packed, target, end - 1, panel)

    matrix = matrix_type(dtype)
    signature = types.void(matrix, matrix, matrix, types.intp, types.intp)
    return njit(signature, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(multiply)


@cache
def parallel_product(dtype: FloatType) -> Any:
    """A Numba function of (source, packed, target, threads). A thread keeps its panels cached.

    With a negative number of threads, each goes through its panels backwards.
    """
    multiply = serial_product(dtype)

    def share_panels(source: Any, packed: Any, target: Any, threads: int) -> None:
        panels, count = packed.shape[0], abs(threads)
        for thread in prange(count):
            share = types.intp(thread)
            first, end = panels * share // count, panels * (share + 1) // count
            if threads < 0:
                first, end = end, first
            multiply(source, packed, target, first, end)

    matrix = matrix_type(dtype)
    signature = types.void(matrix, matrix, matrix, types.intp)
    return njit(signature, nogil=True, parallel=True, error_model="numpy")(share_panels)
