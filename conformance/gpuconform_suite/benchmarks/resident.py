"""A cell step whose operands stay in the engine's memory, so that it can be timed alone."""

import numpy as np

from gpuconform.rnn import KernelPool, State, Step
from gpuconform.rnn.engine import Operands
from gpuconform_suite.shared.rnn.cases import StepCase
from gpuconform_suite.shared.rnn.verify import assert_step

DISTINCT_ROWS = 8


class ResidentStep:
    """A float32 later step. Its rows repeat, as drawing them all would outlast the timing."""

    def __init__(self, pool: KernelPool, step: Step, width: int, rows: int) -> None:
        self._engine = engine = pool.engine
        self._inputs = inputs = StepCase(width, DISTINCT_ROWS).inputs(step, "float32")
        gates, previous = (
            engine.upload(np.tile(array, (rows // DISTINCT_ROWS, 1)))
            for array in inputs.arrays
            if array is not None
        )
        poison = np.full((rows, width), np.nan, np.float32)
        self._outputs = [engine.upload(poison) for _ in range(1 + step.is_lstm)]
        operands = Operands(gates, previous, gates, self._outputs[0], self._outputs[-1])
        self.call = pool.get(inputs.attributes).binder(step)(operands)
        # A GRU's second part leaves the reset block unread.
        blocks_read = 4 if step.is_lstm else 2
        self.bytes_moved = (blocks_read + 1 + len(self._outputs)) * poison.nbytes

    def verify(self) -> None:
        """Judge the first and the last rows."""
        for rows in (slice(DISTINCT_ROWS), slice(-DISTINCT_ROWS, None)):
            state = State(*(self._engine.read(matrix[rows, :]) for matrix in self._outputs))
            assert_step(state, self._inputs)
