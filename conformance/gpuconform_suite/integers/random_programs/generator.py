"""Growing a program from the few numbers that Hypothesis draws.

Drawing node by node would spend most of the few compilations that a run can afford on tiny
programs, which provoke no optimiser.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from gpuconform.scalars import INTEGERS, Scalar
from gpuconform_suite.integers.random_programs.expressions import (
    OPERATORS,
    TESTS,
    Apply,
    Element,
    Expression,
    Literal,
    Place,
    Variable,
)
from gpuconform_suite.integers.random_programs.program import COUNTERS, FIELDS, Program
from gpuconform_suite.integers.random_programs.statements import (
    Assign,
    Block,
    Branch,
    Exchange,
    Jump,
    Leave,
    Loop,
    Statement,
    Switch,
)
from gpuconform_suite.shared.forms import Array
from gpuconform_suite.shared.samples import edge_integers, random_integers

_MIXING = ("add", "subtract", "xor")
_ARITHMETIC = [name for name in OPERATORS if name not in TESTS]


class Recipe(NamedTuple):
    seed: int
    variables: int
    statements: int
    nesting: int
    """How deeply control flow may nest."""
    rounds: bool = False
    """Whether a loop first mixes each variable with two others, so that all stay live."""
    calls: bool = False
    """Whether structs are passed to a function, first of all and now and then."""

    def program(self, options: tuple[str, ...] = ()) -> Program:
        grower = _Grower(Random(self.seed), self.variables, self.calls)
        body = grower.block(self.statements, self.nesting, loops=0, may_leave=False)
        if self.calls:
            body = (Exchange(), *body)
        return Program(grower.variables, (grower.rounds(), *body) if self.rounds else body, options)

    def inputs(self, items: int, cells: int) -> Array:
        values = random_integers(np.random.default_rng(self.seed), "ulong", items * cells)
        return values.reshape(items, cells)


class _Grower:
    def __init__(self, random: Random, count: int, calls: bool) -> None:
        self._random = random
        self._calls = calls
        self.variables = tuple(Variable(self._kind(), f"v{index}") for index in range(count))

    def block(self, length: int, nesting: int, loops: int, may_leave: bool) -> Block:
        return tuple(self._statement(nesting, loops, may_leave) for _ in range(length))

    def rounds(self) -> Loop:
        body = []
        for index, variable in enumerate(self.variables):
            previous, other = self.variables[index - 1], self._random.choice(self.variables)
            mixed = self._apply(("add", "xor", "multiply", "right"), variable.kind, previous, other)
            body.append(Assign(variable, self._apply(_MIXING, variable.kind, variable, mixed)))
        return Loop(COUNTERS[0].name, self._expression(1), tuple(body))

    def _statement(self, nesting: int, loops: int, may_leave: bool) -> Statement:
        def inner(loops: int, may_leave: bool) -> Block:
            return self.block(self._random.randint(1, 3), nesting - 1, loops, may_leave)

        def branch() -> Branch:
            return Branch(self._test(), inner(loops, may_leave), inner(loops, may_leave))

        def switch() -> Switch:
            return Switch(self._expression(1), tuple(inner(loops, False) for _ in range(3)))

        def loop() -> Loop:
            return Loop(COUNTERS[loops].name, self._expression(1), inner(loops + 1, True))

        weights: dict[Callable[[], Statement], int] = {
            self._assignment: 12,
            Exchange: 3 if self._calls else 0,
            self._leave: 4 if may_leave else 0,
            branch: 3 if nesting else 0,
            switch: 1 if nesting else 0,
            loop: 4 if nesting and loops < len(COUNTERS) else 0,
        }
        (make,) = self._random.choices(list(weights), list(weights.values()))
        return make()

    def _assignment(self) -> Assign:
        """Most keep the old value in play, or a wrong one would soon be overwritten unseen."""
        place, value = self._place(), self._expression(self._random.randint(1, 3))
        if self._random.random() < 0.85:
            value = self._apply(_MIXING, place.kind, place, value)
        return Assign(place, value)

    def _leave(self) -> Leave:
        return Leave(self._random.choice(list(Jump)), self._test())

    def _test(self) -> Apply:
        return self._apply(TESTS, self._kind(), self._place(), self._expression(1))

    def _expression(self, depth: int) -> Expression:
        roll = self._random.random()
        if depth == 0:
            return self._random.choice(COUNTERS) if roll < 0.1 else self._place()
        if roll < 0.08:
            return self._test() if roll < 0.06 else self._place()
        name, kind = self._random.choice(_ARITHMETIC), self._kind()
        operands = [self._expression(depth - 1) for _ in range(OPERATORS[name].arity)]
        if len(operands) > 1 and roll > 0.65:
            operands[-1] = self._literal(kind)
        return Apply(kind, name, tuple(operands))

    def _place(self) -> Place:
        roll = self._random.random()
        if roll < 0.1:
            return Element(self._random.choice((*self.variables, *COUNTERS)))
        return self._random.choice(FIELDS if roll < 0.25 else self.variables)

    def _literal(self, kind: Scalar) -> Literal:
        edge = self._random.choice(edge_integers(kind.name).tolist())
        choices = [edge, self._random.getrandbits(6), self._random.getrandbits(64)]
        return Literal(kind, kind.wrap(self._random.choice(choices)))

    def _apply(self, names: Sequence[str], kind: Scalar, *operands: Expression) -> Apply:
        return Apply(kind, self._random.choice(names), operands)

    def _kind(self) -> Scalar:
        return INTEGERS[self._random.choice([*INTEGERS, "int", "uint", "uint", "ulong"])]
