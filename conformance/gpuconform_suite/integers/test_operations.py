"""Every integer operator, built-in function and conversion, exactly."""

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import backends, clause, from_profile
from gpuconform.checks.context import current_target
from gpuconform_suite.integers import plan
from gpuconform_suite.numerics import samples
from gpuconform_suite.numerics.table import usable

CUDA = current_target().backend == "cuda"
OPTIMISED, UNOPTIMISED = plan.optimised(CUDA), plan.unoptimised(CUDA)

pytestmark = clause(
    "OpenCL C, Operators; Integer Functions; Explicit Conversions",
    cuda="C++, Expressions; CUDA Math API, Integer Intrinsics",
)


@pytest.mark.parametrize("trials", OPTIMISED.values(), ids=list(OPTIMISED))
def test_exact(device: KernelDevice, trials: list[plan.Trial]) -> None:
    for seed in samples.seeds():
        for trial in usable(device, trials):
            trial.run(device, seed)


@from_profile("standard")
@pytest.mark.parametrize("trials", UNOPTIMISED.values(), ids=list(UNOPTIMISED))
def test_exact_unoptimised(device: KernelDevice, trials: list[plan.Trial]) -> None:
    for trial in usable(device, trials):
        trial.run(device, samples.FIXED)


@backends("opencl")
@from_profile("full")
def test_unary_operators_on_three_lanes(device: KernelDevice) -> None:
    for trial in usable(device, plan.on_three_lanes()):
        trial.run(device, samples.FIXED)
