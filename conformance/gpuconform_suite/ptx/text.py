"""Writing programs as PTX."""

import itertools
from collections.abc import Iterator, Sequence

from gpuconform_suite.ptx.forms import BITS
from gpuconform_suite.ptx.model import (
    REGISTERS,
    Body,
    Branch,
    Condition,
    Operand,
    Program,
    Step,
    walk,
)

_TARGETS = (50, 61, 70, 75, 80, 90)
_ROW_BYTES = 8 * len(REGISTERS)
_CONSTANTS = {"f": "0f{:08X}", "g": "0d{:016X}"}
_OPENING = """\
.visible .entry {name}(.param .u64 out, .param .u64 in, .param .u32 first)
{{
    .reg .pred %p<4>, %again;
    .reg .b16 %h<4>, %u;
    .reg .b32 %r<4>, %t, %row, %n<{labels}>;
    .reg .b64 %d<4>, %to, %from;
    ld.param.u64 %to, [out];
    ld.param.u64 %from, [in];
    ld.param.u32 %t, [first];
    mov.u32 %row, %tid.x;
    mad.wide.u32 %from, %row, {row_bytes}, %from;
    add.u32 %row, %row, %t;
    mad.wide.u32 %to, %row, {row_bytes}, %to;
"""


def kernel_name(index: int) -> str:
    return f"program{index}"


def module(programs: Sequence[Program], architecture: int) -> str:
    """Each thread reads a row of ``in``, and writes that row of ``out`` counted from ``first``.

    A row has a 64-bit cell for each register.
    """
    target = max(each for each in _TARGETS if each <= architecture)
    kernels = (_kernel(kernel_name(index), program) for index, program in enumerate(programs))
    return f".version 8.0\n.target sm_{target}\n.address_size 64\n" + "".join(kernels)


def statements(program: Program) -> str:
    """Return a program on one line, for a message."""
    return " ".join(_lines(program.body, itertools.count()))


def _kernel(name: str, program: Program) -> str:
    labels = 1 + sum(not isinstance(each, Step) for each in walk(program.body))
    loads = "".join(f"    {line};\n" for each in program.inputs() for line in _load(each))
    stores = "".join(f"    {line};\n" for each in program.outputs for line in _store(each))
    body = "".join(f"    {line}\n" for line in _lines(program.body, itertools.count()))
    opening = _OPENING.format(name=name, labels=labels, row_bytes=_ROW_BYTES)
    return f"{opening}{loads}{body}{stores}    ret;\n}}\n"


def _load(register: str) -> list[str]:
    cell = f"[%from+{8 * REGISTERS.index(register)}]"
    if register[0] == "p":
        return [f"ld.global.u32 %t, {cell}", f"setp.ne.u32 %{register}, %t, 0"]
    return [f"ld.global.u{BITS[register[0]]} %{register}, {cell}"]


def _store(register: str) -> list[str]:
    cell = f"[%to+{8 * REGISTERS.index(register)}]"
    if register[0] == "p":
        return [f"selp.u32 %t, 1, 0, %{register}", f"st.global.u32 {cell}, %t"]
    return [f"st.global.u{BITS[register[0]]} {cell}, %{register}"]


def _operand(operand: Operand, kind: str) -> str:
    if isinstance(operand, str):
        return f"%{operand}"
    return _CONSTANTS.get(kind, "{}" if operand < 256 else "{:#x}").format(operand)


def _guard(condition: Condition, is_met: bool = True) -> str:
    return f"@{'' if condition.wanted == is_met else '!'}%{condition.predicate} "


def _lines(body: Body, labels: Iterator[int]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, Step):
            form, guard = statement.form, _guard(statement.guard) if statement.guard else ""
            operands = map(_operand, statement.operands, form.operands)
            yield from (f"{guard}{i};" for i in form.spelled(f"%{statement.result}", *operands))
            continue
        n = next(labels)
        if isinstance(statement, Branch):
            yield f"{_guard(statement.condition, False)}bra ELSE{n};"
            yield from _lines(statement.body, labels)
            yield from [f"bra END{n};", f"ELSE{n}:"] if statement.otherwise else [f"ELSE{n}:"]
            yield from _lines(statement.otherwise, labels)
            yield from [f"END{n}:"] if statement.otherwise else []
        else:
            turns = statement.turns
            is_fixed = isinstance(turns, int)
            yield (
                f"mov.b32 %n{n}, {int(turns) - 1};" if is_fixed else f"and.b32 %n{n}, %{turns}, 3;"
            )
            yield f"LOOP{n}:"
            yield from _lines(statement.body, labels)
            yield f"sub.s32 %n{n}, %n{n}, 1;"
            yield f"setp.ge.s32 %again, %n{n}, 0;"
            yield f"@%again bra LOOP{n};"
