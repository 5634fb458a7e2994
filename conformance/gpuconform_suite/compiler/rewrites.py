"""Other spellings of a program. One stands only if the interpreter's results stay the same."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from gpuconform_suite.shared.random_programs.expressions import (
    INT,
    UINT,
    Apply,
    Element,
    Literal,
    Variable,
    apply,
)
from gpuconform_suite.shared.random_programs.memory import UndefinedError
from gpuconform_suite.shared.random_programs.program import Declaration, Program
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Block,
    Branch,
    Leave,
    Loop,
    Outlined,
    Statement,
    jumps_out,
    mapped,
    substituted,
    walk,
)

_ZERO, _ONE = Literal(INT, 0), Literal(INT, 1)
_TRIES = 4


def rewritten(program: Program, name: str, random: Random) -> Program:
    """Apply one of ``REWRITES``, or return the program if it finds no place."""
    results = program.expected()["out"]
    for _ in range(_TRIES):
        candidate = REWRITES[name](program, random)
        with suppress(UndefinedError):
            if candidate != program and np.array_equal(candidate.expected()["out"], results):
                return candidate
    return program


def _here_and_there(
    change: Callable[[Statement, Program, Random], Block | None],
) -> Callable[[Program, Random], Program]:
    def rewrite(program: Program, random: Random) -> Program:
        def changed(statement: Statement) -> Block:
            return (random.random() < 0.6 and change(statement, program, random)) or (statement,)

        return replace(program, body=mapped(program.body, changed))

    return rewrite


@_here_and_there
def _loop_forms(loop: Statement, program: Program, random: Random) -> Block | None:
    if not (isinstance(loop, Loop) and loop.start and loop.step):
        return None
    test, trip = loop.condition, (*loop.body, loop.step)
    end = Leave("break", apply(INT, "equal", test, 0))
    forms = (
        Loop("while", test, trip),
        Branch(test, (Loop("do", test, trip),)),
        Loop("while", _ONE, (end, *trip)),
        Branch(test, (*trip, Loop("while", test, trip))),
        Loop("while", test, (*trip, end, *trip)),
    )
    return loop.start, random.choice(forms)


@_here_and_there
def _branch_forms(branch: Statement, program: Program, random: Random) -> Block | None:
    if type(branch) is not Branch or jumps_out(branch):
        return None
    fails = apply(UINT, "equal", branch.condition, 0)
    if branch.otherwise or random.random() < 0.5:
        return (Branch(fails, branch.otherwise, branch.then),)
    return (Loop("do", _ZERO, (Leave("break", fails), *branch.then)),)


@_here_and_there
def _dead_code(statement: Statement, program: Program, random: Random) -> Block | None:
    if not isinstance(statement, Assign) or random.random() < 0.5:
        return None
    me, limit, zero = map(program.variable, ("me", "limit", "zero"))
    never = random.choice([zero, apply(me.kind, "at_least", me, limit)])
    other = random.choice([node for node, _ in walk(program.body) if isinstance(node, Assign)])
    return statement, Branch(never, (Assign(other.place, apply(UINT, "invert", statement.value)),))


def _with_temporary(program: Program, value: Apply | Element) -> tuple[Program, Variable]:
    variable = Variable(value.kind, f"v{len(program.declarations)}")
    text = f"{value.kind.name} {variable.name} = 0;"
    declaration = Declaration(variable.name, text, start=(Assign(variable, _ZERO),))
    return replace(program, declarations=(*program.declarations, declaration)), variable


def _shared(program: Program, random: Random) -> Program:
    """Give a part of some statements a name, just before each."""

    def named(statement: Statement) -> Block:
        nonlocal program
        if not isinstance(statement, Assign) or random.random() < 0.5:
            return (statement,)
        parts = [node for node, _ in walk(statement.value) if isinstance(node, Apply | Element)]
        if not parts:
            return (statement,)
        part = random.choice(parts)
        program, variable = _with_temporary(program, part)
        value = substituted(statement.value, lambda node: variable if node == part else node)
        return Assign(variable, part), Assign(statement.place, value)

    body = mapped(program.body, named)
    return replace(program, body=body)


def _hoisted(program: Program, random: Random) -> Program:
    """Compute at the start some of what depends on ids alone, so that it lives across barriers."""
    fixed = {"me", "size", "gid", "few"}
    parts = [
        part
        for part, _ in walk(program.body)
        if isinstance(part, Apply)
        and {node.name for node, _ in walk(part) if isinstance(node, Variable)} <= fixed
        and not any(isinstance(node, Element) for node, _ in walk(part))
    ]
    names = {}
    for part in dict.fromkeys(random.sample(parts, min(len(parts), 4))):
        program, names[part] = _with_temporary(program, part)
    body = substituted(program.body, lambda node: names.get(node, node))
    return replace(program, body=(*(Assign(names[part], part) for part in names), *body))


def _padded(program: Program, random: Random) -> Program:
    """Leave a cell of local memory free after every few, as against bank conflicts."""
    every, items = random.choice([1, 4, 16]), program.launch.threads.volume
    length = items + items // every

    def moved(node: object) -> object:
        if not (isinstance(node, Element) and node.array == "tile"):
            return node
        at, kind = node.index, node.index.kind
        return replace(node, index=apply(kind, "plus", at, apply(kind, "over", at, every)))

    return replace(
        program,
        body=substituted(program.body, moved),
        arrays=tuple(replace(a, length=length) if a.name == "tile" else a for a in program.arrays),
        declarations=tuple(
            replace(d, text=d.text.replace(f"[{items}]", f"[{length}]")) if d.name == "tile" else d
            for d in program.declarations
        ),
    )


def _in_aggregates(program: Program, random: Random) -> Program:
    """Move two variables into a struct, and one into a union."""
    first, second, third = map(program.variable, random.sample(["v0", "v1", "v2", "v3"], 3))
    members = {
        first: Variable(UINT, "held.first"),
        second: Variable(UINT, "held.rest[1]"),
        third: Variable(UINT, "either.word"),
    }
    starts = tuple(Assign(member, variable) for variable, member in members.items())
    struct = "struct { uchar tag; uint first; ushort gap; uint rest[2]; }"
    union = "union { uint word; uchar bytes[4]; ulong wide; }"
    declarations = (
        Declaration(
            "held",
            f"{struct} held = {{1, {first.text()}, 2, {{3, {second.text()}}}}};",
            start=starts[:2],
        ),
        Declaration("either", f"{union} either = {{{third.text()}}};", start=starts[2:]),
    )
    body = substituted(program.body, lambda node: members.get(node, node))
    return replace(program, body=body, declarations=program.declarations + declarations)


def _outlined(program: Program, random: Random) -> Program:
    """Move runs of statements into helpers, with their barriers."""
    body: Block = ()
    rest = program.body
    while rest:
        count = random.randint(2, 6)
        run, rest = rest[:count], rest[count:]
        body += (Outlined(_ONE, run),) if random.random() < 0.6 else run
    return replace(program, body=body)


def _volatile(program: Program, random: Random) -> Program:
    """Keep in memory each variable whose address no helper takes."""
    text = program.text()

    def qualified(declaration: Declaration) -> Declaration:
        name = declaration.name
        if re.fullmatch(r"v\d+|held|either", name) and not re.search(rf"&{name}\b", text):
            return replace(declaration, text=f"volatile {declaration.text}")
        return declaration

    return replace(program, declarations=tuple(map(qualified, program.declarations)))


REWRITES = {
    "hoisted": _hoisted,
    "shared": _shared,
    "dead-code": _dead_code,
    "branch-forms": _branch_forms,
    "loop-forms": _loop_forms,
    "padded": _padded,
    "aggregates": _in_aggregates,
    "outlined": _outlined,
    "volatile": _volatile,
}
"""In the order in which they are applied."""
