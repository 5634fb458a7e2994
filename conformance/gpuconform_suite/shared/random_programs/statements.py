"""Statements, and their text in OpenCL C and CUDA C alike."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from textwrap import indent
from typing import Any, Literal

from gpuconform.scalars import Scalar
from gpuconform_suite.shared.random_programs.expressions import Expression, Place, bare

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


def walk(node: Any, around: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield each statement and expression under a node or block, with the nodes around it."""
    if isinstance(node, tuple):
        for item in node:
            yield from walk(item, around)
    elif is_dataclass(node) and not isinstance(node, Scalar):
        yield node, around
        for field in fields(node):
            yield from walk(getattr(node, field.name), (*around, node))
