"""Making a failing program smaller, in few compilations."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gpuconform_suite.shared.random_programs.expressions import Apply, Element, Expression
from gpuconform_suite.shared.random_programs.memory import UndefinedError
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Block,
    Call,
    Loop,
    Statement,
    blocks_of,
    jumps_out,
    walk,
    with_block,
)

Step = Callable[[Block], Block]
"""Puts a block in its place within a whole body."""


class Shrinker:
    """Only programs that the interpreter accepts are tried, so a step need not be sound."""

    def __init__(
        self, program: Program, fails: Callable[[Program], bool], may_go_on: Callable[[], bool]
    ) -> None:
        self.program = program
        self._fails, self._may_go_on = fails, may_go_on
        self._tried = {program}

    def shrink(self, wrong_index: int | None = None) -> Program:
        """``wrong_index`` is that of an element of ``out`` that is known to be wrong."""
        self._keep_one_result(wrong_index)
        before = None
        while before != self.program and self._may_go_on():
            before = self.program
            self._drop_statements(self.program.body, lambda body: body)
            self._try(replace(self.program, attribute=""))
            self._simplify_expressions()
        return self.program

    def _try(self, candidate: Program) -> bool:
        if candidate in self._tried or not self._may_go_on():
            return False
        self._tried.add(candidate)
        if not (is_defined(candidate) and self._fails(candidate)):
            return False
        self.program = candidate
        return True

    def _try_body(self, body: Block) -> bool:
        return self._try(replace(self.program, body=body))

    def _keep_one_result(self, wrong_index: int | None) -> None:
        launch, body = self.program.launch, self.program.body
        results = [s for s in body if _is_result(s)]
        slot = (wrong_index or 0) // (launch.blocks.volume * launch.threads.volume)
        kept = results[slot : slot + 1]
        self._try_body(tuple(s for s in body if s in kept or not _is_result(s)))

    def _drop_statements(self, block: Block, within: Step) -> Block:
        """Drop runs of statements, then single ones, then go into those that are left."""
        for run in sorted({max(len(block) // 3, 1), max(len(block) // 6, 1), 1}, reverse=True):
            for start in reversed(range(0, len(block), run)):
                shorter = block[:start] + block[start + run :]
                if self._try_body(within(shorter)):
                    block = shorter
        at = 0
        while at < len(block):
            head, statement, tail = block[:at], block[at], block[at + 1 :]
            unwrapped = (head + inner + tail for inner in _contents(statement))
            if found := next((b for b in unwrapped if self._try_body(within(b))), None):
                block = found
            else:
                block = (*head, self._enter(statement, head, tail, within), *tail)
                at += 1
        return block

    def _enter(self, statement: Statement, head: Block, tail: Block, within: Step) -> Statement:
        for number, inner in enumerate(blocks_of(statement)):

            def step(block: Block, outer: Statement = statement, number: int = number) -> Block:
                return within((*head, with_block(outer, number, block), *tail))

            statement = with_block(statement, number, self._drop_statements(inner, step))
        return statement

    def _simplify_expressions(self) -> None:
        """Go on from where the last success was, since what came before has been tried."""
        done = 0
        while self._may_go_on() and (bodies := list(_simpler(self.program.body))[done:]):
            done += next((n for n, b in enumerate(bodies) if self._try_body(b)), len(bodies))


def _is_result(statement: Statement) -> bool:
    place = statement.place if isinstance(statement, Assign) else None
    return isinstance(place, Element) and place.array == "out"


def is_defined(program: Program) -> bool:
    indices = (node.index for node, _ in walk(program.body) if isinstance(node, Element))
    if jumps_out(program.body) or any(index.kind.is_float for index in indices):
        return False
    try:
        program.expected()
    except UndefinedError:
        return False
    return True


def _contents(statement: Statement) -> list[Block]:
    return [block for block in blocks_of(statement) if block]


def _simpler(node: Any) -> Iterator[Any]:
    """Yield the node or block with one expression replaced by a part of itself."""
    if isinstance(node, tuple):
        for at, item in enumerate(node):
            yield from ((*node[:at], simpler, *node[at + 1 :]) for simpler in _simpler(item))
    elif isinstance(node, Statement | Expression):
        if isinstance(node, Apply):
            yield from (o for o in node.operands if o.kind.is_float == node.kind.is_float)
        # A loop's own counting is left alone, and so are the places that an idiom needs.
        kept = ("start", "step") if isinstance(node, Loop) else ("places",) * isinstance(node, Call)
        for name, child in vars(node).items():
            if name not in kept:
                yield from (replace(node, **{name: simpler}) for simpler in _simpler(child))
