"""The oracle: it runs every work-item of a launch in step, and rejects what is undefined.

Each value is an array with an element for each work-item, and a mask says which of them are
running. In a program without races, every other order of the work-items gives the same result.
"""

import copy
from typing import Any, Self

import numpy as np

from gpuconform.scalars import Scalar
from gpuconform_suite.shared.random_programs.expressions import (
    Apply,
    Element,
    Expression,
    Literal,
    Place,
    Variable,
)
from gpuconform_suite.shared.random_programs.idioms import IDIOMS
from gpuconform_suite.shared.random_programs.memory import Array, Memory, UndefinedError
from gpuconform_suite.shared.random_programs.operators import OPERATORS, PLAIN
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Barrier,
    Block,
    Branch,
    Call,
    Leave,
    Loop,
    Statement,
    Switch,
)

_MOST_TRIPS = 40
_EXACT_BELOW = {"half": 2**9, "float": 2**22, "double": 2**44}
"""A type holds every multiple of a quarter below this."""


class Interpreter:
    def __init__(self, groups: int, size: int, uneven_loops: bool) -> None:
        self.groups, self.size, self._uneven_loops = groups, size, uneven_loops
        self._meetings = np.zeros(groups, int)
        self.variables: dict[str, Array] = {}
        self.arrays: dict[str, Memory] = {}
        self.running = np.ones(groups * size, bool)
        self._waiting: dict[str, Array] = {}
        """The work-items that have taken a ``break`` or a ``continue``."""

    @property
    def items(self) -> Array:
        return np.flatnonzero(self.running)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.variables, twin._waiting = dict(self.variables), {}
        twin.arrays = {name: memory.copy() for name, memory in self.arrays.items()}
        return twin

    def run(self, block: Block) -> None:
        with np.errstate(all="ignore"):
            for statement in block:
                if self.running.any():
                    self._execute(statement)

    def value(self, expression: Expression, kind: Scalar | None = None) -> Array:
        """Evaluate an expression, and convert it to a type if one is given."""
        match expression:
            case Literal(own, number):
                values = np.full(len(self.running), number, _dtype(own))
            case Variable(_, name):
                values = self.variables[name]
            case Element(own, array, index):
                values, items = np.zeros(len(self.running), own.dtype), self.items
                values[items] = self.arrays[array].read(items, self.value(index)[items])
            case Apply(at, operator, operands):
                given = [self.value(operand, at) for operand in operands]
                if operator in PLAIN:
                    exact = (self._in_range(each.astype(float), at) for each in given)
                    values = self._in_range(OPERATORS[operator].function(at, *exact), at)
                else:
                    values = OPERATORS[operator].function(at, *given)
                values = values.astype(_dtype(expression.kind), copy=False)
        if kind is None or kind == expression.kind:
            return values
        if kind.is_float or expression.kind.is_float:
            self._in_range(values.astype(float), kind)
        return values.astype(_dtype(kind))

    def store(self, place: Place, values: Array) -> None:
        values = values.astype(_dtype(place.kind), copy=False)
        if isinstance(place, Element):
            items = self.items
            self.arrays[place.array].write(items, self.value(place.index)[items], values[items])
        else:
            old = self.variables.get(place.name, values)
            self.variables[place.name] = np.where(self.running, values, old)

    def meet(self, *spaces: str) -> None:
        """Require all of a group or none of it to be here, and fence these address spaces."""
        if self._split_groups().any():
            raise UndefinedError("a divergent barrier")
        present = self.running[:: self.size]
        self._meetings = self._meetings + present
        for memory in self.arrays.values():
            if memory.space in spaces:
                memory.fence(present)

    def _execute(self, statement: Statement) -> None:
        match statement:
            case Assign(place, value):
                self.store(place, self.value(value, place.kind))
            case Call(template, places, operands):
                IDIOMS[template].effect(self, *places, *operands)
            case Barrier(spaces):
                self.meet(*spaces)
            case Leave(jump, condition):
                self._leave(jump, self._where(condition) if condition else self.running)
            case Branch(condition, then, otherwise):
                taken = self._where(condition)
                others = self.running & ~taken
                self.running = self._run_on(taken, then) | self._run_on(others, otherwise)
            case Switch():
                self._switch(statement)
            case Loop():
                self._loop(statement)

    def _leave(self, jump: str, leaving: Array) -> None:
        if jump != "return":
            self._waiting[jump] = self._waiting[jump] | leaving
        self.running = self.running & ~leaving

    def _switch(self, switch: Switch) -> None:
        if switch.selector.kind.is_float:
            raise UndefinedError("a selector that is no integer")
        selector, last = self.value(switch.selector), len(switch.cases) - 1
        chosen = np.where((selector >= 0) & (selector < last), selector, last)
        entering, falling, outer = self.running, self._nobody, self._waiting.get("break")
        self._waiting["break"] = self._nobody
        for number, case in enumerate(switch.cases):
            falling = self._run_on(falling | (entering & (chosen == number)), case)
        self.running = falling | self._waiting.pop("break")
        if outer is not None:
            self._waiting["break"] = outer

    def _loop(self, loop: Loop) -> None:
        outer, self._waiting = self._waiting, {"break": self._nobody}
        self.run((loop.start,) if loop.start else ())
        meetings, uneven = self._meetings, np.zeros(self.groups, bool)
        for trip in range(_MOST_TRIPS):
            if trip or loop.style != "do":
                self._leave("break", self.running & ~self._where(loop.condition))
            if not self._uneven_loops:
                uneven |= self._split_groups()
                if (uneven & (self._meetings > meetings)).any():
                    raise UndefinedError("a barrier in an uneven loop")
            if not self.running.any():
                self.running, self._waiting = self._waiting["break"], outer
                return
            self._waiting["continue"] = self._nobody
            self.run(loop.body)
            self.running = self.running | self._waiting["continue"]
            self.run((loop.step,) if loop.step else ())
        raise UndefinedError("a loop that may not end")

    @property
    def _nobody(self) -> Array:
        return np.zeros_like(self.running)

    def _split_groups(self) -> Any:
        present = self.running.reshape(self.groups, self.size)
        return present.any(axis=1) != present.all(axis=1)

    def _where(self, condition: Expression) -> Any:
        return self.running & (self.value(condition) != 0)

    def _run_on(self, mask: Array, block: Block) -> Array:
        self.running = mask
        self.run(block)
        return self.running

    def _in_range(self, values: Array, kind: Scalar) -> Array:
        """Require numbers that the type holds, wherever ``size_t`` has 32 bits too."""
        live = values[self.running]
        if kind.is_float:
            fits = (np.abs(live) < _EXACT_BELOW[kind.name]) & (live % 0.25 == 0)
        else:
            most = 2**44 if kind.name == "long" else min(kind.most, 2**32 - 1)
            fits = (live >= max(kind.least, -most)) & (live <= most)
        if not fits.all():
            raise UndefinedError("an overflow, or an inexact result")
        return values


def _dtype(kind: Scalar) -> np.dtype[Any]:
    return np.dtype(float) if kind.is_float else kind.dtype
