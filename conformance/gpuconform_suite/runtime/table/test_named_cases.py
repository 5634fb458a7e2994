"""The cases of the table that are checks of their own, since baselines know them by these ids."""

from typing import Any

import pytest

from gpuconform.checks import OpenCLDevice, clause, invalid_input, made_of
from gpuconform_suite.runtime.opencl_work import AFFINE
from gpuconform_suite.runtime.table.calls import require_as_named
from gpuconform_suite.runtime.table.cases import Case, named_cases

CASES = named_cases()


def cases_of(check: str) -> pytest.MarkDecorator:
    chosen: list[Any] = [
        pytest.param(case, id=name.removeprefix(check).strip("[]"))
        for name, case in CASES.items()
        if name.startswith(f"{check}[")
    ]
    return pytest.mark.parametrize("case", chosen)


@clause("OpenCL API, Command-Queues")
@cases_of("queue_tells_how_it_was_made")
def test_queue_tells_how_it_was_made(opencl: OpenCLDevice, case: Case) -> None:
    require_as_named(opencl, case)


@clause("OpenCL API, Memory Object Queries")
@cases_of("buffer_tells_how_it_was_made")
def test_buffer_tells_how_it_was_made(opencl: OpenCLDevice, case: Case) -> None:
    require_as_named(opencl, case)


@clause("OpenCL API, Event Objects")
def test_event_tells_its_command(opencl: OpenCLDevice) -> None:
    require_as_named(opencl, CASES["event_tells_its_command"])


@clause("OpenCL API, Event Objects")
@made_of(AFFINE)  # Its revision was derived from this.
@invalid_input()
def test_user_event_is_set_only_once(opencl: OpenCLDevice) -> None:
    require_as_named(opencl, CASES["user_event_is_set_only_once"])
