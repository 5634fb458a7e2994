"""Statements, and their text in OpenCL C and CUDA C alike."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from textwrap import indent
from typing import Any, Literal
from zlib import crc32

from gpuconform.scalars import Scalar
from gpuconform_suite.shared.random_programs.expressions import (
    Element,
    Expression,
    Place,
    Variable,
    bare,
)

_SPACES = {"tile": "LOCAL", "out": "GLOBAL"}
FENCES = {"local": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"}


@dataclass(frozen=True)
class Assign:
    place: Place
    value: Expression

    def text(self) -> str:
        return f"{self.place.text()} = {bare(self.value)};"


@dataclass(frozen=True)
class Call:
    """One of ``idioms.IDIOMS``."""

    template: str
    places: tuple[Place, ...] = ()
    """What ``{0}`` and so on stand for, before the operands."""
    operands: tuple[Expression, ...] = ()

    def text(self) -> str:
        operands = (
            o.text() if o.kind.name == "uint" else f"(uint){o.text()}" for o in self.operands
        )
        return self.template.format(*(place.text() for place in self.places), *operands)


@dataclass(frozen=True)
class Barrier:
    spaces: tuple[str, ...]

    def text(self) -> str:
        return f"barrier({' | '.join(FENCES[space] for space in self.spaces)});"


@dataclass(frozen=True)
class Leave:
    jump: Literal["break", "continue", "return"]
    condition: Expression | None = None

    def text(self) -> str:
        return f"if ({bare(self.condition)}) {self.jump};" if self.condition else f"{self.jump};"


@dataclass(frozen=True)
class Branch:
    condition: Expression
    then: "Block"
    otherwise: "Block" = ()

    def text(self) -> str:
        otherwise = f" else {braced(self.otherwise)}" if self.otherwise else ""
        return f"if ({bare(self.condition)}) {braced(self.then)}{otherwise}"


@dataclass(frozen=True)
class Outlined(Branch):
    """A block that is always run, written as a helper. Only a kernel's outermost block has any."""

    def text(self) -> str:
        return f"{self._name()}({', '.join(self._parameters().values())});"

    def helper(self) -> str:
        assigned = self._assigned()
        body = substituted(
            self.then,
            lambda node: (
                Variable(node.kind, f"(*{_flat(node)})" if node in assigned else _flat(node))
                if isinstance(node, Variable)
                else node
            ),
        )
        return f"DEVICE void {self._name()}({', '.join(self._parameters())})\n{braced(body)}"

    def _name(self) -> str:
        return f"part_{crc32(block_text(self.then).encode()):08x}"

    def _assigned(self) -> set[Place]:
        return {node.place for node, _ in walk(self.then) if isinstance(node, Assign)}

    def _parameters(self) -> dict[str, str]:
        """Map each to its argument. A variable that the block assigns goes by pointer."""
        assigned, parameters = self._assigned(), {}
        for node, _ in walk(self.then):
            if isinstance(node, Element):
                space = _SPACES.get(node.array, "GLOBAL const")
                parameters[f"{space} {node.kind.name} *{node.array}"] = node.array
            elif isinstance(node, Variable):
                star, address = ("*", "&") if node in assigned else ("", "")
                parameters[f"{node.kind.name} {star}{_flat(node)}"] = address + node.name
        return parameters


def _flat(variable: Variable) -> str:
    return re.sub(r"\W", "_", variable.name)


@dataclass(frozen=True)
class Switch:
    """The last case is the default. One that does not end in ``break`` falls through."""

    selector: Expression
    cases: tuple["Block", ...]

    def text(self) -> str:
        labels = [*(f"case {n}" for n in range(len(self.cases) - 1)), "default"]
        cases = (
            f"{label}: {braced(case)}\n" for label, case in zip(labels, self.cases, strict=True)
        )
        return f"switch ({bare(self.selector)}) {{\n{''.join(cases)}}}"


@dataclass(frozen=True)
class Loop:
    """Only a ``for`` has a start and a step; the others count in their bodies."""

    style: Literal["for", "while", "do"]
    condition: Expression
    body: "Block"
    start: Assign | None = None
    step: Assign | None = None

    def text(self) -> str:
        condition, body = bare(self.condition), braced(self.body)
        if self.start and self.step:
            return f"for ({self.start.text()} {condition}; {self.step.text()[:-1]}) {body}"
        is_do = self.style == "do"
        return f"do {body} while ({condition});" if is_do else f"while ({condition}) {body}"


Statement = Assign | Call | Barrier | Leave | Branch | Switch | Loop
Block = tuple[Statement, ...]


def block_text(block: Block) -> str:
    return "".join(f"{statement.text()}\n" for statement in block)


def braced(block: Block) -> str:
    return f"{{\n{indent(block_text(block), '    ')}}}"


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    match statement:
        case Branch():
            return statement.then, statement.otherwise
        case Switch():
            return statement.cases
        case Loop():
            return (statement.body,)
    return ()


def with_block(statement: Statement, number: int, block: Block) -> Statement:
    blocks = (*blocks_of(statement)[:number], block, *blocks_of(statement)[number + 1 :])
    match statement:
        case Branch():
            return replace(statement, then=blocks[0], otherwise=blocks[1])
        case Switch():
            return replace(statement, cases=blocks)
        case Loop():
            return replace(statement, body=block)
    return statement


def mapped(block: Block, change: Callable[[Statement], Block]) -> Block:
    """Replace each statement by what ``change`` makes of it, the innermost first."""
    result: Block = ()
    for statement in block:
        changed = statement
        for number, inner in enumerate(blocks_of(statement)):
            changed = with_block(changed, number, mapped(inner, change))
        result += change(changed)
    return result


def substituted(node: Any, change: Callable[[Any], Any]) -> Any:
    """Replace each statement and expression by what ``change`` makes of it, the innermost first."""
    if isinstance(node, tuple):
        return tuple(substituted(item, change) for item in node)
    if not isinstance(node, Statement | Expression):
        return node
    parts = {name: substituted(part, change) for name, part in vars(node).items()}
    return change(replace(node, **parts))


def jumps_out(node: Statement | Block) -> bool:
    """Tell whether it has a ``break`` or a ``continue`` of something around it."""
    homes = {"break": (Loop, Switch), "continue": (Loop,)}
    return any(
        not any(isinstance(outer, homes[inner.jump]) for outer in around)
        for inner, around in walk(node)
        if isinstance(inner, Leave) and inner.jump in homes
    )


def walk(node: Any, around: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield each statement and expression under a node or block, with the nodes around it."""
    if isinstance(node, tuple):
        for item in node:
            yield from walk(item, around)
    elif is_dataclass(node) and not isinstance(node, Scalar):
        yield node, around
        for field in fields(node):
            yield from walk(getattr(node, field.name), (*around, node))
