"""The oracle accepts a right GEMM, and catches each way of being wrong."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gpuconform.gemm import Gemm, GemmProblem, Op, Solution, types
from gpuconform.gemm.styles.base import Style
from gpuconform.gemm.verify import Data, Trial
from gpuconform.gemm.verify.bounds import expect
from gpuconform.gemm.verify.data import PERIOD_N, draw_values

PROBLEM = GemmProblem(types.FLOAT, 21, 13, 19, Op.T, lda=22, ldc=23, batch=2, alpha=-2)
STORE = "*d = narrow(value);"


def outcome(device, problem, data):
    tile = {"work_group": (4, 4, 1), "thread_tile": (2, 2), "depth_u": 4}
    solution = Solution(types_name=problem.types.name, style="LocalTile", **tile)
    trial = Trial(device, problem, data)
    Gemm(device).plan(problem, solution).run(*trial.operands)
    return trial.outcome()


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "data", "fault"),
    [
        (types.FLOAT, "p.k - l0,", "p.k - l0 - 1,", Data.INTEGERS, "wrong-value"),
        (types.FLOAT, "lane < lanes", "lane <= lanes", Data.RANDOM, "wrong-value"),
        (types.FLOAT, "if (!is_zero(beta))", "if (true)", Data.RANDOM, "wrong-value"),
        (types.FLOAT, "0 || i >= p.m", "0 || i > p.m", Data.RANDOM, "out-of-bounds"),
        (types.FLOAT, STORE, "*d = as_float(as_uint(value) & ~0x1fff);", Data.RANDOM, "inaccurate"),
        (types.BFLOAT16, "+ 0x7fff", "+ 0", Data.RANDOM, "inaccurate"),
        (
            types.COMPLEX_FLOAT,
            "conjugate ? -x.im",
            "conjugate ? x.im",
            Data.INTEGERS,
            "wrong-value",
        ),
    ],
)
def test_a_broken_kernel_is_caught(opencl, monkeypatch, kind, right, wrong, data, fault):
    sound = Style.source

    def broken(style, problem):
        source = sound(style, problem)
        assert right in source.text
        return replace(source, text=source.text.replace(right, wrong))

    monkeypatch.setattr(Style, "source", broken)
    assert outcome(opencl, replace(PROBLEM, types=kind, op_a=Op.C), data).fault.kind == fault


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"m": 300, "n": 270, "k": 1100, "lda": None, "ldc": None, "batch": 4},
        {"m": 1, "n": 1, "k": 2, "batch": 70_000},
        {"m": 1, "n": 600_000, "k": 1, "ldc": 1, "batch": 1},
        {"stride_a": 0, "ldc": 50, "stride_c": 25},
        {"stride_b": -300},
    ],
    ids=["small", "beyond-periods", "grid-z", "grid-y", "shared-and-interleaved", "backwards"],
)
def test_a_sound_kernel_passes(opencl, changes):
    problem = replace(PROBLEM, **changes)
    assert outcome(opencl, problem, Data.INTEGERS)[1:] == (0, None)
    assert 0 < outcome(opencl, problem, Data.RANDOM).share < 1


@pytest.mark.parametrize("periods", [[0], [2], [1, 2, 3], [0, 1, 2, 3]])
def test_a_fault_counts_in_every_period_that_has_it(opencl, periods):
    problem = GemmProblem(types.FLOAT, 600, 4 * PERIOD_N, 2)
    trial = Trial(opencl, problem, Data.INTEGERS)
    tile = {"work_group": (4, 4, 1), "thread_tile": (2, 2), "depth_u": 4}
    solution = Solution(types_name="float", style="LocalTile", **tile)
    Gemm(opencl).plan(problem, solution).run(*trial.operands)
    buffer, offset = trial.operands.d
    for period in periods:
        buffer.write(np.float32([0.5]), 4 * (offset + 600 * (period * PERIOD_N + 5) + 9))
    assert f"row 9, column {periods[0] * PERIOD_N + 5}:" in trial.outcome().fault.message
    assert trial.wrong_elements == len(periods)


def test_one_wrong_element_far_out_is_located(opencl):
    problem = GemmProblem(types.FLOAT, 500, 400, 0, beta=1)
    trial = Trial(opencl, problem, Data.INTEGERS)
    d = trial.operands.d
    d.buffer.write(np.float32([0.5]), 4 * (d.offset + 321 + 399 * 500))
    assert "1 of 200000 elements are wrong; in batch 0, row 321, column 399" in str(trial.outcome())


@pytest.mark.parametrize("kind", types.ALL, ids=lambda kind: kind.name)
@pytest.mark.parametrize("k", [4, 200, 4000])
def test_integer_data_are_judged_exactly(kind, k):
    problem = GemmProblem(kind, 20, 20, k, alpha=3, beta=-2)
    expectation = expect(problem, draw_values(problem, Data.INTEGERS, 1), truncating=True)
    assert np.mean(expectation.bound == 0) > 0.9
    assert np.mean(expectation.value != 0) > 0.9


def test_the_reference_for_doubles_is_within_its_own_share_of_the_bound():
    problem = GemmProblem(types.DOUBLE, 1, 1, 300)
    values = draw_values(problem, Data.RANDOM, 5)
    exact = sum(
        Fraction(a) * Fraction(b) for a, b in zip(values.a.flat, values.b.flat, strict=True)
    )
    value, bound = expect(problem, values, truncating=False)
    assert abs(Fraction(value.item()) - exact) < bound.item() / 2
