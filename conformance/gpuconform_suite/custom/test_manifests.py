"""Each kernel of a manifest gives its expected output, or else what the baselines got."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import gpuconform_fixtures
from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    assert_exact,
    assert_within,
    backends,
    baseline_artifacts,
    clause,
    evidence,
    fingerprint,
    needs,
    note,
    revision,
    sub_case,
    suite_options,
)
from gpuconform.checks.evidence import save_output
from gpuconform.custom import FORMS, Case, Output, load_manifests
from gpuconform.report.model import StoredOutput
from gpuconform.tolerance import relative_bound
from gpuconform_suite.custom.running import load, run

pytestmark = clause("The kernel's manifest")

EXAMPLE = gpuconform_fixtures.ROOT / "kernels" / "custom" / "example.toml"


def cases_in(paths: Iterable[str | Path]) -> list[Any]:
    return [
        pytest.param(
            case,
            id=case.id,
            marks=[backends(FORMS[case.form]), needs(*case.needs), revision(case.revision)],
        )
        for case in load_manifests(paths)
    ]


def compare(actual: NDArray[Any], expected: NDArray[Any], output: Output, what: str) -> None:
    if output.is_exact:
        assert_exact(actual, expected, what)
    else:
        assert_within(actual, expected, relative_bound(expected, output.rtol, output.atol), what)


def compare_with_baselines(actual: NDArray[Any], output: Output, name: str, key: str) -> None:
    """Store the output for every later gate, and compare it with this run's baselines now."""
    against = f"{name}, against the baseline"
    tolerance = {"rtol": output.rtol, "atol": output.atol}
    save_output(key, actual, StoredOutput(sub_case=against, dtype=output.dtype.name, **tolerance))
    if output.is_exact:
        fingerprint(key, actual)
    earlier = list(baseline_artifacts(key))
    note(f"baselines that had {name}", len(earlier))
    for stored in earlier:
        expected = np.frombuffer(stored, output.dtype).reshape(output.shape)
        sub_case(against, compare, actual, expected, output, against)


def check_case(device: KernelDevice, case: Case) -> None:
    kernel = load(device, case)
    first, second = run(kernel, case), run(kernel, case)
    for index, output in enumerate(case.arguments):
        if not isinstance(output, Output):
            continue
        name = f"argument {index} of {case.name}"
        if output.expected is None:
            compare_with_baselines(first[index], output, name, f"{index}-{case.revision:x}")
            what = f"{name}, against the first launch"
            sub_case(name, compare, second[index], first[index], output, what)
        else:
            sub_case(name, compare, first[index], output.expected, output, name)
            what = f"{name}, at the second launch"
            sub_case(name, compare, second[index], output.expected, output, what)


@pytest.mark.parametrize("case", cases_in([EXAMPLE]))
def test_example(device: KernelDevice, case: Case) -> None:
    check_case(device, case)


# An empty list of parameters would show as a skipped check.
if USERS_CASES := cases_in(suite_options().custom):

    @pytest.mark.parametrize("case", USERS_CASES)
    def test_kernel(device: KernelDevice, case: Case) -> None:
        check_case(device, case)
        evidence.forget_bounds()  # The tolerances are the user's to choose.
