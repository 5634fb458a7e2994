"""Drawing the expressions of a random program."""

from collections.abc import Collection, Sequence
from random import Random

from gpuconform.scalars import Scalar
from gpuconform_suite.shared.random_programs.expressions import (
    INT,
    LONG,
    UINT,
    Apply,
    Element,
    Expression,
    Literal,
    Place,
    Variable,
    apply,
)
from gpuconform_suite.shared.random_programs.frame import Frame
from gpuconform_suite.shared.random_programs.operators import SAFE, TESTS
from gpuconform_suite.shared.random_programs.program import Storage
from gpuconform_suite.shared.samples import edge_integers

_MIXING = ("add", "subtract", "xor")


class Terms:
    """Many of its draws are undefined in some places. The interpreter decides."""

    def __init__(self, random: Random, frame: Frame, features: Collection[str]) -> None:
        self._random, self._frame, self._features = random, frame, features
        self.counters: list[Variable] = []
        """Those of the loops around the statement that is being drawn."""

    def value(self, depth: int) -> Expression:
        """Draw an integer from private data."""
        random, frame, roll = self._random, self._frame, self._random.random()
        if depth == 0:
            others = [frame.me, frame.few, *self.counters, *self.counters]
            if roll > 0.8 and self.counters:
                at = self._index(["plus"], random.choice([frame.gid, frame.few]), self.counters[-1])
                return Element(UINT, "in", at)
            return random.choice(others) if roll < 0.2 else self.place()
        if roll < 0.06:
            return self.test()
        if roll < 0.3 and frame.floats:
            return self.whole(self.real(random.choice(frame.floats).kind, 1))
        name, kind = random.choice(list(SAFE)), frame.kind()
        operands = [self.value(depth - 1) for _ in range(SAFE[name].arity)]
        if len(operands) > 1 and roll > 0.6:
            operands[-1] = self._literal(kind)
        return Apply(kind, name, tuple(operands))

    def mixed(self, place: Place, value: Expression) -> Expression:
        """Keep the old value in play, or a wrong one would soon be overwritten unseen."""
        return apply(place.kind, self._random.choice(_MIXING), place, value)

    def place(self) -> Place:
        frame, roll = self._frame, self._random.random()
        share = 0.35 if len(frame.variables) <= 4 else 0.07  # Of the array: it is slow to compile.
        if roll < share and frame.private:
            length = frame.private.length
            source = self._random.choice([*frame.variables, frame.me, frame.few, *self.counters])
            index = apply(UINT, "modulo", source, length)
            fixed = Literal(INT, self._random.randrange(length))
            return Element(UINT, "a", fixed if roll < share / 3.5 else index)
        return self._random.choice(
            frame.members if roll > 0.6 and frame.members else frame.variables
        )

    def real(self, kind: Scalar, depth: int) -> Expression:
        """Draw a floating-point number, from literals and variables of any precision."""
        random, floats = self._random, self._frame.floats
        if depth == 0:
            own = random.choice(floats).kind
            numbers = [0.25, 0.5, 1.5, 2.0, 3.0, *[2049.0] * (own.bits > 16)]
            literal = Literal(own, random.choice(numbers + [2.0**24 + 1] * (own.bits > 32)))
            small = apply(UINT, "and", self.value(0), 15)
            return self._one_of([literal, random.choice(floats), small])
        name = random.choice(
            ["plus", "minus", "times"] * 2 + ["fmin", "fmax", "fma", "floor", "fabs"]
        )
        arity = {"fma": 3, "floor": 1, "fabs": 1}.get(name, 2)
        return Apply(kind, name, tuple(self.real(kind, depth - 1) for _ in range(arity)))

    def whole(self, real: Expression) -> Expression:
        """Return an integer that holds all of a floating-point number."""
        return apply(LONG, "or", apply(real.kind, "times", real, 4), 0)

    def test(self) -> Expression:
        """Draw a condition on which work-items differ."""
        random, frame = self._random, self._frame
        me = random.choice([frame.me, *frame.axes])
        if random.random() < 0.5:
            return self._index(["less", "less", "at_least", "equal", "unequal"], me, self.uniform())
        if frame.floats and random.random() < 0.5:
            real = random.choice(frame.floats)
            return apply(real.kind, "less", real, self.real(real.kind, 0))
        name = random.choice(list(TESTS)[:5])
        return apply(frame.kind(), name, self.place(), self.value(random.randint(0, 1)))

    def uniform(self) -> Expression:
        """Draw a small number on which a group agrees: a constant, or one known at run time."""
        frame, constant = self._frame, Literal(INT, self._random.randint(1, 4))
        loaded = apply(UINT, "and", Element(UINT, "in", frame.group), 3)
        derived = self._index(["plus"], frame.group, 1)
        return self._one_of([constant, constant, frame.few, frame.few, loaded, derived])

    def uniform_test(self) -> Expression:
        left = self._random.choice([self.uniform(), self._frame.zero, *self.counters])
        return self._index(["less", "less", "at_least", "unequal"], left, self.uniform())

    def never(self) -> Expression:
        """Draw a condition that is false, though no compiler can tell."""
        frame = self._frame
        beyond = self._index(["at_least"], frame.me, frame.limit)
        by_chance = apply(UINT, "equal", Element(UINT, "in", frame.gid), frame.few)
        return self._one_of([beyond, beyond, by_chance, frame.zero])

    def always(self) -> Expression:
        """Draw a condition that is true, though it seems to differ by work-item."""
        return self._index(["less"], self._frame.me, self._frame.limit)

    def uneven(self) -> Expression:
        """Draw a small number on which work-items differ."""
        by_data = apply(UINT, "and", self._random.choice(self._frame.variables), 3)
        by_id = self._index(["modulo"], self._frame.me, self._random.randint(2, 5))
        return self._random.choice([by_data, by_id, by_id])

    def own_cell(self, array: Storage) -> Element:
        return Element(array.kind, array.name, self._frame.me)

    def distinct_cell(self, array: Storage) -> Element:
        """Draw a cell that differs for each work-item."""
        frame = self._frame
        step = self._random.choice([Literal(INT, 1), self.uniform(), *self.counters])
        rotated = self._index(["modulo"], self._index(["plus"], frame.me, step), frame.size)
        mirrored = self._index(["minus"], self._index(["minus"], frame.size, 1), frame.me)
        return Element(array.kind, array.name, self._one_of([frame.me, rotated, mirrored]))

    def any_cell(self, array: Storage) -> Element:
        frame = self._frame
        by_data = apply(UINT, "modulo", self._random.choice(frame.variables), frame.size)
        index = self._one_of([Literal(INT, 0), by_data, self._index(["over"], frame.me, 2)])
        is_distinct = self._random.random() < 0.6
        return self.distinct_cell(array) if is_distinct else Element(array.kind, array.name, index)

    def _one_of(self, choices: Sequence[Expression]) -> Expression:
        return self._random.choice(choices)

    def _index(self, names: Sequence[str], *operands: Expression | int) -> Apply:
        return apply(self._frame.index_kind, self._random.choice(names), *operands)

    def _literal(self, kind: Scalar) -> Literal:
        edge = self._random.choice(edge_integers(kind.name).tolist())
        choices = [edge, self._random.getrandbits(6), self._random.getrandbits(64)]
        return Literal(kind, kind.wrap(self._random.choice(choices)))
