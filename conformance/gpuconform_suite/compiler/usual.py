"""Kernels as people write them: their spellings, their inputs and what NumPy makes of those."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpuconform.loader import Source
from gpuconform_suite.shared.forms import Array

Draw = Callable[[np.random.Generator, int], Array]
LARGEST = 0
"""As a size: the largest group that the driver allows the kernel."""


class Usual(NamedTuple):
    ways: dict[str, tuple[int, ...]]
    """The spellings, in the order of ``WAY``, each with its sizes of group."""
    draw: Draw
    """It makes one group's input."""
    reference: Callable[[Array, int], Array]
    """It takes that input, and the number of the spelling."""
    headers: tuple[str, ...] = ()
    may_spin: bool = False
    """Whether it has an endless loop that it never enters, and so a hang to fear."""


def source_of(name: str, way: int, size: int, common: Sequence[str] = ("spellings.h",)) -> Source:
    files = (*common, "usual.h", *KERNELS[name].headers, f"{name}.kernel")
    return Source.from_fixture(*(f"compiler/{file}" for file in files), WAY=way, SIZE=size)


def _words(each: int) -> Draw:
    return lambda random, size: random.integers(0, 2**32, each * size, np.uint32)


def _reals(random: np.random.Generator, size: int) -> Array:
    return (random.integers(-256, 256, 2 * size) / 64).astype(np.float32)


def _carrying_words(random: np.random.Generator, size: int) -> Array:
    edges = random.choice(np.array([0, 1, 2**31, 2**32 - 1, 2**32 - 1], np.uint32), 8 * size)
    return np.where(random.random(8 * size) < 0.5, edges, _words(8)(random, size))


def _compressed_rows(random: np.random.Generator, size: int) -> Array:
    starts = np.cumsum([0, *random.integers(0, 5, size)])
    parts = starts, _words(1)(random, size), random.integers(0, size, 4 * size)
    return np.concatenate([*parts, _words(4)(random, size)]).astype(np.uint32)


def _sparse_product(given: Array, way: int) -> Array:
    size = len(given) // 10
    starts, x, columns, values = np.split(given, [size + 1, 2 * size + 1, 6 * size + 1])
    sums = np.cumsum(np.insert(values * x[columns], 0, 0), dtype=np.uint32)
    return np.array(np.diff(sums[starts]))


def _filtered(line: Array, way: int) -> Array:
    for _ in range(3):
        padded = np.pad(line, 1, "edge")
        line = padded[:-2] + 2 * line + padded[2:]
    return line


