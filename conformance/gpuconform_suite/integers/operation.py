"""How an integer operation is spelt, and what it must return."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuconform.report.model import ProfileName
from gpuconform.scalars import INTEGERS, WIDTHS, Scalar
from gpuconform_suite.shared.forms import DTYPES, Array, Form
from gpuconform_suite.shared.samples import (
    around_powers_of_two,
    edge_integers,
    generator,
    random_integers,
)

SCALAR, VECTORS = WIDTHS[:1], WIDTHS[1:]
_COUNT = 1024
_SIMULATED_COUNT = 48


@dataclass(frozen=True)
class Operation:
    name: str
    """Operations of one name share a check."""
    body: str
    function: Callable[..., int | None]
    """Takes the ``Scalar`` and the operands. The result is wrapped; ``None`` is undefined."""
    types: Collection[str] = tuple(INTEGERS)
    widths: Sequence[int] = WIDTHS
    result: Callable[[str], str] = str
    """The result's type, given the operands'."""
    narrow: Callable[..., Sequence[Array]] | None = None
    """Moves operands into the domain, where leaving out the others would leave too few."""
    profile: ProfileName = "smoke"

    @property
    def arity(self) -> int:
        return self.function.__code__.co_argcount - 1

    def forms(self, type_name: str, widths: Iterable[int]) -> tuple[Form, ...]:
        if type_name not in self.types:
            return ()
        operands, result = (type_name,) * self.arity, self.result(type_name)
        return tuple(Form(self.body, operands, result, w) for w in widths if w in self.widths)

    def cases(self, type_name: str, few: bool, seed: int | None) -> tuple[list[Array], Array]:
        """Return operands at which the result is defined, and the results."""
        kind, result_type = INTEGERS[type_name], self.result(type_name)
        operands: Sequence[Array] = draw(type_name, self.arity, few, seed)
        if self.narrow:
            operands = self.narrow(kind, *operands)
        rows = zip(*(values.tolist() for values in operands), strict=True)
        results = [self.function(kind, *row) for row in rows]
        defined = np.array([result is not None for result in results])
        patterns = np.array([r % 2**64 for r in results if r is not None], np.uint64)
        return [values[defined] for values in operands], patterns.astype(DTYPES[result_type])


def by_type(
    name: str,
    bodies: Mapping[str, str],
    function: Callable[..., int | None],
    narrow: Callable[..., Sequence[Array]] | None = None,
) -> list[Operation]:
    """An operation that each type spells in its own way."""
    return [Operation(name, body, function, [t], narrow=narrow) for t, body in bodies.items()]


def shift_counts(kind: Scalar, x: Array, y: Array) -> Sequence[Array]:
    return x, y % kind.bits


def low_24_bits(kind: Scalar, x: Array, y: Array, *addend: Array) -> Sequence[Array]:
    return x << 8 >> 8, y << 8 >> 8, *addend


@lru_cache(maxsize=64)
def draw(type_name: str, arity: int, few: bool, seed: int | None) -> tuple[Array, ...]:
    """Every combination of edge values, and then a bulk."""
    rng, count = generator(seed), _SIMULATED_COUNT if few else _COUNT
    edges = edge_integers(type_name, few=arity == 3 or (few and arity == 2))
    if arity == 1 and not few:
        every_byte = np.arange(256).astype(edges.dtype)
        edges = np.concatenate([edges, around_powers_of_two(type_name), every_byte])
    grids = np.meshgrid(*[edges] * arity, indexing="ij")
    operands = [np.append(grid, random_integers(rng, type_name, count)) for grid in grids]
    if arity > 1:
        # Every small count and divisor, each against several values.
        small = np.resize(np.arange(-2, 67), count // 4).astype(edges.dtype)
        operands[1][-len(small) :] = small
    return tuple(operands)
