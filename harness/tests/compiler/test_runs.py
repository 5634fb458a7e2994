"""A hunt on a driver that a build flag makes faulty, and what becomes of its finds."""

import time
from pathlib import Path

import pytest

from gpuconform.checks import context
from gpuconform.checks.isolated import Isolated, ProcessLostError
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions

FAULTY = {"POCL_EXTRA_BUILD_FLAGS": "-Dulong=uint"}


def test_a_hunt_keeps_its_finds_as_checks(shell):
    run = ["run", "--device", "opencl", "--profile", "smoke"]
    hunt = ["--only", "compiler", "-k", "exact_floats", "--minutes", "0.05", "--out", "hunt"]
    assert shell(*run, *hunt, **FAULTY).returncode == 1
    (result,) = shell.results("hunt").values()
    assert {case.recurrence for case in result.sub_cases} == {"steady"}
    assert not result.sub_case.startswith(f"{shell.load('hunt').info.seed}-")
    find = Path("hunt", result.details["manifests for --custom"][0])
    kept = ["--only", "custom", "--custom", find, "-k", "exact_floats", "--out", "kept"]
    assert shell(*run, *kept).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--minutes", "-1"], "positive"), (["--minutes", "1", "--only", "launch"], "area compiler")],
)
def test_minutes_that_cannot_be_used_are_refused(shell, arguments, cause):
    process = shell("run", *arguments)
    assert (process.returncode, cause in process.stdout) == (2, True)


def test_a_call_that_spins_is_given_up_on_sooner_than_one_that_waits():
    context.configure(RunOptions(), Target(backend="host"))
    with Isolated() as process:
        process.call(time.sleep, 1, busy_seconds=0.3)
        with pytest.raises(ProcessLostError, match=r"0\.3 s"):
            process.call(sum, range(10**12), seconds=60, busy_seconds=0.3)
