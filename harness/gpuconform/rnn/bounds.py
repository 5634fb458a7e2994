"""What a correct result may be: the reference formulas in float64, with running error bounds.

Every operation is charged a whole ulp. That covers any rounding mode, a fused multiply-add, and
in float64 the oracle's own rounding. It is also charged the smallest normal number, which covers
flushing to zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuconform.rnn import reference
from gpuconform.rnn.arrays import State
from gpuconform.rnn.attributes import SIGMOID_MIN, Activation, Array, FloatType, Step, Variant
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.reference import Formulas, split

# The widest limits of OpenCL C (embedded profile) and CUDA, and one more for the oracle's own.
EXP_ULPS = 4 + 1
DIVIDE_ULPS = 3 + 1


@dataclass(frozen=True)
class Bounded:
    """Values that arithmetic in `dtype` must meet within `error`.

    An infinite error means that any result is right: infinity times a value that may be zero.
    """

    value: Array
    error: Array
    dtype: FloatType

    @classmethod
    def exact(cls, array: Array) -> "Bounded":
        return cls(array.astype(np.float64), np.zeros(array.shape), array.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ulp(self) -> float:
        return float(np.finfo(self.dtype).eps)

    def __getitem__(self, index: Any) -> "Bounded":
        return Bounded(self.value[index], self.error[index], self.dtype)

    def __add__(self, other: "Bounded") -> "Bounded":
        return self.rounded(self.value + other.value, self.error + other.error)

    def __rsub__(self, other: float) -> "Bounded":
        return self.rounded(other - self.value, self.error)

    def __mul__(self, other: "Bounded") -> "Bounded":
        spread = self._scales(other) + other._scales(self) + self.error * other.error
        return self.rounded(self.value * other.value, spread)

    def rounded(self, value: Array, inherited: Array) -> "Bounded":
        """The result of one more operation. NaN and the infinities are exact."""
        magnitude = np.where(np.isfinite(value), np.abs(value), 0)
        error = inherited + self.ulp * (magnitude + inherited) + np.finfo(self.dtype).tiny
        return Bounded(value, np.where(np.isnan(error), np.inf, error), self.dtype)

    def _scales(self, other: "Bounded") -> Array:
        """What these values make of the other factor's error."""
        sign_unknown = (other.error > 0) & (other.error >= np.abs(other.value))
        beyond_range = np.where(np.isinf(self.value) & sign_unknown, np.inf, 0)
        return np.where(np.isfinite(self.value), np.abs(self.value) * other.error, beyond_range)


def _sigmoid(x: Bounded) -> Bounded:
    value = reference.sigmoid(x.value)
    slope = value * (1 - value)
    # The slope's logarithm changes by at most 1 per unit of x.
    inherited = x.error * np.fmin(slope * np.exp(x.error), 0.25)
    # An exponential in base two rounds its argument, at a cost of |x| ulps.
    exp_ulps = EXP_ULPS + np.minimum(np.abs(x.value), -SIGMOID_MIN)
    own = np.nan_to_num(x.ulp * (slope * exp_ulps + value * DIVIDE_ULPS))
    return x.rounded(value, inherited + own)


def _tanh(x: Bounded) -> Bounded:
    half = _sigmoid(Bounded(2 * x.value, 2 * x.error, x.dtype))
    return x.rounded(2 * half.value - 1, 2 * half.error)


ACTIVATIONS: dict[Activation, Callable[[Bounded], Bounded]] = {
    Activation.SIGMOID: _sigmoid,
    Activation.TANH: _tanh,
    Activation.RELU: lambda x: Bounded(np.maximum(x.value, 0), x.error, x.dtype),
    Activation.IDENTITY: lambda x: x,
}


def _formulas(variant: Variant) -> Formulas:
    return Formulas(variant, lambda activation, x: ACTIVATIONS[activation](x))


def expected_step(
    step: Step, variant: Variant, gates: Array, previous: Array | None, peephole: Array | None
) -> Sequence[Bounded]:
    """The hidden state, then an LSTM's cell state."""
    return _formulas(variant).evaluate(step, *map(_exact, (gates, previous, peephole)))


def expected_sequence(
    layer: Layer, inputs: Array, initial: State | None, produced: State
) -> Sequence[Bounded]:
    """Each step's states, given the states that were `produced` at the step before.

    A bound carried through the recurrence grows exponentially and soon admits anything. This
    one is as tight at the last step as at the first.
    """
    before = [
        Bounded.exact(np.concatenate([np.zeros_like(s[:1]) if s0 is None else s0[None], s[:-1]]))
        for s, s0 in zip(produced, initial or (None, None), strict=True)
        if s is not None
    ]
    formulas = _formulas(layer.attributes.variant)
    x, hidden = Bounded.exact(inputs), before[0]
    if not layer.attributes.variant.is_lstm:
        with np.errstate(all="ignore"):
            return _expected_gru(formulas, layer, x, hidden)
    gates = _affine(layer.bias, (x, layer.input_weights), (hidden, layer.recurrent_weights))
    return formulas.evaluate(Step.LSTM_NEXT, gates, before[1], _exact(layer.peephole))


def _expected_gru(formulas: Formulas, layer: Layer, x: Bounded, h: Bounded) -> Sequence[Bounded]:
    wu, wr, ws = split(layer.input_weights, 3)
    ru, rr, rs = split(layer.recurrent_weights, 3)
    bu, br, bs = split(layer.bias, 3)
    u, r = _affine(bu, (x, wu), (h, ru)), _affine(br, (x, wr), (h, rr))
    if layer.reset_after_bias is None:
        s = _affine(bs, (x, ws), (formulas.gate(r) * h, rs))
        return formulas.gru_part2([u, r, s], h)
    q = _affine(layer.reset_after_bias, (h, rs))
    return formulas.gru_reset_after([q, u, r, _affine(bs, (x, ws))], h)


def _affine(bias: Array, *products: tuple[Bounded, Array]) -> Bounded:
    """bias + Σ source @ weights, with its n terms added in any order: n ulps of Σ |term|."""
    terms = 1 + sum(len(weights) for _, weights in products)
    relative = terms * float(np.finfo(bias.dtype).eps)
    total = Bounded.exact(bias)
    value, error = total.value, relative * np.abs(total.value)
    for source, weights in products:
        wide = weights.astype(np.float64)
        slack = source.error + relative * (np.abs(source.value) + source.error)
        value = value + np.tensordot(source.value, wide, 1)
        error = error + np.tensordot(slack, np.abs(wide), 1)
    return total.rounded(value, error)


def _exact(array: Array | None) -> Bounded | None:
    return None if array is None else Bounded.exact(array)
