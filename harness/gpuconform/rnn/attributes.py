"""What a cell kernel is specialised to, normalised so that equal requests compare equal."""

from dataclasses import dataclass
from enum import StrEnum
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.errors import InputError

Array = NDArray[np.floating[Any]]
FloatType = np.dtype[np.floating[Any]]

SIGMOID_MIN = -40.0
SIGMOID_MAX = 13.0


class RnnError(InputError):
    """An attribute, array or weight that the recurrent kernels cannot take."""


class Activation(StrEnum):
    """The functions that may stand in any position of a cell."""

    SIGMOID = "sigmoid"
    TANH = "tanh"
    RELU = "relu"
    IDENTITY = "identity"

    @classmethod
    def parse(cls, name: str) -> "Activation":
        """Ignore case, and read the empty string as identity, as PaddlePaddle spells it."""
        if isinstance(name, str) and name.lower() in ("", *cls):
            return cls(name.lower() or cls.IDENTITY)
        raise RnnError(f"unknown activation {name!r}: choose from {', '.join(cls)}")


class Step(StrEnum):
    """One time step's element-wise work."""

    LSTM_FIRST = "lstm_first"
    LSTM_NEXT = "lstm_next"
    GRU_FIRST = "gru_first"
    GRU_PART1 = "gru_part1"
    GRU_PART2 = "gru_part2"
    GRU_RESET_AFTER = "gru_reset_after"

    def __init__(self, label: str) -> None:
        self.is_lstm = label.startswith("lstm")
        self.is_first = label.endswith("first")
        """Whether the step runs without a previous state."""
        self.blocks = 4 if self.is_lstm or label.endswith("reset_after") else 3
        """How many blocks of `width` values make a row of gates."""


class Variant(NamedTuple):
    """The attributes that shape machine code. Width is a run-time argument of that code."""

    is_lstm: bool
    dtype: FloatType
    gate: Activation
    candidate: Activation
    cell: Activation = Activation.IDENTITY
    peephole: bool = False


@dataclass(frozen=True)
class Attributes:
    """The key of the kernel pool. Make one with `lstm` or `gru`, which normalise and validate."""

    width: int
    variant: Variant

    @classmethod
    def lstm(
        cls,
        width: int,
        gate: str = "sigmoid",
        candidate: str = "tanh",
        cell: str = "tanh",
        *,
        peephole: bool = False,
        dtype: DTypeLike = np.float32,
    ) -> "Attributes":
        parse = Activation.parse
        variant = Variant(
            True, float_type(dtype), parse(gate), parse(candidate), parse(cell), bool(peephole)
        )
        return cls(positive("width", width), variant)

    @classmethod
    def gru(
        cls,
        width: int,
        gate: str = "sigmoid",
        candidate: str = "tanh",
        *,
        dtype: DTypeLike = np.float32,
    ) -> "Attributes":
        parse = Activation.parse
        variant = Variant(False, float_type(dtype), parse(gate), parse(candidate))
        return cls(positive("width", width), variant)

    @property
    def dtype(self) -> FloatType:
        return self.variant.dtype

    @property
    def kind(self) -> str:
        return "lstm" if self.variant.is_lstm else "gru"

    def __str__(self) -> str:
        variant = self.variant
        parts = [self.kind, self.dtype.name, f"width {self.width}", variant.gate, variant.candidate]
        if variant.is_lstm:
            parts += [variant.cell, "peepholes" if variant.peephole else "no peepholes"]
        return ", ".join(parts)


def float_type(dtype: DTypeLike) -> FloatType:
    for supported in (np.dtype(np.float32), np.dtype(np.float64)):
        if dtype is not None and supported == dtype:
            return supported
    raise RnnError(f"dtype must be float32 or float64, not {dtype!r}")


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise RnnError(f"{name} must be a positive integer, not {value!r}")
    return int(value)
