"""Each function takes what the table calls valid, to its effect, and refuses what it does not.

The table is no part of a revision: a new case is a new sub-case, and the others stay comparable.
"""

import re
from collections import defaultdict

import pytest

from gpuconform.backends.cuda.table import declared
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    clause,
    invalid_input,
    made_of,
    observe,
)
from gpuconform.checks.isolated import Isolated
from gpuconform_suite.runtime.cuda_table import calls
from gpuconform_suite.runtime.cuda_table.cases import Case, cases_of, rows
from gpuconform_suite.runtime.cuda_table.scene import PTX

pytestmark = [STANDARD, made_of(PTX)]


def groups(are_valid: bool) -> dict[str, list[Case]]:
    found = defaultdict(list)
    for case in (case for name in rows() for case in cases_of(name)):
        if (case.status == "SUCCESS") == are_valid:
            found[declared().function[case.function].group].append(case)
    return found


def for_each_group(are_valid: bool) -> pytest.MarkDecorator:
    chosen = [
        pytest.param(
            cases, id=re.sub(r"\W+", "_", group.lower()), marks=clause(f"CUDA Driver API, {group}")
        )
        for group, cases in groups(are_valid).items()
    ]
    return pytest.mark.parametrize("cases", chosen)


@for_each_group(are_valid=True)
def test_valid_calls_in(cuda: CudaDevice, cases: list[Case]) -> None:
    calls.each_case(cuda, cases)


@invalid_input()
@for_each_group(are_valid=False)
def test_invalid_calls_in(cuda: CudaDevice, cases: list[Case]) -> None:
    calls.each_case(cuda, cases)


@invalid_input()
@clause("CUDA Driver API, cuInit")
def test_calls_before_initialisation_are_refused(cuda: CudaDevice) -> None:
    """Their arguments are wrong as well, so either error will do."""
    functions = {name: declared().function[name] for name in rows()}
    names = [
        name
        for name, each in functions.items()
        if "NOT_INITIALIZED" in each.errors and not calls.missing_export(cuda, each.group)
    ]
    with Isolated() as process:
        answers = process.call(calls.answers_before_initialisation, names)
    observe("other_answers", {name: s for name, s in answers.items() if s != "NOT_INITIALIZED"})
    assert_equal([name for name in answers if answers[name] == "SUCCESS"], [], "the accepted calls")