def _transform(x: Array, way: int) -> Array:
    exponents = np.outer(*[np.arange(len(x))] * 2) * (256 // len(x)) % 256
    return np.array(np.array([pow(3, n, 257) for n in range(256)])[exponents] @ (x % 257) % 257)


def _softmax(row: Array, way: int) -> Array:
    powers = np.exp(row.astype(float))
    return np.array(powers / powers.sum())


def _hashes(keys: Array, way: int) -> Array:
    octets = keys.astype("<u4").view(np.uint8).reshape(-1, 16)
    hashes = np.full(len(octets), 0x811C9DC5, np.uint32)
    for at in range(15, 0, -1):
        mixed = (hashes ^ octets[:, at]) * np.uint32(0x01000193)
        hashes = np.where(at <= octets[:, 0] & 15, mixed << 13 | mixed >> 19, hashes)
    return hashes ^ hashes >> 16


def _long_products(words: Array, way: int) -> Array:
    numbers = [int.from_bytes(n.tobytes(), "little") for n in words.astype("<u4").reshape(-1, 4)]
    products = (a * b for a, b in zip(numbers[::2], numbers[1::2], strict=True))
    return np.frombuffer(b"".join(product.to_bytes(32, "little") for product in products), "<u4")


def _butterflies(given: Array, way: int) -> Array:
    a, b, *twiddles = (given & 31).reshape(4, -1)
    for twiddle in twiddles:
        a, b = a + twiddle * b, a - twiddle * b
    return np.concatenate([a, b])


def _band_sums(x: Array, way: int) -> Array:
    rows, columns = np.indices((len(x), len(x)))
    return np.array((x * ((2 * rows - len(x) <= columns) & (columns <= rows))).sum(1, np.uint32))


def _least_distances(words: Array, way: int) -> Array:
    slope, x, y = (words.astype(int) >> shift & mask for shift, mask in ((0, 3), (2, 63), (8, 63)))
    steps = np.arange(-64, 65)[:, None]
    return np.array(((slope * steps - x + 32) ** 2 + (steps - y + 32) ** 2).min(0))


def _team_words(x: Array, way: int) -> Array:
    places = np.arange(len(x), dtype=np.uint32)
    return np.array(x[places - places % 6] + places % 6)


def _looked_up(given: Array, way: int) -> Array:
    x, keys = given.reshape(2, -1)
    first, second = keys % 2, keys // 2 % 2
    is_replaced = second == (first if way else 1)
    return np.concatenate([x * (first + 1), np.where(is_replaced, 7, x * (second + 1))])


def _final_states(given: Array, way: int) -> Array:
    tickets, keys = given.reshape(2, -1)
    series = [(5 ** (attempts * len(keys)) - 1) // 4 % 2**32 for attempts in (4, 3, 2, 1)]
    return np.array(np.array(series, np.uint32)[tickets % 4] * np.minimum(keys, 2**31))


_ANY, _POWERS = (24, 7, 100, 1, 256), (32, 128, 2)
KERNELS = {
    "reduction": Usual(
        {"sequential": _POWERS, "interleaved": _ANY, "folded": _ANY, "unrolled": (16, 7, 1, 12)},
        _words(3),
        lambda x, way: x[:-1].sum(dtype=np.uint32, keepdims=True),
    ),
    "scan": Usual(
        {"in place": _ANY, "two buffers": _ANY, "tree": _ANY},
        _words(1),
        lambda x, way: np.cumsum(x, dtype=np.uint32),
    ),
    "sort": Usual(
        {"bitonic": _POWERS, "odd-even": _ANY, "by rank": _ANY},
        _words(1),
        lambda x, way: np.sort(x),
    ),
    "histogram": Usual(
        {"atomic": _ANY, "private counts": _ANY},
        _words(4),
        lambda x, way: np.bincount(x >> 28, minlength=16),
    ),
    "stencil": Usual({"halo": _ANY, "clamped": _ANY}, _words(1), _filtered),
    "transpose": Usual(
        {"padded": _ANY, "in place": _ANY}, _words(5), lambda x, way: x.reshape(5, -1).T.ravel()
    ),
    "fft": Usual({"Cooley-Tukey": _POWERS, "Stockham": _POWERS}, _words(2), _transform),
    "softmax": Usual({"tree": _ANY, "serial": _ANY}, _reals, _softmax, ("rows.h",)),
    "normalisation": Usual(
        {"tree": _ANY, "serial": _ANY},
        _reals,
        lambda x, way: x / np.sqrt(np.mean(x.astype(float) ** 2) + 0.25),
        ("rows.h",),
    ),
    "sparse_product": Usual({"scalar": _ANY, "shared": _ANY}, _compressed_rows, _sparse_product),
    "hash": Usual({"loop": _ANY, "switch": _ANY}, _words(4), _hashes),
    "long_product": Usual({"wide": _ANY, "mul_hi": _ANY}, _carrying_words, _long_products),
    "bit_sets": Usual({"of ids": (1, 24), "inline": (1, 24)}, _words(1), lambda x, way: x),
    "butterflies": Usual(
        {"fused doubles": (64, 7), "doubles": (24, 64), "fused floats": (7, 24, 64)},
        _words(4),
        _butterflies,
    ),
    "affine_loops": Usual({"clipped": (5, 16, 100), "tiled": _ANY}, _words(1), _band_sums),
    "descent": Usual({"do": (1, 24), "for": (1, 24)}, _words(1), _least_distances),
    "assertions": Usual(
        {"uniform": (24,), "by work-item": (7,)}, _words(1), _team_words, may_spin=True
    ),
    "eviction": Usual({"fixed slot": _POWERS, "same slot": _ANY}, _words(2), _looked_up),
    "retries": Usual({"break": _POWERS, "do": _ANY}, _words(2), _final_states),
    "window": Usual(
        {"static": _ANY, "external": _ANY}, _words(1), lambda x, way: x + np.roll(x, -2)
    ),
    "private_table": Usual(
        {"4 KiB": (LARGEST, 24), "384 bytes": (LARGEST, 24)},
        _words(1),
        lambda x, way: x * (x[::-1] % (96 if way else 1024) | 1),
    ),
}
