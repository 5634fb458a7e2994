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
    Measure,
    NonconformanceError,
    assert_exact,
    assert_within,
    backends,
    baseline_artifacts,
    clause,
    evidence,
    fingerprint,
    needs,
    note,
    primary,
    revision,
    sub_case,
    suite_options,
)
from gpuconform.checks.evidence import save_output
from gpuconform.checks.guarded import POISON
from gpuconform.custom import FORMS, Case, Output, load_manifests
from gpuconform.report.model import StoredOutput
from gpuconform.tolerance import relative_bound
from gpuconform_suite.custom.running import load, prepare, run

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
            if output.initial is None and (first[index].reshape(-1).view(np.uint8) == POISON).all():
                raise NonconformanceError("wrong-value", f"{name} was never written")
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


if TIMED_CASES := [each for each in USERS_CASES if each.values[0].timed]:

    @primary()
    @pytest.mark.parametrize("case", TIMED_CASES)
    def test_kernel_time(device: KernelDevice, case: Case, measure: Measure) -> None:
        kernel = load(device, case)
        current = [prepare(kernel, case)]

        def start_afresh() -> None:
            """A kernel that works in place may take another time on its own results."""
            current[0] = prepare(kernel, case)

        in_place = any(isinstance(a, Output) and a.initial is not None for a in case.arguments)
        setup = start_afresh if in_place else None
        measure(lambda: current[0][0](), unit="us", parameters={}, setup=setup)
        for guarded in current[0][1].values():
            guarded.read()
