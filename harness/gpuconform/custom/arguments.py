"""Turning a manifest's argument entries into values."""

import math
from functools import singledispatch
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.custom.cases import Input, Output, Value
from gpuconform.custom.manifest import (
    InputEntry,
    LocalEntry,
    ManifestError,
    OutputEntry,
    ScalarEntry,
)
from gpuconform.kernel import LocalMemory


@singledispatch
def resolve(entry: object, folder: Path) -> Value:
    """Return an entry's value, with its files read from ``folder``."""
    raise TypeError(f"{entry!r} is no argument entry")


@resolve.register
def _scalar(entry: ScalarEntry, folder: Path) -> bytes:
    lanes = as_tuple(entry.value)
    if np.dtype(entry.type).kind in "iu" and any(isinstance(lane, float) for lane in lanes):
        raise ManifestError(f"{entry.value} is not of type {entry.type}")
    try:
        with np.errstate(over="raise"):
            return np.array(lanes, entry.type).tobytes()
    except (OverflowError, FloatingPointError):
        raise ManifestError(f"{entry.value} does not fit in {entry.type}") from None


@resolve.register
def _input(entry: InputEntry, folder: Path) -> Input:
    return Input(_read_array(folder / entry.file))


@resolve.register
def _local(entry: LocalEntry, folder: Path) -> LocalMemory:
    return LocalMemory(entry.bytes)


@resolve.register
def _output(entry: OutputEntry, folder: Path) -> Output:
    initial, expected = (
        None if name is None else _read_array(folder / name)
        for name in (entry.initial, entry.expected)
    )
    given = [array for array in (initial, expected) if array is not None]
    if not given and (entry.type is None or entry.shape is None):
        raise ManifestError("an output needs `expected`, `initial`, or both `type` and `shape`")
    dtype = np.dtype(entry.type or given[0].dtype)
    shape = (given[0].shape if entry.shape is None else as_tuple(entry.shape)) or (1,)
    for array in given:
        _require_comparable(array, shape)
    if initial is not None and initial.dtype != dtype:
        raise ManifestError(f"`initial` holds {initial.dtype}, but `type` is {dtype}")
    if expected is not None and not np.can_cast(expected.dtype, dtype, "same_kind"):
        raise ManifestError(f"`expected` holds {expected.dtype}, but the output is of {dtype}")
    initial, expected = (None if a is None else a.reshape(shape) for a in (initial, expected))
    return Output(dtype, shape, initial, expected, entry.rtol, entry.atol)


def as_tuple(one_or_more: Any) -> tuple[Any, ...]:
    return tuple(one_or_more) if isinstance(one_or_more, list) else (one_or_more,)


def _require_comparable(array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if array.dtype.kind not in "iufc":
        raise ManifestError(f"an output holds numbers, not {array.dtype}")
    if array.size != math.prod(shape):
        raise ManifestError(f"an array of shape {array.shape} cannot be an output of {shape}")


def _read_array(path: Path) -> NDArray[Any]:
    """Map the file first, so that a header that claims terabytes is refused, not allocated."""
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ManifestError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError, TokenError) as error:
        raise ManifestError(f"{path} is not a .npy file of plain values: {error}") from None
    if not mapped.size:
        raise ManifestError(f"{path} holds no element")
    return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
