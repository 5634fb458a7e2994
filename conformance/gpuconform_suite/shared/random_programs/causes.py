"""Naming the cause of a failure, by a rewrite that takes one construct out and so mends it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from gpuconform_suite.shared.random_programs.expressions import Apply, Literal, Variable, apply
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.shrink import is_defined
from gpuconform_suite.shared.random_programs.statements import (
    Block,
    Branch,
    Leave,
    Loop,
    Outlined,
    Statement,
    Switch,
    mapped,
    substituted,
    walk,
)
from gpuconform_suite.shared.random_programs.straighten import has_barrier, meets, straightened

Cure = Callable[[Program], Program]
"""It returns a program that lacks its construct unchanged."""
_UNIFORM = {"i", "j", "k", "zero", "few", "limit", "size", "group"}
_VOLATILE_POINTERS = r"([(,] ?)((?:const )?(?:uint|Record) \*)", r"\1volatile \2"
_MEMBERWISE = r"\1.tag = \2.tag; \1.wide = \2.wide; \1.small = \2.small; \1.word = \2.word;"


def _returns(statement: Statement) -> bool:
    return any(isinstance(node, Leave) and node.jump == "return" for node, _ in walk(statement))


def _nests_barrier(statement: Statement) -> bool:
    barriers = (around for node, around in walk(statement) if meets(node))
    return any(not isinstance(outer, Outlined) for around in barriers for outer in around)


def _may_diverge(construct: Branch | Loop | Switch) -> bool:
    test = construct.selector if isinstance(construct, Switch) else construct.condition
    return any(isinstance(node, Variable) and node.name not in _UNIFORM for node, _ in walk(test))


def _guards_barrier(statement: Statement) -> bool:
    return any(meets(node) and any(map(_may_diverge, around)) for node, around in walk(statement))


def _nests_loop(statement: Statement) -> bool:
    loops = (around for node, around in walk(statement) if isinstance(node, Loop))
    return any(isinstance(outer, Loop) for around in loops for outer in around)


def _without_returns(program: Program) -> Program:
    """Those with a condition of their own are simply left out, so their surroundings stay."""

    def kept(statement: Statement) -> Block:
        is_left_out = isinstance(statement, Leave) and statement.condition and _returns(statement)
        return () if is_left_out else (statement,)

    if not has_barrier(program.body):
        return program
    return straightened(replace(program, body=mapped(program.body, kept)), _returns)


def _respelled(program: Program, *pairs: tuple[str, str]) -> Program:
    respelled = replace(program, respellings=program.respellings + pairs)
    return program if respelled.text() == program.text() else respelled


def _with_volatile_array(program: Program) -> Program:
    changed = _respelled(program, (r"(?m)^    uint a\[", "    volatile uint a["))
    return program if changed == program else _respelled(changed, _VOLATILE_POINTERS)


def _with_volatile_loads(program: Program) -> Program:
    """Only the variables that take a value from shared memory, since ``volatile`` has bugs too."""
    loaded = sorted(set(re.findall(r"\b(v\d+) = .*\b(?:tile|row)\[", program.text())))
    pairs = ((rf"(?m)^    (\w+ {name} =)", r"    volatile \1") for name in loaded)
    return _respelled(program, *pairs) if has_barrier(program.body) else program


def _with_volatile_variables(program: Program) -> Program:
    """A compiler must then keep each value that it has loaded, and cannot load it anew."""
    declared = r"(?m)^    (\w+ [vf]\d+ =|Record [rs] =|uint4 [pq] =|uint a\[|struct |union )"
    pairs = (declared, r"    volatile \1"), _VOLATILE_POINTERS
    return _respelled(program, *pairs) if has_barrier(program.body) else program


def _with_hidden_divisors(program: Program) -> Program:
    """Only constants with the highest bit set, by which a remainder is a test and a difference."""

    def hidden(node: object) -> object:
        match node:
            case Apply(kind, "remainder", (x, Literal(_, int(n)) as y)) if n >> kind.bits - 1:
                return replace(node, operands=(x, apply(kind, "xor", y, program.variable("zero"))))
        return node

    return replace(program, body=substituted(program.body, hidden))


def _without_half_fabs(program: Program) -> Program:
    def spelled_out(node: object) -> object:
        if isinstance(node, Apply) and (node.operator, node.at.name) == ("fabs", "half"):
            (x,) = node.operands
            return apply(node.at, "fmax", x, apply(node.at, "minus", 0, x))
        return node

    return replace(program, body=substituted(program.body, spelled_out))


CURES: dict[str, Cure] = {
    "volatile-variable": lambda p: _respelled(p, ("volatile (?!GLOBAL|SHARED)", "")),
    "return-and-barrier": _without_returns,
    "guarded-barrier": partial(straightened, is_chosen=_guards_barrier),
    "private-array": _with_volatile_array,
    "load-across-barrier": _with_volatile_loads,
    "choice-of-pointers": lambda p: _respelled(
        p, (r"\*\((.*) \? &(\w+) : &(\w+)\) = (.*);", r"if (\1) \2 = \4; else \3 = \4;")
    ),
    "nested-barrier": partial(straightened, is_chosen=_nests_barrier),
    "nested-loop": partial(straightened, is_chosen=_nests_loop),
    "struct-copy": lambda p: _respelled(
        p,
        (r"r = exchange\(r, &s\);", "{ Record t = r; r = s; s = t; } s.word ^= r.tag;"),
        (r"Record t = ", "Record t; t = "),
        (r"(?<!\S)([rst]) = ([rst]);", _MEMBERWISE),
    ),
    "compare-exchange": lambda p: _respelled(
        p,
        (
            r"(\w+) = atomic_cmpxchg\(&(\w+\[me\]), (.* & 1\)), (.*)\);",
            r"{ uint held = \2; if (held == (\3)) \2 = \4; \1 = held; }",
        ),
    ),
    "volatile-load": lambda p: _respelled(p, (r"volatile (GLOBAL|SHARED)", r"\1")),
    "large-divisor": _with_hidden_divisors,
    "half-fabs": _without_half_fabs,
}
"""By the name of the cause, in the order in which they are tried."""
_STRONGER: dict[str, list[Cure]] = {"load-across-barrier": [_with_volatile_variables]}
"""What is tried next where a cause's own cure is not enough."""


def cured(program: Program, causes: Iterable[str]) -> Iterator[tuple[str, Program]]:
    """Yield the program without each cause that it has, nor those before: it may have several."""
    for cause in causes:
        for cure in (CURES[cause], *_STRONGER.get(cause, [])):
            if (changed := cure(program)) != program and is_defined(changed):
                program = changed
                yield cause, program
