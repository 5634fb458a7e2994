"""The generator, its oracle and the shrinker, with no compiler."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.bits import F32, F64
from gpuconform.guards import POISON
from gpuconform_suite.ptx import text
from gpuconform_suite.ptx.generator import THEMES, draw, input_rows
from gpuconform_suite.ptx.judging import Fault, compared, input_cells
from gpuconform_suite.ptx.model import REGISTERS, Program, Step, walk
from gpuconform_suite.ptx.shrinking import cause, shrunk

FORMS = {f.name: f for theme in THEMES.values() for family in theme.own for f in family}
FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(FINITE, FINITE)
def test_rounding_to_nearest_is_the_host_s(a, b):
    assert F64.encode(F64.fused(a, 1, b, "rn")) == F64.encode(a + b)
    assert F64.encode(F64.product(a, b, "rn")) == F64.encode(a * b)
    with np.errstate(over="ignore"):
        assert F32.encode(F32.rounded(a, "rn")) == F32.encode(float(np.float32(a)))


@given(FINITE)
def test_directed_roundings_enclose_the_value(value):
    down, up = F32.rounded(value, "rm"), F32.rounded(value, "rp")
    assert down <= value <= up
    with np.errstate(over="ignore"):
        assert up in (down, float(np.nextafter(np.float32(down), np.float32(math.inf))))
    assert F32.rounded(value, "rz") == min(down, up, key=abs)


@pytest.mark.parametrize("theme", THEMES)
def test_pruning_keeps_the_result(theme):
    for number in range(20):
        whole = draw(theme, 1, number)
        program = Program(whole.body, whole.outputs[:1])
        for row in input_rows():
            needed = {name: row[name] for name in program.pruned().inputs()}
            assert program.results(row) is None or program.pruned().results(
                needed
            ) == program.results(row)


def test_wrong_word_and_stray_store_are_faults():
    program = Program((Step(FORMS["neg.s32"], "r0", ("r1",)),), ("r0",))
    words = np.full(input_cells().nbytes, POISON, np.uint8).view(np.uint32).reshape(16, -1)
    cells, column = words.view(np.uint64), 2 * REGISTERS.index("r0")
    words[:, column] = [-row["r1"] % 2**32 for row in input_rows()]
    assert compared(program, cells) is None
    words[5, column] += 1
    assert (compared(program, cells).kind, compared(program, cells).thread) == ("wrong-value", 5)
    words[9, column + 1] = 0
    assert compared(program, cells).kind == "astray"


def test_failure_shrinks_to_the_instruction_at_fault():
    def attempt(programs):
        return [Fault("wrong-value", "") if has_fault(each) else None for each in programs]

    def has_fault(program):
        steps = (each for each in walk(program.pruned().body) if isinstance(each, Step))
        return any(step.form.name == "xor.b32" for step in steps)

    programs = list(filter(has_fault, (draw("control_flow", 0, n) for n in range(40))))
    results = shrunk(attempt, list(zip(programs, attempt(programs), strict=True)))
    assert len(results) > 2
    assert {cause(*result) for result in results} == {"xor.b32"}
    assert {text.statements(program).count(";") for program, _ in results} == {1}


def test_cause_tells_a_corner_from_other_operands():
    def insert(length):
        return Program((Step(FORMS["bfi.b32"], "r0", ("r1", "r2", 4, length)),), ("r0",))

    assert cause(insert(32), Fault("wrong-value", "")) == "bfi.b32(whole-word)"
    assert cause(insert(8), Fault("wrong-value", "")) == "bfi.b32"
