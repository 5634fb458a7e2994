"""Growing a program from a seed and a set of features.

Each statement of the outermost block is interpreted as soon as it is drawn. One that is undefined
is tried behind a barrier, and else dropped.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from random import Random
from typing import NamedTuple

from gpuconform_suite.shared.random_programs.expressions import (
    INT,
    UINT,
    ULONG,
    Element,
    Expression,
    Literal,
    Place,
    apply,
)
from gpuconform_suite.shared.random_programs.frame import Frame, Limits
from gpuconform_suite.shared.random_programs.idioms import IDIOMS
from gpuconform_suite.shared.random_programs.memory import UndefinedError
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Barrier,
    Block,
    Branch,
    Call,
    Leave,
    Loop,
    Switch,
)
from gpuconform_suite.shared.random_programs.terms import Terms

_DRAWS_PER_STATEMENT = 6


class Plan(NamedTuple):
    """All that decides a program, beside the device's limits. See docs/internals/compiler.md."""

    seed: int | str
    shape: str
    features: Collection[str]
    variables: int = 3
    statements: int = 7
    nesting: int = 2
    depth: int = 1
    """Of expressions."""

    def program(self, limits: Limits) -> Program:
        return _Grower(self, limits).grow()


class _Scope(NamedTuple):
    nesting: int
    together: bool
    """Whether a barrier may go here."""
    in_loop: bool = False


