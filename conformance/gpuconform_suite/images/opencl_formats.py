"""OpenCL's image formats: which colour the bytes of a texel stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl

Bytes = NDArray[np.uint8]
Colours = NDArray[np.float64]


@dataclass(frozen=True)
class ChannelType:
    code: int
    dtype: str
    kind: str = "f"
    """The suffix of its read and write functions."""
    fields: tuple[tuple[int, int], ...] = ()
    """The lowest bit and the width of each channel, where one word packs them all."""

    @property
    def is_normalized(self) -> bool:
        return self.kind == "f" and self.dtype[0] != "f"


TYPES = {
    "unorm_int8": ChannelType(cl.UNORM_INT8, "u1"),
    "unorm_int16": ChannelType(cl.UNORM_INT16, "u2"),
    "snorm_int8": ChannelType(cl.SNORM_INT8, "i1"),
    "snorm_int16": ChannelType(cl.SNORM_INT16, "i2"),
    "half_float": ChannelType(cl.HALF_FLOAT, "f2"),
    "float": ChannelType(cl.FLOAT, "f4"),
    "signed_int8": ChannelType(cl.SIGNED_INT8, "i1", "i"),
    "signed_int16": ChannelType(cl.SIGNED_INT16, "i2", "i"),
    "signed_int32": ChannelType(cl.SIGNED_INT32, "i4", "i"),
    "unsigned_int8": ChannelType(cl.UNSIGNED_INT8, "u1", "ui"),
    "unsigned_int16": ChannelType(cl.UNSIGNED_INT16, "u2", "ui"),
    "unsigned_int32": ChannelType(cl.UNSIGNED_INT32, "u4", "ui"),
    "unorm_short_565": ChannelType(cl.UNORM_SHORT_565, "u2", "f", ((11, 5), (5, 6), (0, 5))),
    "unorm_short_555": ChannelType(cl.UNORM_SHORT_555, "u2", "f", ((10, 5), (5, 5), (0, 5))),
    "unorm_int_101010": ChannelType(cl.UNORM_INT_101010, "u4", "f", ((20, 10), (10, 10), (0, 10))),
    "unorm_int_101010_2": ChannelType(
        cl.UNORM_INT_101010_2, "u4", "f", ((22, 10), (12, 10), (2, 10), (0, 2))
    ),
}
ORDERS: dict[str, tuple[int, tuple[int | None, ...]]] = {
    "R": (cl.R, (0, None, None, None)),
    "A": (cl.A, (None, None, None, 0)),
    "RG": (cl.RG, (0, 1, None, None)),
    "RA": (cl.RA, (0, None, None, 1)),
    "RGB": (cl.RGB, (0, 1, 2, None)),
    "RGBA": (cl.RGBA, (0, 1, 2, 3)),
    "BGRA": (cl.BGRA, (2, 1, 0, 3)),
    "ARGB": (cl.ARGB, (1, 2, 3, 0)),
    "ABGR": (cl.ABGR, (3, 2, 1, 0)),
    "INTENSITY": (cl.INTENSITY, (0, 0, 0, 0)),
    "LUMINANCE": (cl.LUMINANCE, (0, 0, 0, None)),
    "sRGBA": (cl.sRGBA, (0, 1, 2, 3)),
    "sBGRA": (cl.sBGRA, (2, 1, 0, 3)),
    "DEPTH": (cl.DEPTH, (0, None, None, None)),
}
"""Each order's code, and the stored channel that gives red, green, blue and alpha."""
RESULTS = {"f": np.float32, "i": np.int32, "ui": np.uint32}
ABSENT = (0, 0, 0, 1)
"""What the components read as that an order does not store."""


