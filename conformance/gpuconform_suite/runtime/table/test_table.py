"""Each function takes what the table calls valid, refuses what it does not, and tells the truth.

The table is no part of a revision: a new case is a new sub-case, and the others stay comparable.
"""

from collections.abc import Callable, Collection

import pytest

from gpuconform.backends.opencl.table import FUNCTIONS
from gpuconform.checks import STANDARD, OpenCLDevice, clause, invalid_input, made_of, sub_case
from gpuconform_suite.runtime.table.protocol import (
    require_room,
    require_room_to_be_ignored,
    require_whole_answer,
)
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_table.calls import (
    each_case,
    require_refusal,
    require_refusal_if_lacking,
    require_success,
)
from gpuconform_suite.shared.opencl_table.cases import (
    cases_without_a_feature,
    invalid_cases,
    query_cases,
    valid_cases,
)
from gpuconform_suite.shared.opencl_table.scene import PROBES

pytestmark = made_of(PROBES)

NO_ADDRESS = "room and no address"
SMOKE = "clGetDeviceIDs", "clCreateCommandQueue", "clCreateBuffer", "clEnqueueCopyBuffer"


def for_each_function(
    has_cases: Callable[[str], object], in_smoke: Collection[str] = ()
) -> pytest.MarkDecorator:
    chosen = [
        pytest.param(
            name,
            id=name.removeprefix("cl"),
            marks=[clause(f"OpenCL API, {name}"), *[STANDARD] * (name not in in_smoke)],
        )
        for name in FUNCTIONS
        if has_cases(name)
    ]
    return pytest.mark.parametrize("name", chosen)


@for_each_function(valid_cases, SMOKE)
def test_valid_calls_of(opencl: OpenCLDevice, name: str) -> None:
    each_case(opencl, name, valid_cases(name), require_success)


@invalid_input()
@for_each_function(invalid_cases)
def test_invalid_calls_of(opencl: OpenCLDevice, name: str) -> None:
    each_case(opencl, name, invalid_cases(name), require_refusal)


@for_each_function(lambda name: FUNCTIONS[name].answers)
def test_answers_of(opencl: OpenCLDevice, name: str) -> None:
    each_case(opencl, name, query_cases(name, ["", *FUNCTIONS[name].valid]), require_whole_answer)
    each_case(opencl, name, query_cases(name), require_room_to_be_ignored, NO_ADDRESS)


@invalid_input()
@for_each_function(lambda name: FUNCTIONS[name].answers)
def test_too_little_room_for(opencl: OpenCLDevice, name: str) -> None:
    each_case(opencl, name, query_cases(name), require_room)


@STANDARD
@invalid_input()
@clause("OpenCL API, OpenCL 3.0 Backwards Compatibility")
def test_calls_of_missing_features_are_refused(opencl: OpenCLDevice) -> None:
    api_of(opencl, (3, 0))
    for case in cases_without_a_feature():
        sub_case(case.function, require_refusal_if_lacking, opencl, case)
