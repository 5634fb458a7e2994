"""Statements, each with its text, its effect, and simpler things that could replace it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from textwrap import indent

from gpuconform.scalars import INTEGERS
from gpuconform_suite.integers.random_programs.expressions import Expression, Place, State

MEMBERS = {
    "tag": INTEGERS["uchar"],
    "wide": INTEGERS["ulong"],
    "small": INTEGERS["short"],
    "word": INTEGERS["uint"],
}
"""Those of ``Record`` in ``integers/record.h``."""
_TRIP_MASK = 3


class Jump(Enum):
    BREAK = "break"
    CONTINUE = "continue"


@dataclass(frozen=True)
class Assign:
    place: Place
    value: Expression

    def text(self) -> str:
        return f"{self.place.text()} = {self.value.text()};"

    def run(self, state: State) -> None:
        state[self.place.key(state)] = self.place.kind.wrap(self.value.value(state))

    def simpler(self) -> Iterator["Block"]:
        return ((replace(self, value=value),) for value in self.value.simpler())


@dataclass(frozen=True)
class Exchange:
    def text(self) -> str:
        return "r = exchange(r, &s);"

    def run(self, state: State) -> None:
        for member in MEMBERS:
            state[f"r.{member}"], state[f"s.{member}"] = state[f"s.{member}"], state[f"r.{member}"]
        state["s.word"] ^= state["r.tag"]

    def simpler(self) -> Iterator["Block"]:
        return iter(())


@dataclass(frozen=True)
class Leave:
    """Only ever inside a loop, and never inside a ``Switch``."""

    jump: Jump
    condition: Expression

    def text(self) -> str:
        return f"if ({self.condition.text()}) {self.jump.value};"

    def run(self, state: State) -> Jump | None:
        return self.jump if self.condition.value(state) else None

    def simpler(self) -> Iterator["Block"]:
        return ((replace(self, condition=condition),) for condition in self.condition.simpler())


@dataclass(frozen=True)
class Branch:
    condition: Expression
    then: "Block"
    otherwise: "Block"

    def text(self) -> str:
        return f"if ({self.condition.text()}) {braced(self.then)} else {braced(self.otherwise)}"

    def run(self, state: State) -> Jump | None:
        return run_block(self.then if self.condition.value(state) else self.otherwise, state)

    def simpler(self) -> Iterator["Block"]:
        yield from (self.then, self.otherwise)
        yield from ((replace(self, then=block),) for block in simpler_blocks(self.then))
        yield from ((replace(self, otherwise=block),) for block in simpler_blocks(self.otherwise))
        yield from ((replace(self, condition=simpler),) for simpler in self.condition.simpler())


@dataclass(frozen=True)
class Switch:
    """Each case falls through to the next."""

    selector: Expression
    cases: tuple["Block", ...]

    def text(self) -> str:
        cases = "\n".join(f"case {n}: {braced(block)}" for n, block in enumerate(self.cases))
        return f"switch ((uchar){self.selector.text()} % 5) {{\n{cases}\n}}"

    def run(self, state: State) -> None:
        for block in self.cases[self.selector.value(state) % 256 % 5 :]:
            run_block(block, state)

    def simpler(self) -> Iterator["Block"]:
        yield from self.cases
        for n, case in enumerate(self.cases):
            for block in simpler_blocks(case):
                yield (replace(self, cases=(*self.cases[:n], block, *self.cases[n + 1 :])),)


@dataclass(frozen=True)
class Loop:
    """Runs at most ``_TRIP_MASK + 1`` times: nothing else assigns to the counter."""

    counter: str
    trips: Expression
    body: "Block"

    def text(self) -> str:
        start = f"{self.counter} = ({self.trips.text()} & {_TRIP_MASK}) + 1"
        return f"for ({start}; {self.counter} > 0; {self.counter}--) {braced(self.body)}"

    def run(self, state: State) -> None:
        state[self.counter] = (self.trips.value(state) & _TRIP_MASK) + 1
        while state[self.counter] > 0 and run_block(self.body, state) is not Jump.BREAK:
            state[self.counter] -= 1

    def simpler(self) -> Iterator["Block"]:
        if not _may_leave(self.body):
            yield self.body
        yield from ((replace(self, body=block),) for block in simpler_blocks(self.body))
        yield from ((replace(self, trips=trips),) for trips in self.trips.simpler())


Statement = Assign | Exchange | Leave | Branch | Switch | Loop
Block = tuple[Statement, ...]


def block_text(block: Block) -> str:
    return "".join(f"{statement.text()}\n" for statement in block)


def braced(block: Block) -> str:
    return f"{{\n{indent(block_text(block), '    ')}}}"


def run_block(block: Block, state: State) -> Jump | None:
    for statement in block:
        if jump := statement.run(state):
            return jump
    return None


def simpler_blocks(block: Block) -> Iterator[Block]:
    """Yield smaller blocks, boldest first: without a run of statements, then with one reduced."""
    for power in reversed(range(max(len(block) - 1, 1).bit_length())):
        starts = range(0, len(block), 2**power)
        yield from (block[:start] + block[start + 2**power :] for start in reversed(starts))
    for index, statement in enumerate(block):
        yield from (block[:index] + simpler + block[index + 1 :] for simpler in statement.simpler())


def _may_leave(block: Block) -> bool:
    return any(
        isinstance(s, Leave) or (isinstance(s, Branch) and _may_leave(s.then + s.otherwise))
        for s in block
    )
