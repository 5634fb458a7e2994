"""The CUDA programs of this area. The projections are the gemm area's."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform.rnn import Attributes, Step
from gpuconform.rnn.device import cell_source


def cuda_programs() -> Iterator[Source]:
    for dtype in ("float32", "float64"):
        lstm = Attributes.lstm(1, peephole=True, dtype=dtype)
        gru = Attributes.gru(1, dtype=dtype)
        yield cell_source(Step.LSTM_NEXT, lstm.variant, specialised=False)
        for step in Step:
            yield cell_source(step, (lstm if step.is_lstm else gru).variant, specialised=True)
