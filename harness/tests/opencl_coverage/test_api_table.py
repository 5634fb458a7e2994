"""The table is whole, its cases can be made, and the manual says what it covers."""

import re
from pathlib import Path

import pytest

from gpuconform.backends import ClStatus
from gpuconform.backends.opencl.table import FUNCTIONS, GROUPS, UNPROVOKED, UNTRIED, VALUES
from gpuconform.verdict.policy.rules import known_issues
from gpuconform_suite.runtime.table.test_table import NO_ADDRESS
from gpuconform_suite.shared.opencl_table.cases import (
    invalid_cases,
    named_cases,
    pairs,
    query_cases,
    valid_cases,
)
from gpuconform_suite.shared.opencl_table.scene import Scene
from opencl_coverage import page
from suite.snapshot import STORED

HEADER = Path("/usr/include/CL/cl.h")
CHECKS = [
    line.split()[0] for path in STORED.glob("*.txt") for line in path.read_text().splitlines()
]
SET_BY_THE_SCENE = set(Scene.__init__.__code__.co_names)


def test_the_table_has_each_value_of_the_header():
    text = HEADER.read_text()
    text = re.sub(r"#ifdef CL_VERSION_3_1.*?#endif", "", text, flags=re.DOTALL)
    declared = re.findall(r"#define CL_(\w+)", text.partition("/* cl_bool */")[2])
    assert {name for name in declared if not re.match("(MAKE_)?VERSION", name)} <= VALUES.keys()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_cases_name_only_what_exists(name):
    """A case that needs a feature which no driver at hand has would otherwise never be read."""
    function, cases = FUNCTIONS[name], [*valid_cases(name), *invalid_cases(name)]
    cases += [case for check in function.named for case in named_cases()[check]]
    parameters = {each.name for each in function.parameters}
    changes = [
        pairs(function.tells),
        pairs(function.without or ""),
        *(case.changes for case in cases),
    ]
    assert {key for each in changes for key in each} <= {*parameters, *VALUES, "writes"}
    texts = [function.needs, *(each.default for each in function.parameters)]
    texts += [text for each in changes for text in each.values()]
    words = set(re.findall(r"\b[A-Za-z]\w*", re.sub(r"'[^']*'", "", " ".join(texts))))
    told = {text for each in changes for key, text in each.items() if key in VALUES} & parameters
    assert words - told - {"name"} <= {*VALUES, *dir(Scene), *SET_BY_THE_SCENE}
    statuses = {status for case in cases for status in case.statuses}
    assert {*statuses, *function.elsewhere, *function.unprovoked} <= ClStatus.__members__.keys()
    assert set(function.unprovoked) <= {*UNPROVOKED, *UNTRIED}
    for listed in (valid_cases(name), invalid_cases(name)):
        assert len({case.name for case in listed}) == len(listed)


def test_each_group_of_queries_is_asked():
    asked = {function.answers for function in FUNCTIONS.values()}
    assert {name for name, group in GROUPS.items() if any(v.type for v in group.values())} <= asked


def test_the_checks_that_are_relied_on_exist():
    named = [check for function in FUNCTIONS.values() for check in function.elsewhere.values()]
    named += re.findall(r"runtime\.\w+", " ".join(each.only for each in FUNCTIONS.values()))
    named += page.OTHER_VALUES["elsewhere"]
    assert [name for name in named if not any(check.startswith(name) for check in CHECKS)] == []


def test_known_issues_name_cases_that_exist():
    cases_of = {
        "valid_calls_of": valid_cases,
        "invalid_calls_of": invalid_cases,
        "answers_of": lambda name: query_cases(name, ["", *FUNCTIONS[name].valid]),
        "too_little_room_for": query_cases,
    }
    for issue in known_issues():
        checks = [issue.check] if isinstance(issue.check, str) else issue.check
        found = [re.fullmatch(rf"runtime\.({'|'.join(cases_of)})\[(\w+)\]", c) for c in checks]
        if names := {case.name for m in found if m for case in cases_of[m[1]](f"cl{m[2]}")}:
            listed = [issue.sub_case] if isinstance(issue.sub_case, str) else issue.sub_case
            assert set(listed) <= {*names, NO_ADDRESS}, issue.label


def test_each_value_is_checked_or_has_one_reason():
    reasons = (
        *page.values_by_reason("untried").values(),
        *page.values_by_reason("unprovoked").values(),
    )
    assert sorted([*page.checked_values(), *(n for names in reasons for n in names)]) == sorted(
        VALUES
    )


def test_the_manual_is_as_generated():
    assert page.PAGE.read_text() == page.page(), "run `python -m opencl_coverage.page`"
