"""A whole sequence in one native call, which every thread of a team makes.

A strip is a few dozen units of the state, with their gates side by side. Its cell step follows its
product at once, on the same thread, while the sums are still in that core's cache.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.np.numpy_support import from_dtype

from gpuconform.rnn.attributes import FloatType
from gpuconform.rnn.host import cells, projection
from gpuconform.rnn.host.native import address_of, caller, compiled, window
from gpuconform.rnn.host.team import BOARD, await_all, claim, finish
from gpuconform.rnn.host.vectors import matrix_type

INPUTS, HIDDEN, BETWEEN_STAGES = range(3)


class Phase(NamedTuple):
    """What is done for every strip, and finished before the next phase begins."""

    row: int
    """Of the inputs, and of the states before the step."""
    rows: int
    gates_row: int
    source: int = INPUTS
    """What is multiplied. A product of the inputs adds to the bias, and any other to the gates."""
    depth: int = 0
    weights: int = 0
    """Where the first strip's panels begin."""
    first_block: int = 0
    blocks: int = 0
    direction: int = 1
    step: int = 0
    """The address of the cell step that follows, if one does."""
    target: int = HIDDEN


PHASE = np.dtype([(name, np.int64) for name in Phase._fields])


@cache
def sequence_function(dtype: FloatType) -> Any:
    """`run`, from `inputs` on. `gates` holds an equal run of rows for each strip."""
    multiply, step = caller(*projection.parameters(dtype)), caller(*cells.parameters(dtype))
    units = cells.step_width(dtype)

    def run(
        product: int,
        inputs: Any,
        hidden: Any,
        cell: Any,
        between: Any,
        gates: Any,
        bias: Any,
        peephole: Any,
        packed: Any,
        phases: Any,
        board: Any,
        threads: int,
        thread: int,
    ) -> None:
        strips, width = board.shape[0], hidden.shape[1]
        for number, phase in enumerate(phases):
            row, rows = phase.row, phase.rows
            state = window(hidden, row, rows, 0, width) if phase.source == HIDDEN else between
            source = window(inputs, row, rows, 0, phase.depth) if phase.source == INPUTS else state
            out = window(hidden, row + rows, rows, 0, width) if phase.target == HIDDEN else between
            for turn in range(strips):
                strip = claim(board, number, turn, phase.direction, thread, threads)
                if strip < 0:
                    continue
                left, top = strip * units, strip * (gates.shape[0] // strips) + phase.gates_row
                size = units if strip < strips - 1 else width - left
                if phase.blocks:
                    first, count = phase.first_block * size, phase.blocks * size
                    sums = window(gates, top, rows, first, count)
                    own_bias = window(bias, strip, 1, first, count)
                    addend = own_bias if phase.source == INPUTS else sums
                    start = phase.weights + left * phase.blocks * phase.depth
                    panels = window(packed, 0, 1, start, units * phase.blocks * phase.depth)
                    multiply(product, (source, panels, addend, sums, phase.direction))
                if phase.step:
                    operands = (
                        window(gates, top, rows, 0, gates.shape[1]),
                        window(cell, row, rows, left, size),
                        window(peephole, strip, 1, 0, 3 * size),
                        window(out, 0, rows, left, size),
                        window(cell, row + rows, rows, left, size),
                    )
                    step(phase.step, operands)
                finish(board, number, strip)
            await_all(board, number)

    matrices = matrix_type(dtype, readonly=True), *[matrix_type(dtype)] * 7
    rest = from_dtype(PHASE)[::1], BOARD, types.intp, types.intp
    function = compiled(run, ("sequence", dtype), types.intp, *matrices, *rest, for_python=True)
    return partial(function, address_of(projection.compile_product(dtype)))
