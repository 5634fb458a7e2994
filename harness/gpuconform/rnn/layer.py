"""The weights of one recurrent layer, in the block order of the cell kernels."""

from dataclasses import dataclass

from gpuconform.inputs import require_type
from gpuconform.rnn.arrays import checked
from gpuconform.rnn.attributes import Array, Attributes, RnnError


@dataclass(frozen=True, eq=False)
class Layer:
    """gates = x @ input_weights + h @ recurrent_weights + bias.

    Column blocks are [g, i, f, o] for an LSTM and [u, r, s] for a GRU; `peephole` is
    [wi, wf, wo]. A GRU with a `reset_after_bias` applies its reset gate after the candidate's
    recurrent matrix, to that product plus this bias.
    """

    attributes: Attributes
    input_weights: Array
    recurrent_weights: Array
    bias: Array
    peephole: Array | None = None
    reset_after_bias: Array | None = None

    def __post_init__(self) -> None:
        require_type("attributes", self.attributes, Attributes, RnnError)
        width, dtype, variant = self.width, self.attributes.dtype, self.attributes.variant
        columns = (4 if variant.is_lstm else 3) * width
        checked("input_weights", self.input_weights, dtype, ("inputs", columns))
        checked("recurrent_weights", self.recurrent_weights, dtype, (width, columns))
        checked("bias", self.bias, dtype, (columns,))
        if variant.peephole:
            checked("peephole", self.peephole, dtype, (3 * width,))
        elif self.peephole is not None:
            raise RnnError(f"peephole weights were given for a layer without ({self.attributes})")
        if self.reset_after_bias is not None:
            if variant.is_lstm:
                raise RnnError("reset_after_bias belongs to a GRU, not an LSTM")
            checked("reset_after_bias", self.reset_after_bias, dtype, (width,))

    @property
    def width(self) -> int:
        return self.attributes.width

    @property
    def inputs(self) -> int:
        return len(self.input_weights)

    def flops(self, steps: int, batch: int) -> int:
        """The work of both projections over a sequence."""
        return 2 * steps * batch * (self.input_weights.size + self.recurrent_weights.size)
