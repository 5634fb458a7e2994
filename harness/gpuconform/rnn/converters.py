"""PyTorch and ONNX weights as a `Layer`. Neither library is imported: plain arrays suffice."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuconform.rnn.arrays import Shape, require_shape
from gpuconform.rnn.attributes import Activation, Array, Attributes, RnnError, float_type
from gpuconform.rnn.layer import Layer

# The source's blocks that give [g, i, f, o], [wi, wf, wo] and [u, r, s].
PYTORCH_LSTM = (2, 0, 1, 3)
PYTORCH_GRU = (1, 0, 2)
ONNX_LSTM = (3, 0, 2, 1)
ONNX_PEEPHOLE = (0, 2, 1)
ONNX_GRU = (0, 1, 2)


class Weights(NamedTuple):
    """One direction of one layer, with the gate blocks along the first axis."""

    input: Array
    recurrent: Array
    input_bias: Array
    recurrent_bias: Array

    @property
    def width(self) -> int:
        return int(self.recurrent.shape[1])

    def reordered(self, order: Sequence[int]) -> "Weights":
        """Copies in our block order, with the blocks along the last axis."""
        return Weights(*(_reorder(array, order) for array in self))


def from_pytorch(state: Mapping[str, Any], layer: int = 0, *, reverse: bool = False) -> Layer:
    """One layer and direction from the `state_dict()` of a `torch.nn.LSTM` or `torch.nn.GRU`."""
    suffix = f"_l{layer}_reverse" if reverse else f"_l{layer}"
    if f"weight_hr{suffix}" in state:
        raise RnnError("an LSTM with proj_size has a projection that these cells do not compute")
    names = [name + suffix for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
    has_bias = any(name in state for name in names[2:])
    for name in names if has_bias else names[:2]:
        if name not in state:
            raise RnnError(f"the state dict has no {name}; it has {', '.join(state) or 'nothing'}")
    recurrent = _array(names[1], state[names[1]], ("blocks × hidden", "hidden"))
    rows, width = recurrent.shape
    if rows not in (3 * width, 4 * width):
        raise RnnError(f"{names[1]} has shape {recurrent.shape}: neither an LSTM's nor a GRU's")
    zeros = np.zeros(rows, recurrent.dtype)
    biases = (_array(name, state.get(name, zeros), (rows,), recurrent) for name in names[2:])
    inputs = _array(names[0], state[names[0]], (rows, "inputs"), recurrent)
    weights = Weights(inputs, recurrent, *biases)
    if rows == 4 * width:
        return _lstm(weights.reordered(PYTORCH_LSTM), ())
    return _gru(weights.reordered(PYTORCH_GRU), (), reset_after=True)


def lstm_from_onnx(
    w: ArrayLike,
    r: ArrayLike,
    b: ArrayLike | None = None,
    p: ArrayLike | None = None,
    *,
    activations: Sequence[str | bytes] = ("Sigmoid", "Tanh", "Tanh"),
    direction: int = 0,
) -> Layer:
    """One direction from the W, R, B and P inputs of an ONNX LSTM node."""
    weights = _onnx_weights(w, r, b, len(ONNX_LSTM), direction)
    peephole = None
    if p is not None:
        stacked = _array("P", p, (np.shape(r)[0], 3 * weights.width), weights.recurrent)
        peephole = _reorder(stacked[direction], ONNX_PEEPHOLE)
    names = _onnx_activations(activations, 3, direction)
    return _lstm(weights.reordered(ONNX_LSTM), names, peephole)


def gru_from_onnx(
    w: ArrayLike,
    r: ArrayLike,
    b: ArrayLike | None = None,
    *,
    activations: Sequence[str | bytes] = ("Sigmoid", "Tanh"),
    linear_before_reset: bool = False,
    direction: int = 0,
) -> Layer:
    """One direction from the W, R and B inputs of an ONNX GRU node."""
    weights = _onnx_weights(w, r, b, len(ONNX_GRU), direction).reordered(ONNX_GRU)
    names = _onnx_activations(activations, 2, direction)
    return _gru(weights, names, reset_after=linear_before_reset)


def _lstm(weights: Weights, activations: Sequence[str], peephole: Array | None = None) -> Layer:
    attributes = Attributes.lstm(
        len(weights.recurrent),
        *activations,
        peephole=peephole is not None,
        dtype=weights.recurrent.dtype,
    )
    bias = weights.input_bias + weights.recurrent_bias
    return Layer(attributes, weights.input, weights.recurrent, bias, peephole)


def _gru(weights: Weights, activations: Sequence[str], *, reset_after: bool) -> Layer:
    """Their update gate z weights the old state and ours the candidate: u = 1 - z = σ(-x)."""
    width = len(weights.recurrent)
    attributes = Attributes.gru(width, *activations, dtype=weights.recurrent.dtype)
    if attributes.variant.gate is not Activation.SIGMOID:
        raise RnnError(
            f"a GRU with {attributes.variant.gate} gates cannot be converted: "
            "only for sigmoid does negating the update weights give 1 - z"
        )
    for array in weights:
        array[..., :width] *= -1
    reset_after_bias = None
    if reset_after:
        reset_after_bias = weights.recurrent_bias[2 * width :].copy()
        weights.recurrent_bias[2 * width :] = 0
    bias = weights.input_bias + weights.recurrent_bias
    return Layer(attributes, weights.input, weights.recurrent, bias, None, reset_after_bias)


def _onnx_weights(
    w: ArrayLike, r: ArrayLike, b: ArrayLike | None, blocks: int, direction: int
) -> Weights:
    recurrent = _array("R", r, ("directions", f"{blocks} × hidden", "hidden"))
    directions, _, width = recurrent.shape
    rows = blocks * width
    require_shape("R", recurrent, (directions, rows, width))
    if direction not in range(directions):
        raise RnnError(f"direction {direction} is not among the node's {directions}")
    inputs = _array("W", w, (directions, rows, "inputs"), recurrent)
    zeros = np.zeros((directions, 2 * rows), recurrent.dtype)
    bias = _array("B", zeros if b is None else b, zeros.shape, recurrent)[direction]
    return Weights(inputs[direction], recurrent[direction], bias[:rows], bias[rows:])


def _onnx_activations(stored: Sequence[str | bytes], count: int, direction: int) -> list[str]:
    """A node holds names as bytes, and if bidirectional lists both directions' in turn."""
    names = [name.decode(errors="replace") if isinstance(name, bytes) else name for name in stored]
    if len(names) not in (count, 2 * count):
        raise RnnError(f"expected {count} activations for each direction, not {names}")
    return names if len(names) == count else names[direction * count : (direction + 1) * count]


def _array(name: str, values: Any, shape: Shape, like: Array | None = None) -> Array:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise RnnError(f"{name} cannot be read as an array: {error}") from error
    dtype = float_type(array.dtype) if like is None else like.dtype
    if array.dtype != dtype:
        raise RnnError(f"{name} has dtype {array.dtype}, but the recurrent weights have {dtype}")
    require_shape(name, array, shape)
    return array


def _reorder(array: Array, order: Sequence[int]) -> Array:
    blocks = np.split(array, len(order))
    return np.ascontiguousarray(np.concatenate([blocks[index] for index in order]).T)
