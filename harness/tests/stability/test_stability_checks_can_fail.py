from itertools import count

import pytest

from gpuconform.backends.opencl.kernel import OpenCLKernel
from gpuconform.checks import NonconformanceError, evidence
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.stability import test_old_binaries, test_repeats


@pytest.mark.parametrize(
    "check",
    [test_repeats.test_every_launch_counts, test_repeats.test_float_kernel_repeats_bit_for_bit],
)
def test_one_dropped_launch_in_thousands_is_caught(opencl, monkeypatch, check):
    real, launches = OpenCLKernel._enqueue, count()
    monkeypatch.setattr(
        OpenCLKernel, "_enqueue", lambda *call: next(launches) == 3000 or real(*call)
    )
    with pytest.raises(NonconformanceError, match="2047"):
        check(opencl)


def with_old_binary(monkeypatch, binary):
    monkeypatch.setattr(test_old_binaries, "baseline_artifacts", lambda *_, **__: [binary])
    return evidence.begin("stability.saved_binary_runs_or_is_refused")


def test_an_old_binary_may_be_refused(opencl, monkeypatch):
    record = with_old_binary(monkeypatch, b"no binary of this driver" * 10)
    test_old_binaries.test_saved_binary_runs_or_is_refused(opencl)
    assert record.details["binary of baseline 1"].startswith("refused")


def test_an_old_binary_that_loads_must_be_right(opencl, monkeypatch):
    other = type(SOURCE)(SOURCE.text.replace("+ increment", "- increment"))
    with_old_binary(monkeypatch, opencl.kernel(other, "advance").program.binary())
    with pytest.raises(NonconformanceError, match="the baseline's binary"):
        test_old_binaries.test_saved_binary_runs_or_is_refused(opencl)
