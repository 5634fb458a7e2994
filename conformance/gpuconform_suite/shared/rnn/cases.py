"""Inputs for the RNN checks and benchmarks, each made from a few plain values and a seed."""

from typing import NamedTuple

import numpy as np

from gpuconform.rnn import Attributes, Layer, State, Step
from gpuconform.rnn.attributes import Array

FORMS = ("lstm", "lstm_peephole", "gru", "gru_reset_after")


class Recipe(NamedTuple):
    """The activations and peepholes of a cell. A GRU ignores the last two."""

    gate: str = "sigmoid"
    candidate: str = "tanh"
    cell: str = "tanh"
    peephole: bool = False

    def attributes(self, width: int, dtype: str, *, lstm: bool) -> Attributes:
        if lstm:
            return Attributes.lstm(width, *self[:3], peephole=self.peephole, dtype=dtype)
        return Attributes.gru(width, self.gate, self.candidate, dtype=dtype)


class StepInputs(NamedTuple):
    step: Step
    attributes: Attributes
    gates: Array
    previous: Array | None
    peephole: Array | None

    @property
    def arrays(self) -> tuple[Array, Array | None, Array | None]:
        return self.gates, self.previous, self.peephole


class StepCase(NamedTuple):
    """Gates are normal with deviation `spread`; at 30, many lie beyond the clamps."""

    width: int
    batch: int
    recipe: Recipe = Recipe()
    spread: float = 3.0
    seed: int = 0

    def inputs(self, step: Step, dtype: str) -> StepInputs:
        rng = np.random.default_rng(self.seed)
        attributes = self.recipe.attributes(self.width, dtype, lstm=step.is_lstm)
        gates = rng.normal(0, self.spread, (self.batch, step.blocks * self.width)).astype(dtype)
        peephole = rng.normal(0, 1, 3 * self.width).astype(dtype)
        previous = rng.normal(0, 1, (self.batch, self.width)).astype(dtype)
        return StepInputs(
            step,
            attributes,
            gates,
            None if step.is_first else previous,
            peephole if attributes.variant.peephole else None,
        )


class SequenceInputs(NamedTuple):
    layer: Layer
    inputs: Array
    initial: State | None


class SequenceCase(NamedTuple):
    width: int
    features: int
    batch: int
    steps: int
    from_rest: bool = True
    seed: int = 0

    def inputs(self, form: str, dtype: str) -> SequenceInputs:
        """Weights are scaled so that the gates neither saturate nor stay linear."""
        rng = np.random.default_rng(self.seed)

        def uniform(*shape: int, scale: float = 1.0) -> Array:
            return np.asarray((rng.random(shape, np.dtype(dtype)) - 0.5) * (2 * scale), dtype)

        lstm, peephole = form.startswith("lstm"), form == "lstm_peephole"
        width, columns = self.width, (4 if lstm else 3) * self.width
        layer = Layer(
            Recipe(peephole=peephole).attributes(width, dtype, lstm=lstm),
            uniform(self.features, columns, scale=3 * self.features**-0.5),
            uniform(width, columns, scale=2 * width**-0.5),
            uniform(columns),
            uniform(3 * width) if peephole else None,
            uniform(width) if form == "gru_reset_after" else None,
        )
        inputs = uniform(self.steps, self.batch, self.features)
        initial = State(*(uniform(self.batch, width) for _ in range(1 + lstm)))
        return SequenceInputs(layer, inputs, None if self.from_rest else initial)
