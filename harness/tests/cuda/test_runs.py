"""``gpuconform run`` over the stand-in."""

import re

import pytest

from gpuconform.report.model import AREAS
from gpuconform.report.soak import timeline_of
from gpuconform.runner.options import RunOptions
from gpuconform.runner.run import catalog_of

# These hold most of what CUDA alone has; the others cost more to interpret.
WHOLE = ["loading", "description", "launch", "arguments", "memory", "concurrency", "rnn"]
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


def sample(checks):
    """Return the ids of the areas that run whole, and of two spaced checks of each other area."""
    chosen = []
    for area in AREAS:
        ids = [c.id for c in checks if c.area == area and re.fullmatch(r"[\w.\[\]+-]+", c.id)]
        if area in WHOLE:
            chosen.append(f"{area}.")
        elif ids:
            chosen += [ids[0], ids[len(ids) // 2]]
    return chosen


def test_sample_of_every_area_passes(shell, tmp_path):
    listed = catalog_of(RunOptions(profile="smoke"), ["cuda"])["cuda"]
    planned = [check for check in listed if check.area != "interconnect"]  # It has its own tests.
    selection = ["--device", "cuda", "--profile", "smoke", "-k", " or ".join(sample(planned))]
    selection[-1] += " or stability.soak"
    finished = shell("run", *selection, "--soak", 0.03, "--out", "run", STANDIN_SMALL_WORK="1")
    assert finished.returncode == 0, finished.stdout
    checks = shell.load().devices[0].checks
    passed = {check.area for check in checks if check.outcome == "pass"}
    skipped = {check.area for check in checks if check.missing}  # Such as for want of CuPy.
    assert passed >= {*WHOLE, "gemm", "numerics", "integers", "stability", "custom", "benchmarks"}
    assert passed | skipped >= {check.area for check in planned}
    timeline = timeline_of(shell.load().devices[0])
    assert timeline[-1].seconds >= 1.8
    assert all(interval.gflops > 0 for interval in timeline)
    assert "Soak of cuda-" in (shell.folder / "run" / "index.html").read_text()
