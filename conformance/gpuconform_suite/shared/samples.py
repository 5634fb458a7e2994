"""Seeds, and operands that can tell: those at which carries, signs and roundings change."""

import numpy as np
from numpy.random import Generator

from gpuconform.checks import pick, suite_options
from gpuconform_suite.shared.forms import DTYPES, Array

FIXED = None
"""In place of a seed: the operands that every run uses, whatever its seed or profile."""


def seeds() -> list[int | None]:
    """The fixed operands come first, so that an established fault fails alike at every seed."""
    return [FIXED, *range(pick(0, 1, 24))]


def generator(seed: int | None) -> Generator:
    return np.random.default_rng(0 if seed is None else [1 + seed, suite_options().seed % 2**64])


def edge_integers(type_name: str, few: bool = False) -> Array:
    dtype = DTYPES[type_name]
    bits = 8 * dtype.itemsize
    values = [0, 1, -1, 2, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 2 ** (bits // 2)]
    if not few:
        values += [3, -2, 7, bits - 1, bits, 2**bits // 3, 2**bits // 3 * 2, 2 ** (bits - 1) + 1]
        values += [2 ** (bits // 2) - 1, 2 ** (bits // 2 - 1), -(2 ** (bits // 2)), 2 ** (bits - 2)]
        values += [2**23 - 1, -(2**23), 2**24 - 1]
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def random_integers(rng: Generator, type_name: str, count: int) -> Array:
    """Values of every length, many with a long run of equal bits, as a tie in rounding has."""
    dtype = DTYPES[type_name]
    bits = 8 * dtype.itemsize

    def shifts(least: int, most: int) -> Array:
        return rng.integers(least, most, count, np.uint64)

    full = rng.integers(0, 2**64, count, np.uint64)
    short = full >> shifts(64 - bits, 64)
    top = rng.choice(np.array([1, 12, 25, 54], np.uint64), count)
    sparse = ((full >> (64 - top) | 1) << shifts(0, bits)) + shifts(0, 3) - 1
    values = np.choose(rng.integers(0, 4, count), [full, short, short, sparse])
    return np.where(rng.random(count) < 0.3, -values, values).astype(dtype)


def around_powers_of_two(type_name: str) -> Array:
    dtype = DTYPES[type_name]
    powers = np.uint64(1) << np.arange(8 * dtype.itemsize, dtype=np.uint64)
    values = np.concatenate([powers - 1, powers, powers + 1])
    return np.concatenate([values, -values]).astype(dtype)


def filling(type_name: str, shape: int | tuple[int, ...], seed: int = 0, spare: int = 0) -> Array:
    """Values that fit no narrower type. Up to ``2**spare`` of them have an exact sum."""
    dtype, rng = DTYPES[type_name], np.random.default_rng(seed)
    bits = np.finfo(dtype).nmant + 1 if dtype.kind == "f" else 8 * dtype.itemsize
    bits -= {"f": spare, "i": spare + 1, "u": 0}[dtype.kind]  # An unsigned sum wraps.
    sizes = rng.integers(0, 2**bits, shape, np.uint64) | np.uint64(2 ** (bits - 2) + 1)
    if dtype.kind != "u":
        return np.asarray(sizes.astype(np.int64) * rng.choice([-1, 1], shape), dtype)
    return np.asarray(sizes, dtype)


def with_neighbours(values: Array) -> Array:
    """Each value, between the one before it and the one after it in its type."""
    below, above = (np.nextafter(values, values.dtype.type(side)) for side in (-np.inf, np.inf))
    return np.stack([below, values, above], axis=-1).ravel()


def ties_beyond(values: Array) -> Array:
    """As doubles, the points half a step further from zero, where rounding to their type ties."""
    gap = np.abs(values - np.nextafter(values, values.dtype.type(0))).astype(np.float64)
    ties: Array = values + np.copysign(gap / 2, values)
    return ties
