"""Seeds; and integer operands: those at which carries, signs and roundings change, and a bulk."""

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
