"""The table agrees with cuda.h and cuda-bindings, and the coverage page with the table."""

import ast
import builtins
import ctypes
import re
from collections import Counter

import pytest
from cuda.bindings import driver

from cuda_coverage import declare, page
from gpuconform.backends import DriverError
from gpuconform.backends.cuda.table import DECLARED, abi, declared
from gpuconform.checks import NonconformanceError
from gpuconform.verdict.policy import exemption
from gpuconform.verdict.policy.rules import known_issues
from gpuconform_suite.runtime.cuda_table import calls, scene
from gpuconform_suite.runtime.cuda_table.cases import constants, rows, table

ELSEWHERE = "[Ee]gl|GL|VDPAU|cuProfiler|CUoutput_mode|ExportTable"  # Not in the documented cuda.h.


def test_declarations_are_those_of_the_header():
    assert DECLARED.read_text() == declare.text()


def test_functions_are_those_of_the_bindings():
    bound = {name for name in vars(driver) if re.match("cu[A-Z]", name)}
    assert {name for name in bound if not re.search(ELSEWHERE, name)} == set(declared().function)


def test_values_are_those_of_the_bindings():
    kinds = (kind for name, kind in vars(driver).items() if not re.search(ELSEWHERE, name))
    bound = {n: int(v) for kind in kinds for n, v in getattr(kind, "__members__", {}).items()}
    assert len(bound) > 800
    assert bound.items() - dict(constants().values()).items() == set()


def test_fields_lie_where_the_bindings_put_them():
    compared = 0
    for name in declared().type.keys() & vars(driver).keys():
        layout = abi.c_type(name)
        for field, kind in getattr(layout, "kinds", {}).items():
            if kind in ("size_t", "unsigned int", "int") and "reserved" not in field:
                setattr(theirs := getattr(driver, name)(), field, 77)
                assert getattr(layout.from_address(theirs.getPtr()), field) == 77, (name, field)
                compared += 1
    assert compared > 300
    assert ctypes.sizeof(abi.c_type("CUgraphNodeParams")) == 256


def test_cases_have_distinct_names():
    assert [name for name, n in Counter(case.name for case in page.cases()).items() if n > 1] == []


def test_every_name_in_a_case_means_something():
    """Most cases run only on a GPU, where a slip of the pen would be found too late."""
    known = {*vars(builtins), *scene._HELPERS, *constants(), *table().scene, *table().lasting}
    known |= {name.removeprefix("cu") for name in rows()}
    known |= {
        "version",
        "ordinal",
        "context",
        "file",
        "given_up",
        "thread",
        "out",
        "after",
        "from_",
    }
    texts = [("cuInit", f"({text})") for text in (table().scene | table().lasting).values()]
    for case in page.cases():
        row = rows()[case.function]
        parts = row.needs, row.setup, case.before, row.takes, case.after, row.tells, row.undo
        texts.append((case.function, "\n".join(part.strip().replace("\n", " ") for part in parts)))
    for function, text in texts:
        nodes = list(ast.walk(ast.parse(text)))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= set(declared().function[function].parameters)
        assert {node.id for node in names} - own - known == set(), text


@pytest.mark.parametrize(
    ("kind", "least"), [("functions", 0.95), ("values", 0.95), ("errors", 0.9)]
)
def test_nearly_all_is_checked_and_the_rest_has_a_reason(kind, least):
    checked, untried, _ = page.shares()[kind]
    assert checked / (checked + untried) >= least
    assert [
        item for item, (why, _) in page.reasons(kind, *page.items()[kind]).items() if not why
    ] == []


def test_what_a_gpu_answered_passes_or_is_a_known_issue():
    listed = [each.sub_case for each in known_issues() if "_calls_in[" in each.label]
    failing = []
    for case in page.cases():
        try:
            calls.judge(case, page.answers_of_a_gpu().get(case.name, case.status))
        except (DriverError, NonconformanceError):
            failing.append(case.name)
    assert len(failing) == len(listed)
    assert [
        name for name in failing if not any(exemption.names(each, name) for each in listed)
    ] == []


def test_page_is_current():
    assert page.PAGE.read_text() == page.text()
