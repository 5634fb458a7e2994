"""Helper processes start when they are needed, and one that reports a spin is replaced."""

import os

import psutil
import pytest

from gpuconform.checks import context, current_device
from gpuconform.checks.helpers import Helpers
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions

SPINNING = """
    from gpuconform.checks import current_device
    from gpuconform.checks.helpers import Helpers
    from gpuconform.loader import Source
    from gpuconform_suite.shared.foreseen import cut_spin_short

    WAIT = Source("KERNEL void wait(GLOBAL volatile uint *flag) { while (*flag) {} }")

    def launch(flag):
        device = current_device()
        device.kernel(WAIT, "wait").launch_over(1, device.upload(np.array([flag], np.uint32)))
        cut_spin_short(device)
        return os.getpid()

    def test_spin(opencl, monkeypatch):
        monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)
        with Helpers(opencl) as helpers:
            run = lambda flag: helpers.start(lambda: helpers.call(launch, flag, seconds=300))()
            first = run(0)
            sub_case("spin", run, 1)
            sub_case("again", assert_equal, run(0) == first, False, "the same")
"""


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_process_starts_at_the_first_call_if_any_may(allowed):
    context.configure(RunOptions(), Target(backend="host", helpers=allowed))
    before = set(psutil.Process().children())
    with Helpers(current_device()) as helpers:
        assert set(psutil.Process().children()) <= before
        pid = helpers.start(lambda: helpers.call(os.getpid, seconds=60))()
    assert (pid != os.getpid()) == allowed


def test_a_kernel_that_spins_is_given_up_on_at_once_and_one_that_ends_is_not(shell):
    shell(*shell.own_checks(SPINNING, "opencl"))
    result = shell.results()["spin"]
    (case,) = result.sub_cases
    assert (case.name, case.outcome, "0.25 s" in case.message) == ("spin", "timeout", True)
    assert result.passed_sub_cases == ["again"]
