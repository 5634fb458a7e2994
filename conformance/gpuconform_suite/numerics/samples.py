"""Floating-point operands: every special value, and a bulk that reaches every binade.

Only exact operations shape them, so that a seed gives the same bits on every host.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from gpuconform_suite.shared.forms import DTYPES, Array
from gpuconform_suite.shared.samples import generator

Operands = tuple[Array, ...]
Sampler = Callable[[Generator, np.dtype[Any], int], Operands]

_COUNTS = (-(2**31), -1000, -150, -4, -3, -2, -1, 0, 1, 2, 3, 4, 127, 1000, 2**31 - 1)


@lru_cache(maxsize=32)
def draw(sampler: Sampler, type_name: str, count: int, seed: int | None) -> Operands:
    return sampler(generator(seed), DTYPES[type_name], count)


def special_values(dtype: np.dtype[Any], few: bool = False) -> Array:
    info = np.finfo(dtype)
    eps, tiny, least = float(info.eps), float(info.tiny), float(info.smallest_subnormal)
    sizes = [0, tiny / 2, 1, float(info.max), np.inf]
    if not few:
        sizes += [least, tiny - least, tiny, 0.5 - eps / 4, 0.5, 1 - eps / 2, 1 + eps]
        sizes += [1.5, 2, 2.5, 3, 1 / eps - 0.5, 1 / eps + 1, 2 / eps]
    return np.array([*sizes, *np.negative(sizes, dtype=float), np.nan], dtype)


def spread(rng: Generator, dtype: np.dtype[Any], count: int) -> Array:
    """Finite values: of any size, of everyday size, and next to where algorithms change."""
    info = np.finfo(dtype)
    least, reach = info.minexp - info.nmant, info.maxexp + info.nmant
    mantissas = 1 + rng.random(count)
    kinds = [
        np.ldexp(mantissas, rng.integers(least, info.maxexp, count)),
        np.ldexp(mantissas, rng.integers(-30, 30, count)),
        np.ldexp(mantissas, rng.integers(-8, 8, count)),
        rng.random(count) * rng.choice([1, 2], count),
        rng.random(count) * rng.choice([4, 16, 48], count),
        rng.random(count) * reach,
        1 + np.ldexp(mantissas - 1.5, -rng.integers(0, info.nmant, count)),
        nudged(rng, _landmarks(rng, dtype, count).astype(dtype)),
    ]
    values = np.choose(rng.integers(0, len(kinds), count), kinds) * rng.choice([-1, 1], count)
    return _finite(values.astype(dtype))


def nudged(rng: Generator, values: Array) -> Array:
    """Move a third of the values one step up, and a third one step down."""
    towards = np.choose(rng.integers(0, 3, len(values)), [values, -np.inf, np.inf])
    moved: Array = np.nextafter(values, towards.astype(values.dtype))
    return moved


def singles(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """With the whole numbers and their neighbours, where poles and zeros lie."""
    whole = np.arange(-(count // 44), count // 44 + 1).astype(dtype)
    neighbours = [np.nextafter(whole, dtype.type(side)) for side in (-np.inf, np.inf)]
    return (np.concatenate([special_values(dtype), whole, *neighbours, spread(rng, dtype, count)]),)


def pairs(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """Half of the pairs are related, so that they cancel, tie or divide evenly.

    Equal subnormals come last.
    """
    x, y = spread(rng, dtype, count), spread(rng, dtype, count)
    ratios = rng.choice([-1, 1, 2, -0.5, 1 / 3, 0.4, 2.0 ** -(np.finfo(dtype).nmant + 1)], count)
    related = _finite(nudged(rng, (x * ratios).astype(dtype)))
    twins = np.linspace(0, float(np.finfo(dtype).tiny), count // 32).astype(dtype)
    bulk = [np.append(x, twins), np.append(_either(rng, y, related), twins)]
    return _joined([special_values(dtype)] * 2, bulk)


def triples(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """Half of the addends cancel the product, which only a fused operation survives."""
    x, y, z = (spread(rng, dtype, count // 4) for _ in range(3))
    cancelling = _finite(nudged(rng, -x * y))
    return _joined([special_values(dtype, few=True)] * 3, [x, y, _either(rng, z, cancelling)])


def powers(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """Exponents that keep most powers in range, and are whole for most negative bases."""
    x = spread(rng, dtype, count)
    size = np.abs(x.astype(np.float64))
    about_log = np.where((size > 0.5) & (size < 2), np.abs(size - 1), np.abs(np.frexp(size)[1]) + 1)
    y = _finite((rng.random(count) * 2 - 1) * np.finfo(dtype).maxexp / about_log)
    y = np.where(x < 0, np.rint(y), _either(rng, y, rng.integers(-12, 13, count) / 2))
    return _joined([special_values(dtype)] * 2, [x, _finite(y.astype(dtype))])


def counted(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """A value and an ``int``."""
    reach = 2 * np.finfo(dtype).maxexp
    n = _either(rng, rng.integers(-12, 13, count), rng.integers(-reach, reach, count))
    edges = [special_values(dtype), np.array(_COUNTS, np.int32)]
    return _joined(edges, [spread(rng, dtype, count), n.astype(np.int32)])


def scalings(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """As ``counted``, but half of the bulk is scaled to a subnormal, where the result rounds."""
    info = np.finfo(dtype)
    x, n = counted(rng, dtype, count)
    to_subnormal = info.minexp - rng.integers(0, info.nmant + 2, count) - np.frexp(x[-count:])[1]
    n[-count:] = _either(rng, n[-count:], to_subnormal)
    return x, n


def everyday(rng: Generator, dtype: np.dtype[Any], count: int) -> Operands:
    """Three operands between 1/8 and 8 in size, from which nothing overflows or underflows."""
    sizes = np.ldexp(1 + rng.random((3, count)), rng.integers(-3, 3, (3, count)))
    return tuple((sizes * rng.choice([-1, 1], (3, count))).astype(dtype))


def _landmarks(rng: Generator, dtype: np.dtype[Any], count: int) -> Array:
    info = np.finfo(dtype)
    whole = np.floor(np.ldexp(rng.random(count), rng.integers(1, info.nmant + 3, count)))
    small = rng.integers(1, 130, count)
    binades = np.ldexp(1.0, rng.integers(info.minexp, info.maxexp, count))
    return np.choose(rng.integers(0, 4, count), [whole / 2, small / 4, small * np.pi / 4, binades])


def _either(rng: Generator, first: Array, second: Array) -> Array:
    return np.where(rng.random(len(first)) < 0.5, first, second)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, values.dtype.type(0.75))


def _joined(edges: list[Array], bulk: list[Array]) -> Operands:
    """Every combination of the edge values, and then the bulk."""
    grids = np.meshgrid(*edges, indexing="ij")
    return tuple(np.concatenate([g.ravel(), b]) for g, b in zip(grids, bulk, strict=True))
