"""Inputs whose sums and products are exact in any order, so that no tolerance is needed."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.backends import Device
from gpuconform.checks import pick, sized


def whole_numbers(
    seed: int, shape: int | tuple[int, ...], largest: int, dtype: DTypeLike
) -> NDArray[Any]:
    numbers = np.random.default_rng(seed).integers(-largest, largest + 1, shape, np.int32)
    return numbers.astype(np.float32).astype(dtype)


def length(device: Device) -> int:
    """Return an odd number of elements that takes many groups and more than one pass."""
    return sized(device, pick(100_003, 1_000_003, 4_000_037), cpu=100_003, emulator=2003)
