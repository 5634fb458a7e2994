"""Taking chosen control flow out of a program, by writing down the path that it takes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

import numpy as np

from gpuconform_suite.shared.random_programs.expressions import UINT, Element, apply
from gpuconform_suite.shared.random_programs.idioms import IDIOMS
from gpuconform_suite.shared.random_programs.interpreter import Interpreter
from gpuconform_suite.shared.random_programs.program import Declaration, Program, Storage
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Barrier,
    Block,
    Branch,
    Call,
    Outlined,
    Statement,
    jumps_out,
    walk,
)

_MOST_STEPS = 60
"""Of one statement. Compilers take minutes over a thousand barriers, so the rest is left out."""
Step = tuple[bytes, Statement]
"""A statement, after a word for each work-item that says whether it runs it. No words mean all."""
_FENCE: Step = b"", Barrier(("local", "global"))


def meets(node: object) -> bool:
    """Tell whether all work-items of a group must reach this very node."""
    return isinstance(node, Barrier) or (isinstance(node, Call) and IDIOMS[node.template].meets)


def has_barrier(node: Statement | Block) -> bool:
    return any(meets(inner) for inner, _ in walk(node))


def straightened(program: Program, is_chosen: Callable[[Statement], bool]) -> Program:
    """Replace each chosen statement by the statements that run within it, in their order.

    A table says which work-items run each. All of them reach each of its barriers.
    """
    if not any(map(is_chosen, program.body)):
        return program
    tracer = _Tracer(program.start(), is_chosen)
    steps = [step for statement in program.body for step in tracer.trace(statement)]
    masks = list(dict.fromkeys(mask for mask, _ in steps if mask))
    name, total = f"runs{len(program.arrays)}", len(tracer.running)
    body: Block = ()
    for mask, run in groupby(steps, lambda step: step[0]):
        block = tuple(statement for _, statement in run)
        if mask:
            at = apply(UINT, "plus", program.variable("gid"), masks.index(mask) * total)
            block = (Branch(Element(UINT, name, at), block),)
        body += block
    table = Storage(name, "launch", UINT, len(masks) * total, b"".join(masks))
    parameter = Declaration(name, f"GLOBAL const uint *{name}", is_parameter=True)
    return replace(
        program,
        body=body,
        arrays=program.arrays + (table,) * bool(masks),
        declarations=program.declarations + (parameter,) * bool(masks),
    )


class _Tracer(Interpreter):
    def __init__(self, start: Interpreter, is_chosen: Callable[[Statement], bool]) -> None:
        vars(self).update(vars(start))
        self._is_chosen, self._is_tracing = is_chosen, True

    def trace(self, statement: Statement) -> list[Step]:
        """Run a statement of the outermost block, and return its steps."""
        self._steps: list[Step] = []
        self._frees_barriers = self._is_chosen(statement) or not self.running.all()
        self.run((statement,))
        steps, rest = self._steps[:_MOST_STEPS], self._steps[_MOST_STEPS:]
        return steps + [_FENCE] * any(has_barrier(step) for _, step in rest)

    def _execute(self, statement: Statement) -> None:
        if not self._is_tracing or self._dissolves(statement):
            super()._execute(statement)
            return
        if not isinstance(statement, Barrier):
            mask = b"" if self.running.all() else self.running.astype(np.uint32).tobytes()
            self._steps.append((mask, statement))
        elif self._steps[-1:] != [_FENCE]:
            self._steps.append(_FENCE)
        self._is_tracing = False
        super()._execute(statement)
        self._is_tracing = True

    def _dissolves(self, statement: Statement) -> bool:
        if isinstance(statement, Assign | Call | Barrier):
            return False
        return (
            isinstance(statement, Outlined)
            or (self._frees_barriers and has_barrier(statement))
            or self._is_chosen(statement)
            or jumps_out(statement)
        )
