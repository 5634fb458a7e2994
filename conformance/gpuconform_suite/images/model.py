"""How an image is sampled, in NumPy. OpenCL's samplers and CUDA's textures follow the same rules.

``texels`` has the shape (depth, height, width, 4), less the axes that the image lacks, and
``points`` has a row (x, y, z) for each sample. CUDA calls ``repeat`` wrap, ``mirrored_repeat``
mirror, ``clamp_to_edge`` clamp, and ``clamp`` border.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

ADDRESSING = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
_PERIODIC = ("repeat", "mirrored_repeat")


@dataclass(frozen=True)
class Sampling:
    addressing: str = "clamp_to_edge"
    normalized: bool = False
    linear: bool = False

    def __str__(self) -> str:
        words = ["linear" if self.linear else "nearest", self.addressing]
        return "-".join(words + ["normalized"] * self.normalized)


SAMPLINGS = tuple(
    Sampling(addressing, normalized, linear)
    for linear in (False, True)
    for addressing in ADDRESSING
    for normalized in (False, True)
    if normalized or addressing not in _PERIODIC
)
"""Every defined combination: only normalized coordinates repeat."""


def sample(
    texels: NDArray[Any], points: NDArray[Any], sampling: Sampling, border: ArrayLike = 0
) -> NDArray[Any]:
    """Return the colour at each point: a texel, or under a linear filter a float64 blend."""
    size = np.array(texels.shape[-2::-1])
    position = points.astype(np.float64) * (size if sampling.normalized else 1)
    if not sampling.linear:
        return _fetch(texels, np.floor(position), sampling.addressing, border)
    first = np.floor(position - 0.5)
    fraction = position - 0.5 - first
    blend = np.zeros((len(points), texels.shape[-1]))
    for corner in itertools.product((0, 1), repeat=size.size):
        weight = np.where(corner, fraction, 1 - fraction).prod(axis=1, keepdims=True)
        blend += weight * _fetch(texels, first + corner, sampling.addressing, border)
    return blend


def sample_layers(
    layers: NDArray[Any], points: NDArray[Any], sampling: Sampling, border: ArrayLike = 0
) -> NDArray[Any]:
    """Sample an array of images. The last coordinate selects the nearest layer that exists."""
    chosen = np.clip(np.rint(points[:, -1]), 0, len(layers) - 1).astype(int)
    each = np.stack([sample(layer, points[:, :-1], sampling, border) for layer in layers])
    return each[chosen, np.arange(len(points))]  # type: ignore[no-any-return]


def draw_points(
    size: tuple[int, ...], sampling: Sampling, count: int, seed: int = 0
) -> NDArray[np.float32]:
    """Return points in and, where that is defined, up to two sizes around an image.

    Each lies an odd number of sixteenths into its texel. No rounding then changes the nearest
    texel, and the eight fractional bits of a hardware filter hold its weights.
    """
    extent = np.array(size)
    low, high = -2 * extent * 8, 3 * extent * 8
    if sampling.addressing == "none":
        margin = 4 * sampling.linear
        low, high = np.full_like(extent, margin), extent * 8 - margin
    rng = np.random.default_rng(seed)
    eighths = rng.integers(low, high, (count, extent.size))
    # Outside a volume most points would miss on some axis, so half of them stay close.
    close = rng.integers(np.maximum(low, -8), np.minimum(high, extent * 8 + 8), eighths.shape)
    eighths[::2] = close[::2]
    position = (2 * eighths + 1) / 16
    return np.asarray(position / extent if sampling.normalized else position, np.float32)


def _fetch(
    texels: NDArray[Any], whole: NDArray[Any], addressing: str, border: ArrayLike
) -> NDArray[Any]:
    size, index = np.array(texels.shape[-2::-1]), whole.astype(np.int64)
    if addressing == "repeat":
        index %= size
    elif addressing == "mirrored_repeat":
        index %= 2 * size
        index = np.minimum(index, 2 * size - 1 - index)
    inside = np.clip(index, 0, size - 1)
    colours: NDArray[Any] = texels[tuple(inside.T[::-1])]
    if addressing == "clamp":
        colours[(inside != index).any(axis=1)] = border
    return colours
