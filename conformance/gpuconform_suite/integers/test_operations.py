"""Every integer operator, built-in function and conversion, exactly."""

from typing import cast

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    clause,
    current_device,
    current_dialect,
    made_of,
)
from gpuconform_suite.integers import plan
from gpuconform_suite.shared.foreseen import rehearse
from gpuconform_suite.shared.samples import FIXED, seeds
from gpuconform_suite.shared.table import usable

OPTIMISED, UNOPTIMISED = plan.optimised(current_dialect()), plan.unoptimised(current_dialect())

pytestmark = clause(
    "OpenCL C, Operators; Integer Functions; Explicit Conversions",
    cuda="C++, Expressions; CUDA Math API, Integer Intrinsics",
)


@pytest.mark.parametrize("trials", OPTIMISED.values(), ids=list(OPTIMISED))
def test_exact(device: KernelDevice, trials: list[plan.Trial]) -> None:
    for seed in seeds():
        for trial in usable(device, trials):
            trial.run(device, seed)


@STANDARD
@pytest.mark.parametrize("trials", UNOPTIMISED.values(), ids=list(UNOPTIMISED))
def test_exact_unoptimised(device: KernelDevice, trials: list[plan.Trial]) -> None:
    for trial in usable(device, trials):
        trial.run(device, FIXED)


def _open_device() -> None:
    current_device()


def _run_on_three_lanes() -> None:
    device = cast(KernelDevice, current_device())
    for trial in usable(device, plan.on_three_lanes()):
        trial.run(device, FIXED)


@STANDARD
@made_of(lambda: [trial.content() for trial in plan.on_three_lanes()])
def test_unary_operators_on_three_lanes(opencl: OpenCLDevice) -> None:
    rehearse(_run_on_three_lanes, _open_device, seconds=5)
    _run_on_three_lanes()
