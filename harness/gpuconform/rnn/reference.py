"""The cell formulas in plain NumPy: the reference implementation, and the checks' oracle.

The formulas use only +, -, * and `activate`, so `bounds` can run them on values that carry
their own rounding error.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuconform.rnn.attributes import SIGMOID_MAX, SIGMOID_MIN, Activation, Array, Step, Variant
from gpuconform.rnn.engine import ArrayEngine, Call, Choice, Operands


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(x, SIGMOID_MIN, SIGMOID_MAX))))


ACTIVATIONS: dict[Activation, Callable[[Array], Array]] = {
    Activation.SIGMOID: sigmoid,
    Activation.TANH: lambda x: 2 * sigmoid(2 * x) - 1,
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.IDENTITY: lambda x: x,
}


def activate(activation: Activation, x: Array) -> Array:
    return ACTIVATIONS[activation](x)


def split(matrix: Any, blocks: int) -> list[Any]:
    """The equal column blocks of a matrix."""
    width = matrix.shape[-1] // blocks
    return [matrix[..., block * width : (block + 1) * width] for block in range(blocks)]


class Formulas(NamedTuple):
    """Each method is named after its step, and returns (hidden,) or (hidden, cell)."""

    variant: Variant
    activate: Callable[[Activation, Any], Any] = activate

    def evaluate(self, step: Step, gates: Any, previous: Any, peephole: Any) -> Sequence[Any]:
        weights = split(peephole, 3) if self.variant.peephole else [None] * 3
        formula: Callable[..., Sequence[Any]] = getattr(self, step)
        with np.errstate(all="ignore"):
            return formula(split(gates, step.blocks), previous, weights)

    def gate(self, x: Any, weight: Any = None, cell: Any = None) -> Any:
        return self.activate(self.variant.gate, x if weight is None else x + weight * cell)

    def candidate(self, x: Any) -> Any:
        return self.activate(self.variant.candidate, x)

    def lstm_first(self, blocks: list[Any], _: Any, weights: list[Any]) -> Sequence[Any]:
        g, i, _, o = blocks
        cell = self.candidate(g) * self.gate(i)
        return self.activate(self.variant.cell, cell) * self.gate(o, weights[2], cell), cell

    def lstm_next(self, blocks: list[Any], previous: Any, weights: list[Any]) -> Sequence[Any]:
        g, i, f, o = blocks
        wi, wf, wo = weights
        admitted = self.candidate(g) * self.gate(i, wi, previous)
        cell = admitted + previous * self.gate(f, wf, previous)
        return self.activate(self.variant.cell, cell) * self.gate(o, wo, cell), cell

    def gru_first(self, blocks: list[Any], *_: Any) -> Sequence[Any]:
        u, _, s = blocks
        return (self.gate(u) * self.candidate(s),)

    def gru_part1(self, blocks: list[Any], previous: Any, *_: Any) -> Sequence[Any]:
        return (self.gate(blocks[1]) * previous,)

    def gru_part2(self, blocks: list[Any], previous: Any, *_: Any) -> Sequence[Any]:
        u, _, s = blocks
        update = self.gate(u)
        return (update * self.candidate(s) + (1 - update) * previous,)

    def gru_reset_after(self, blocks: list[Any], previous: Any, *_: Any) -> Sequence[Any]:
        q, u, r, s = blocks
        return self.gru_part2([u, r, s + self.gate(r) * q], previous)


class ReferenceEngine(ArrayEngine):
    """Runs the formulas as they stand, in the arrays' own precision."""

    def __init__(self, reason: str = "it was asked for") -> None:
        self.choice = Choice("reference", reason)

    def compile(self, step: Step, variant: Variant) -> Callable[[Operands[Array]], Call]:
        def run(operands: Operands[Array]) -> None:
            gates, previous, peephole, *targets = operands
            results = Formulas(variant).evaluate(step, gates, previous, peephole)
            for target, result in zip(targets, results, strict=False):
                target[...] = result

        return lambda operands: partial(run, operands)