@dataclass(frozen=True)
class Format:
    order: str
    type_name: str

    @property
    def type(self) -> ChannelType:
        return TYPES[self.type_name]

    @property
    def codes(self) -> tuple[int, int]:
        return ORDERS[self.order][0], self.type.code

    @property
    def stored(self) -> list[int]:
        """The components of a colour that the format stores."""
        return [at for at, source in enumerate(ORDERS[self.order][1]) if source is not None]

    @property
    def _sources(self) -> list[int]:
        return [source for source in ORDERS[self.order][1] if source is not None]

    @property
    def size(self) -> int:
        words = 1 if self.type.fields else max(self._sources) + 1
        return words * np.dtype(self.type.dtype).itemsize

    @property
    def is_srgb(self) -> bool:
        return self.order.startswith("s")

    @property
    def is_defined(self) -> bool:
        """Whether the standard lets the order go with the type."""
        if self.type.fields or self.order == "RGB":
            return len(self.type.fields) == len(self.order) and self.order in ("RGB", "RGBA")
        if self.order in ("BGRA", "ARGB", "ABGR"):
            return self.size == 4
        return self.type.kind == "f" or self.order not in ("INTENSITY", "LUMINANCE")

    @property
    def border(self) -> tuple[int, ...]:
        return 0, 0, 0, int(3 not in self.stored)

    @property
    def steps(self) -> Colours:
        """For each stored component of a normalized format, the integer that stands for 1."""
        if fields := self.type.fields:
            return np.array([2.0 ** fields[source][1] - 1 for source in self._sources])
        return np.full(len(self.stored), float(np.iinfo(self.type.dtype).max))

    def draw(self, shape: tuple[int, ...], seed: int = 0) -> Bytes:
        """Return texels, of which the first have extreme channels. Floats are normal numbers."""
        rng, dtype = np.random.default_rng(seed), np.dtype(self.type.dtype)
        shape = (*shape, self.size // dtype.itemsize)
        words: NDArray[Any]
        if dtype.kind == "f":
            words = (rng.choice([-1, 1], shape) * rng.uniform(0.01, 100, shape)).astype(dtype)
        else:
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            words = rng.integers(least, most, shape, dtype, endpoint=True)
            words.flat[1:6:2] = least, most, 0
        return words.view(np.uint8)

    def colours(self, texels: Bytes, offset: float = 0) -> Colours:
        """Return the colours of texels, as if ``offset`` were added to each stored channel."""
        channels = np.ascontiguousarray(texels).view(self.type.dtype)
        if fields := self.type.fields:
            channels = np.concatenate([channels >> low & 2**bits - 1 for low, bits in fields], -1)
        values = channels[..., self._sources].astype(np.float64) + offset
        if self.type.is_normalized:
            values = np.maximum(values / self.steps, -1)
        if self.is_srgb:
            coded = values[..., :3]
            curve = ((coded + 0.055) / 1.055) ** 2.4
            values[..., :3] = np.where(coded <= 0.04045, coded / 12.92, curve)
        colours = np.full((*values.shape[:-1], 4), ABSENT, np.float64)
        colours[..., self.stored] = values
        return colours

    def read_bound(self, texels: Bytes) -> Colours:
        """Return the error of a read: 2 ulp for a normalized channel, and half a step for sRGB."""
        colours = self.colours(texels)
        bound = np.abs(colours) * 2.0**-22 * self.type.is_normalized
        if self.is_srgb:
            bound[..., :3] = (self.colours(texels, 0.5) - colours)[..., :3]
        return bound

    def draw_colours(self, count: int, seed: int = 0) -> NDArray[Any]:
        """Return colours to write, among them some that must be rounded or saturated."""
        rng, shape = np.random.default_rng(seed), (count, 4)
        colours: NDArray[Any]
        if self.type.kind != "f":
            words = rng.integers(0, 2**32, shape, np.uint32).view(RESULTS[self.type.kind])
            colours = words >> rng.integers(0, 32, shape).astype(words.dtype)
        elif self.type.is_normalized:
            colours = rng.uniform(-1.25 if self.type.dtype[0] == "i" else -0.25, 1.25, shape)
        else:
            colours = rng.choice([-1, 1], shape) * rng.uniform(0.01, 100, shape)
        if self.order in ("INTENSITY", "LUMINANCE"):
            colours[:] = colours[:, :1]
        return colours.astype(RESULTS[self.type.kind])

    def after_write(self, colours: NDArray[Any], steps: float) -> tuple[Colours, Colours]:
        """Return what the stored components hold once colours are written, and within what."""
        wanted = colours[..., self.stored].astype(np.float64)
        if self.type.is_normalized:
            return np.clip(wanted, -(self.type.dtype[0] == "i"), 1), steps / self.steps
        if self.type.kind == "f":  # A half may be rounded to nearest or towards zero.
            return wanted, np.abs(wanted) * 2.0**-10 * (self.type.dtype == "f2")
        limits = np.iinfo(self.type.dtype)
        return np.clip(wanted, limits.min, limits.max), np.zeros(1)
