"""``gpuconform run`` over the stand-in."""

import pytest

CHECKS = """
SOURCE = Source("KERNEL void bad(int *out) {} KERNEL void good(int *out) { *out = 7; }")

@pytest.mark.parametrize("name", ["bad", "good"])
def test_kernel(device, name):
    out = device.upload(np.zeros(1, np.int32))
    device.kernel(SOURCE, name).launch_over(1, out)
    assert out.read(np.int32)[0] == 7
"""


@pytest.mark.parametrize(
    ("fault", "outcome", "evidence"),
    [("700", "fail", "ILLEGAL_ADDRESS"), ("crash", "crash", "SIGABRT")],
)
def test_lost_context_costs_one_check(shell, fault, outcome, evidence):
    finished = shell(*shell.own_checks(CHECKS, device="cuda"), STANDIN_FAULT_bad=fault)
    results = shell.results()
    assert finished.returncode == 1
    assert results["kernel[bad]"].outcome == outcome
    assert evidence in results["kernel[bad]"].message
    assert results["kernel[good]"].outcome == "pass"


@pytest.mark.parametrize(("fault", "evidence"), [("803", "DRIVER_MISMATCH"), ("crash", "SIGABRT")])
def test_broken_driver_is_inconclusive(shell, fault, evidence):
    arguments = shell.own_checks("def test_nothing_else(): assert True")
    finished = shell(*arguments, "--device", "cuda", STANDIN_INIT=fault)
    assert finished.returncode == 3
    assert evidence in finished.stdout


def test_sample_of_the_suite_passes(shell):
    """These areas hold most of what CUDA alone has; the others cost more to interpret."""
    areas = ["loading", "description", "launch", "arguments", "memory", "concurrency", "rnn"]
    selection = ["--device", "cuda", "--profile", "smoke", "--only", ",".join(areas)]
    finished = shell("run", *selection, "--out", "run", STANDIN_SMALL_WORK="1")
    assert finished.returncode == 0, finished.stdout
    checks = shell.load().devices[0].checks
    assert {check.area for check in checks if check.outcome == "pass"} == set(areas)
