"""What each form of layer does in a time step, as data that any engine can follow."""

from typing import NamedTuple

import numpy as np

from gpuconform.rnn.attributes import Array, Step
from gpuconform.rnn.layer import Layer


class Stage(NamedTuple):
    """A product that adds to the gates from `first_block` on, and the cell step after it."""

    weights: Array
    first_block: int
    step: Step


class Recurrence(NamedTuple):
    """The gates start as `bias`, plus the projection of the inputs in their last blocks.

    The first stage multiplies the previous hidden state, and a second the result of the first.
    """

    bias: Array
    from_rest: Step
    """Stands for all the stages where there is no previous state."""
    stages: tuple[Stage, ...]


def recurrence_of(layer: Layer) -> Recurrence:
    weights, width = layer.recurrent_weights, layer.width
    if layer.attributes.variant.is_lstm:
        return Recurrence(layer.bias, Step.LSTM_FIRST, (Stage(weights, 0, Step.LSTM_NEXT),))
    if layer.reset_after_bias is None:
        gates = Stage(weights[:, : 2 * width], 0, Step.GRU_PART1)
        candidate = Stage(weights[:, 2 * width :], 2, Step.GRU_PART2)
        return Recurrence(layer.bias, Step.GRU_FIRST, (gates, candidate))
    # In the order [q, u, r, s] one product fills the first three blocks and the inputs the last
    # three. Even from rest, the reset gate scales the candidate's recurrent bias.
    bias = np.concatenate([layer.reset_after_bias, layer.bias])
    stage = Stage(np.roll(weights, width, 1), 0, Step.GRU_RESET_AFTER)
    return Recurrence(bias, Step.GRU_RESET_AFTER, (stage,))
