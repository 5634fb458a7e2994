"""Validation of callers' arrays. Native code checks no bounds, so nothing reaches it unchecked."""

from typing import NamedTuple

import numpy as np

from gpuconform.rnn.attributes import Array, FloatType, RnnError

Shape = tuple[int | str, ...]


class State(NamedTuple):
    """A cell's state: `hidden`, and for an LSTM `cell`."""

    hidden: Array
    cell: Array | None = None


def checked(name: str, array: object, dtype: FloatType, shape: Shape) -> Array:
    """Return `array` if it is dense, and as described. A name in `shape` is any size above 0."""
    if not isinstance(array, np.ndarray):
        raise RnnError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.dtype != dtype:
        raise RnnError(f"{name} must have dtype {dtype}, not {array.dtype}")
    if array.shape != shape:
        require_shape(name, array, shape)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned):
        raise RnnError(f"{name} must be C-contiguous and aligned: pass a copy in C order")
    return array


def require_shape(name: str, array: Array, shape: Shape) -> None:
    fits = array.ndim == len(shape) and array.size > 0
    for size, wanted in zip(array.shape, shape, strict=False):
        fits = fits and (size == wanted or isinstance(wanted, str))
    if not fits:
        raise RnnError(f"{name} must have shape ({', '.join(map(str, shape))}), not {array.shape}")


def checked_state(name: str, state: State, dtype: FloatType, shape: Shape, *, lstm: bool) -> State:
    if not isinstance(state, State):
        raise RnnError(f"{name} must be a State, not {type(state).__name__}")
    checked(f"{name}.hidden", state.hidden, dtype, shape)
    if lstm:
        checked(f"{name}.cell", state.cell, dtype, shape)
    elif state.cell is not None:
        raise RnnError(f"{name}.cell must be None: a GRU has no cell state")
    return state
