"""A known issue excuses a failing program only if the rewrite of its cause mends that program."""

from dataclasses import replace

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform.report.model import Signature
from gpuconform.runner.options import RunOptions
from gpuconform.verdict import Policy, known_issue_for
from gpuconform.verdict.policy.rules import known_issues
from gpuconform_suite.compiler.themes import Draw
from gpuconform_suite.shared.random_programs.causes import CURES, cured
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.statements import Barrier, walk
from gpuconform_suite.shared.random_programs.verify import Failure, diagnosed, fault_in
from support.reports import check, cpu

WRONG = NonconformanceError("wrong-value", "wrong")


def programs(*themes, count=20):
    return (Draw(t, 0, n).plan().program(Limits(8)) for n in range(count) for t in themes)


def test_every_cause_belongs_to_a_known_issue():
    assert {issue.cause for issue in known_issues() if issue.cause} == set(CURES)


@pytest.mark.parametrize(("cause", "is_known"), [("load-across-barrier", True), (None, False)])
def test_a_wrong_value_is_known_only_by_its_cause(cause, is_known):
    signature = Signature(kind="miscompiled", status="wrong-value", cause=cause)
    name = "1-7 odd barriers nested guards loops returns local arrays"
    result = check("compiler.generated[shared_memory]", "fail", signature=signature, sub_case=name)
    assert bool(known_issue_for(result, cpu(driver_version="7.1"), Policy())) == is_known


def test_straightened_programs_have_no_nested_barrier_and_the_same_results():
    pairs = [
        (program, straight)
        for program in programs("guarded_barriers", count=6)
        for _, straight in cured(program, ["guarded-barrier", "nested-barrier"])
    ]
    assert len(pairs) > 3
    for program, straight in pairs:
        assert np.array_equal(program.expected()["out"], straight.expected()["out"])
    last = dict(pairs).values()
    assert not any(around for p in last for n, around in walk(p.body) if isinstance(n, Barrier))


def test_a_program_with_two_causes_is_mended_by_both_rewrites():
    def attempt(program):
        return (
            WRONG
            if "return;" in program.text() or "volatile uint v" not in program.text()
            else None
        )

    program = next(p for p in programs("untaken_returns") if "return;" in p.text())
    failure, both = Failure(program, WRONG), ["return-and-barrier", "load-across-barrier"]
    assert diagnosed(failure, both, attempt).cause == "load-across-barrier"
    assert diagnosed(failure, both[1:], attempt).cause is None


@pytest.mark.parametrize(
    "cause", ["struct-copy", "compare-exchange", "choice-of-pointers", "private-array"]
)
def test_a_respelled_program_computes_the_same(opencl, cause):
    themes = ["atomics" if cause == "compare-exchange" else "private_data"]
    respelled = next(p for each in programs(*themes, count=60) for _, p in cured(each, [cause]))
    assert fault_in(opencl, respelled) is None


@pytest.mark.parametrize(
    ("cause", "theme", "number"),
    [
        ("large-divisor", "guarded_barriers", 17),
        ("half-fabs", "exact_floats", 41),
        ("volatile-variable", "rewritten", 13),
    ],
)
def test_the_program_that_shows_a_fault_has_its_cause_and_a_cure(cause, theme, number):
    limits = Limits(floats=("float", "double", "half"))
    program = Draw(theme, RunOptions().seed, number).plan().program(limits)
    ((_, mended),) = cured(program, [cause])
    assert mended.text() != program.text()
    assert np.array_equal(mended.expected()["out"], program.expected()["out"])


@pytest.mark.parametrize("theme", ["rewritten", "shared_memory"])
def test_no_rewrite_mends_a_driver_that_drops_barriers(opencl, theme):
    def attempt(program):
        dropped = (*program.respellings, (r"barrier\(.*\);", ""))
        return fault_in(opencl, replace(program, respellings=dropped))

    failure = next(Failure(p, fault) for p in programs(theme) if (fault := attempt(p)))
    assert diagnosed(failure, CURES, attempt).cause is None