class _Grower:
    def __init__(self, plan: Plan, limits: Limits) -> None:
        self._plan, self._limits, self._random = plan, limits, Random(plan.seed)
        self._has = set(plan.features) - ({"sub-groups"} if limits.sub_groups is None else set())
        self._frame = Frame(self._random, plan.shape, self._has, plan.variables, limits)
        self._terms = Terms(self._random, self._frame, self._has)
        self._idioms = [t for t, i in IDIOMS.items() if {i.feature, *i.needs} <= self._has]

    def grow(self) -> Program:
        limits, has = self._limits, self._has
        options = (limits.sub_groups or ()) if "sub-groups" in has else ()
        if "unoptimised" in has or not limits.optimises:
            options += limits.unoptimised
        program = self._frame.program(options)
        self._interpreter, self._body = program.start(), program.body
        self._append(self._opening())
        scope = _Scope(self._plan.nesting, "barriers" in has)
        for _ in range(self._plan.statements):
            any(self._append(self._statement(scope)) for _ in range(_DRAWS_PER_STATEMENT))
        for slot, value in enumerate(self._results()):
            if slot == 1 and "exits" in has:
                self._append((Leave("return", self._terms.test()), *self._assignment()))
            at = apply(self._frame.index_kind, "plus", self._frame.gid, slot * self._frame.total)
            self._append((Assign(Element(ULONG, "out", at), value),))
        return replace(program, body=self._body)

    def _append(self, block: Block) -> bool:
        fenced = [(self._barrier(), *block)] if "barriers" in self._has else []
        for candidate in [block, *fenced]:
            trial = self._interpreter.copy()
            try:
                trial.run(candidate)
            except UndefinedError:
                continue
            self._interpreter, self._body = trial, self._body + candidate
            return True
        return False

    def _opening(self) -> Block:
        frame, terms = self._frame, self._terms
        if "rounds" in self._has:  # Each variable is mixed with two others, so that all stay live.
            pairs = zip(frame.variables, frame.variables[-1:] + frame.variables, strict=False)
            steps = ((v, apply(v.kind, "multiply", last, terms.value(0))) for v, last in pairs)
            body = tuple(Assign(v, terms.mixed(v, value)) for v, value in steps)
            return self._counted("for", terms.uneven(), body)
        tiles = (terms.own_cell(array) for array in frame.shared if array.space == "local")
        return tuple(Assign(cell, Element(UINT, "in", frame.gid)) for cell in tiles)

    def _results(self) -> list[Expression]:
        frame, terms = self._frame, self._terms
        results: list[Expression] = [
            terms.distinct_cell(a) for a in frame.shared if a.space == "local"
        ]
        results += [*frame.variables, *frame.members, *map(terms.whole, frame.floats)]
        if array := frame.private:
            results += [Element(UINT, "a", apply(UINT, "modulo", frame.variables[0], array.length))]
            results += [Element(UINT, "a", Literal(INT, n)) for n in range(2)]
        return results

    def _statement(self, scope: _Scope) -> Block:
        has, frame, terms = self._has, self._frame, self._terms
        nests = scope.nesting > 0
        loops = nests and len(terms.counters) < len(frame.counters)
        weights: dict[Callable[[], Block], int] = {
            self._assignment: 4 if frame.shared else 8,
            self._real_assignment: 8 * bool(frame.floats),
            lambda: self._store(scope): 5 * bool(frame.shared),
            lambda: self._load(scope): 5 * bool(frame.shared),
            lambda: (self._barrier(),): 2 * scope.together,
            lambda: self._call(scope): 8 * bool(self._idioms),
            lambda: self._branch(scope): 5 * (nests and "branches" in has),
            lambda: self._switch(scope): 3 * (nests and "switches" in has),
            lambda: self._loop(scope): 5 * (loops and "loops" in has),
            lambda: self._guarded(scope): 6 * (loops and scope.together and "guards" in has),
            lambda: self._jump(scope): 5 * (scope.in_loop and "jumps" in has),
            lambda: (Leave("return", terms.never()),): (1 if nests else 6) * ("returns" in has),
        }
        weights[self._exit] = 2 * ("exits" in has)
        (make,) = self._random.choices(list(weights), list(weights.values()))
        return make()

    def _block(self, scope: _Scope, is_uniform: bool) -> Block:
        together = scope.together and is_uniform and "nested" in self._has
        inner = scope._replace(nesting=scope.nesting - 1, together=together)
        return sum((self._statement(inner) for _ in range(self._random.randint(1, 3))), ())

    def _is_uniform(self, scope: _Scope) -> bool:
        return self._random.random() < (0.75 if scope.together and "nested" in self._has else 0.3)

    def _assignment(self) -> Block:
        terms = self._terms
        place, value = terms.place(), terms.value(self._random.randint(1, self._plan.depth))
        return (Assign(place, terms.mixed(place, value) if self._random.random() < 0.8 else value),)

    def _real_assignment(self) -> Block:
        real = self._random.choice(self._frame.floats)
        value = self._terms.real(real.kind, self._random.randint(1, 2))
        return (
            Assign(real, apply(real.kind, self._random.choice(["plus", "minus"]), real, value)),
        )

    def _barrier(self) -> Barrier:
        used = tuple(array.space for array in self._frame.shared)
        return Barrier(used if used and self._random.random() < 0.8 else ("local", "global"))

    def _fenced(self, scope: _Scope, block: Block) -> Block:
        """Put a barrier on each side, but leave out some that may not be needed."""
        before = (
            scope.together and scope.nesting < self._plan.nesting and self._random.random() < 0.6
        )
        after = scope.together and self._random.random() < 0.6
        return (self._barrier(),) * before + block + (self._barrier(),) * after

    def _store(self, scope: _Scope) -> Block:
        terms, array = self._terms, self._random.choice(self._frame.shared)
        cell = terms.distinct_cell(array) if scope.together else terms.own_cell(array)
        value = terms.value(self._random.randint(0, 1))
        value = terms.mixed(cell, value) if self._random.random() < 0.5 else value
        return self._fenced(scope, (Assign(cell, value),))

    def _load(self, scope: _Scope) -> Block:
        terms, array = self._terms, self._random.choice(self._frame.shared)
        is_own = not scope.together and self._random.random() < 0.6
        place, cell = terms.place(), terms.own_cell(array) if is_own else terms.any_cell(array)
        value = terms.mixed(place, cell) if self._random.random() < 0.5 else cell
        return self._fenced(scope, (Assign(place, value),))

    def _call(self, scope: _Scope) -> Block:
        usable = [text for text in self._idioms if scope.together or not IDIOMS[text].meets]
        if not usable:
            return self._assignment()
        template = self._random.choice(usable)
        variables: list[Place] = [*self._random.sample(self._frame.variables[:2], 2)]
        places = (variables.pop() if x == "v" else self._cell(x) for x in IDIOMS[template].places)
        operands = (self._terms.value(1) for _ in range(IDIOMS[template].operands))
        return (Call(template, tuple(places), tuple(operands)),)

    def _cell(self, letter: str) -> Element:
        arrays = [a for a in self._frame.shared if letter in ("s", "o", a.space[0])]
        draw = self._terms.any_cell if letter == "s" else self._terms.own_cell
        return draw(self._random.choice(arrays))

    def _branch(self, scope: _Scope) -> Block:
        terms, is_uniform = self._terms, self._is_uniform(scope)
        uniform = terms.never if self._random.random() < 0.15 else terms.uniform_test
        condition = uniform() if is_uniform else terms.test()
        then = self._block(scope, is_uniform and uniform != terms.never)
        if "returns" in self._has and self._random.random() < 0.5:
            then = (Leave("return", terms.never()), *then)
        otherwise = self._block(scope, is_uniform and uniform != terms.never)
        return (Branch(condition, then, otherwise if self._random.random() < 0.4 else ()),)

    def _switch(self, scope: _Scope) -> Block:
        is_uniform = self._is_uniform(scope)
        selector = self._terms.uniform() if is_uniform else self._terms.uneven()
        inner = scope._replace(nesting=1)
        ends = ((Leave("break"),) * (self._random.random() < 0.6) for _ in range(3))
        return (Switch(selector, tuple(self._block(inner, is_uniform) + end for end in ends)),)

    def _loop(self, scope: _Scope) -> Block:
        terms, is_uniform = self._terms, self._is_uniform(scope)
        trips = terms.uniform() if is_uniform else terms.uneven()
        terms.counters.append(self._frame.counters[len(terms.counters)])
        body = self._block(scope._replace(in_loop=True), is_uniform)
        terms.counters.pop()
        style = self._random.choice(["for", "for", "down", "halving", "while", "do", "endless"])
        if not is_uniform and self._random.random() < 0.25:
            return self._settling(body)
        if not is_uniform and self._random.random() < 0.25:
            style = "strided"
        elif self._random.random() < 0.25:  # Long enough to be unrolled in part, or vectorised.
            trips = apply(trips.kind, "times", trips, self._random.choice([3, 4, 7]))
        return self._counted(style, trips, body)

    def _settling(self, body: Block) -> Block:
        """Draw a loop without a counter, which ends when its data say so."""
        place, other = self._terms.place(), self._terms.place()
        step = Assign(place, apply(UINT, "right", place, self._random.randint(5, 16)))
        test = apply(UINT, "at_least", place, self._random.randint(1, 9))
        if self._random.random() < 0.5:  # It runs until nothing changes.
            step = Assign(place, apply(place.kind, "or", place, other))
            test = apply(place.kind, "unequal", place, step.value)
        return (Loop("do" if self._random.random() < 0.6 else "while", test, (*body, step)),)

    def _counted(self, style: str, trips: Expression, body: Block) -> Block:
        i = self._frame.counters[len(self._terms.counters)]
        start, test = Assign(i, Literal(INT, 0)), apply(i.kind, "less", i, trips)
        step = Assign(i, apply(i.kind, "plus", i, 1))
        if style in ("down", "halving"):
            start, test = Assign(i, trips), apply(i.kind, "at_least", i, 1)
            step = Assign(
                i, apply(i.kind, "minus", i, 1) if style == "down" else apply(i.kind, "over", i, 2)
            )
        if style == "strided":
            frame = self._frame
            start, step = Assign(i, frame.me), Assign(i, apply(i.kind, "plus", i, frame.size))
            test = apply(i.kind, "less", i, apply(i.kind, "plus", frame.limit, frame.few))
        if style == "endless":
            end = Leave("break", apply(i.kind, "at_least", i, trips))
            at = self._random.randint(0, len(body))
            return start, Loop("while", Literal(INT, 1), (step, *body[:at], end, *body[at:]))
        if style in ("while", "do"):
            return start, Loop("do" if style == "do" else "while", test, (step, *body))
        return (Loop("for", test, body, start, step),)

    def _guarded(self, scope: _Scope) -> Block:
        """Draw a barrier that all reach or all skip, in control flow that seems to diverge."""
        terms, frame = self._terms, self._frame
        apart = scope._replace(nesting=0, together=False)
        inner = self._statement(apart._replace(together=True)) * self._random.randint(0, 1)
        if self._random.random() < 0.35:
            guard = self._random.choice([terms.always, terms.always, terms.never])()
            return (Branch(guard, (*self._statement(apart), self._barrier(), *inner)),)
        counter = frame.counters[len(terms.counters)]
        common = self._random.choice([frame.few, frame.few, frame.zero])
        guarded = Branch(apply(counter.kind, "less", counter, common), (self._barrier(), *inner))
        extra = terms.uneven()
        if common == frame.few and not self._limits.uneven_loops:  # It only seems uneven.
            extra = apply(UINT, "add", apply(UINT, "and", extra, frame.zero), frame.few)
        trips = apply(counter.kind, "plus", extra, 3)
        return self._counted("for", trips, (*self._statement(apart), guarded))

    def _exit(self) -> Block:
        """Draw a return that is taken: by whole groups, if barriers may follow."""
        frame, terms = self._frame, self._terms
        by_group = apply(frame.index_kind, "equal", frame.group, 1)
        result = Assign(Element(ULONG, "out", frame.gid), terms.place())
        condition = by_group if "barriers" in self._has else terms.test()
        return (Branch(condition, (result, Leave("return"))),)

    def _jump(self, scope: _Scope) -> Block:
        condition = self._terms.uniform_test() if scope.together else self._terms.test()
        return (Leave("break" if self._random.random() < 0.5 else "continue", condition),)
