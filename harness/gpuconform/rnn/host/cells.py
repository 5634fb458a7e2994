"""Cell steps as Numba functions, each specialised to its type, activations and peepholes.

The formulas are written here a second time on purpose: the reference is their oracle.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from numba import types
from numba.extending import intrinsic

from gpuconform.rnn.attributes import Activation, Array, FloatType, Step, Variant
from gpuconform.rnn.engine import Call, Operands
from gpuconform.rnn.host.activations import activate, activated_product
from gpuconform.rnn.host.native import address_of, caller, compiled
from gpuconform.rnn.host.vectors import (
    INDEX,
    Emitter,
    MatrixArgument,
    Vector,
    lane_count,
    matrix_type,
)

# A step is one long chain of dependent instructions. Several side by side hide its latency.
REGISTERS = 4


class VectorCell:
    """Emits a step for one vector of columns in one row. Step methods bear the step's name."""

    def __init__(
        self, emitter: Emitter, variant: Variant, matrices: Operands[Any], at: Sequence[Any]
    ) -> None:
        self._emitter = emitter
        self._variant = variant
        self._matrices = matrices
        self._row, self._column, self._mask = at

    def lstm_first(self) -> None:
        self._finish_lstm(self._gated(self._variant.candidate, self._block(0), self._block(1)))

    def lstm_next(self) -> None:
        previous = self._previous()
        admitted = self._gated(self._variant.candidate, self._block(0), self._peeping(1, previous))
        forget = self._gate(self._peeping(2, previous))
        self._finish_lstm(previous.multiply_add(forget, admitted))

    def gru_first(self) -> None:
        hidden = self._gated(self._variant.candidate, self._block(2), self._block(0))
        self._store(self._matrices.hidden, hidden)

    def gru_part1(self) -> None:
        self._store(self._matrices.hidden, self._gate(self._block(1)) * self._previous())

    def gru_part2(self) -> None:
        self._finish_gru(self._block(0), self._block(2))

    def gru_reset_after(self) -> None:
        reset = self._gate(self._block(2))
        self._finish_gru(self._block(1), reset.multiply_add(self._block(0), self._block(3)))

    def _finish_lstm(self, cell: Vector) -> None:
        hidden = self._gated(self._variant.cell, cell, self._peeping(3, cell))
        self._store(self._matrices.cell, cell)
        self._store(self._matrices.hidden, hidden)

    def _finish_gru(self, u: Vector, s: Vector) -> None:
        update, candidate = self._gate(u), activate(self._variant.candidate, s)
        kept = (1 - update) * self._previous()
        self._store(self._matrices.hidden, update.multiply_add(candidate, kept))

    def _gate(self, x: Vector) -> Vector:
        return activate(self._variant.gate, x)

    def _gated(self, activation: Activation, x: Vector, gate: Vector) -> Vector:
        return activated_product(activation, x, self._variant.gate, gate)

    def _peeping(self, block: int, cell: Vector) -> Vector:
        """A gate's input, with its view of the cell state if there are peepholes."""
        if not self._variant.peephole:
            return self._block(block)
        weight = self._load(self._matrices.peephole, INDEX(0), block - 1)
        return weight.multiply_add(cell, self._block(block))

    def _block(self, block: int) -> Vector:
        return self._load(self._matrices.gates, self._row, block)

    def _previous(self) -> Vector:
        return self._load(self._matrices.previous, self._row, 0)

    def _load(self, matrix: MatrixArgument, row: Any, block: int) -> Vector:
        builder = self._emitter.builder
        start = builder.mul(self._matrices.hidden.columns, INDEX(block))
        return self._emitter.load(matrix.address(row, builder.add(start, self._column)), self._mask)

    def _store(self, matrix: MatrixArgument, vector: Vector) -> None:
        self._emitter.store(vector, matrix.address(self._row, self._column), self._mask)


def _vector_step(step: Step, variant: Variant, *, masked: bool) -> Any:
    """An intrinsic for one vector; a masked one stops at the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        *arrays, row, column = values
        typed = zip(signature.args, arrays, strict=False)
        matrices: Operands[Any] = Operands(*(MatrixArgument(context, builder, *a) for a in typed))
        emitter = Emitter(builder, variant.dtype, REGISTERS)
        mask = emitter.first_lanes(builder.sub(matrices.hidden.columns, column)) if masked else None
        getattr(VectorCell(emitter, variant, matrices, (row, column, mask)), step)()

    def vector_step(
        _: Any, gates: Any, previous: Any, peephole: Any, h: Any, c: Any, row: Any, column: Any
    ) -> Any:
        return types.void(gates, previous, peephole, h, c, row, column), emit

    return intrinsic(vector_step)


def step_width(dtype: FloatType) -> int:
    """The columns that a step takes at once."""
    return REGISTERS * lane_count(dtype)


def parameters(dtype: FloatType) -> tuple[Any, ...]:
    """Numba's types for the five `Operands`."""
    source, target = matrix_type(dtype, readonly=True), matrix_type(dtype)
    return source, source, source, target, target


def compile_step(step: Step, variant: Variant) -> Any:
    whole_vector = _vector_step(step, variant, masked=False)
    last_vector = _vector_step(step, variant, masked=True)
    lanes = step_width(variant.dtype)

    def run(gates: Any, previous: Any, peephole: Any, hidden: Any, cell: Any) -> None:
        rows, width = hidden.shape
        whole = width - width % lanes
        for row in range(rows):
            for column in range(0, whole, lanes):
                whole_vector(gates, previous, peephole, hidden, cell, row, column)
            if whole < width:
                last_vector(gates, previous, peephole, hidden, cell, row, whole)

    return compiled(run, (step, *variant), *parameters(variant.dtype))


@cache
def _entry(dtype: FloatType) -> Any:
    """Python's way into every step: unpacking five arrays is a third of a step's compilation."""
    step = caller(*parameters(dtype))

    def enter(address: int, gates: Any, previous: Any, peephole: Any, h: Any, c: Any) -> None:
        step(address, (gates, previous, peephole, h, c))

    return compiled(enter, [dtype], types.intp, *parameters(dtype), for_python=True)


class CompiledStep:
    """Python binds it to its operands, and native code calls its `address`."""

    def __init__(self, step: Step, variant: Variant) -> None:
        self._function = compile_step(step, variant)
        self.address, self._dtype = address_of(self._function), variant.dtype

    def __call__(self, operands: Operands[Array]) -> Call:
        return partial(_entry(self._dtype), self.address, *operands)
