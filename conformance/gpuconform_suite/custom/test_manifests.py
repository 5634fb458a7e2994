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
    fingerprint,
    needs,
    note,
    revision,
    save_artifact,
    suite_options,
)
from gpuconform.custom import FORMS, Case, Output, load_manifests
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
        wide = expected.astype(np.result_type(expected, np.float64))
        assert_within(actual, wide, output.atol + output.rtol * np.abs(wide), what)


def compare_with_baselines(actual: NDArray[Any], output: Output, what: str, key: str) -> None:
    save_artifact(key, actual.tobytes())
    if output.is_exact:
        fingerprint(key, actual)  # So that a gate judges it even if this run had no baseline.
    earlier = list(baseline_artifacts(key))
    note(f"baselines that had {what}", len(earlier))
    for stored in earlier:
        expected = np.frombuffer(stored, output.dtype).reshape(output.shape)
        compare(actual, expected, output, f"{what}, against the baseline")


def check_case(device: KernelDevice, case: Case) -> None:
    kernel = load(device, case)
    first, second = run(kernel, case), run(kernel, case)
    for index, output in enumerate(case.arguments):
        if not isinstance(output, Output):
            continue
        what = f"argument {index} of {case.name}"
        if output.expected is None:
            compare_with_baselines(first[index], output, what, f"{index}-{case.revision:x}")
            compare(second[index], first[index], output, f"{what}, against the first launch")
        else:
            compare(first[index], output.expected, output, what)
            compare(second[index], output.expected, output, f"{what}, at the second launch")


@pytest.mark.parametrize("case", cases_in([EXAMPLE]))
def test_example(device: KernelDevice, case: Case) -> None:
    check_case(device, case)


# An empty list of parameters would show as a skipped check.
if USERS_CASES := cases_in(suite_options().custom):

    @pytest.mark.parametrize("case", USERS_CASES)
    def test_kernel(device: KernelDevice, case: Case) -> None:
        check_case(device, case)
