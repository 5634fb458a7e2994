"""The operators and built-in functions."""

import math
from collections.abc import Callable

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    OpenCLDevice,
    clause,
    current_dialect,
    made_of,
    revision,
)
from gpuconform_suite.numerics import plan, wide_remainders
from gpuconform_suite.numerics.claims import claims_of
from gpuconform_suite.numerics.directed import directed_rounding
from gpuconform_suite.numerics.exact import EXACT
from gpuconform_suite.numerics.operation import Operation
from gpuconform_suite.numerics.trial import RANGE_REDUCING, Trial, run_all
from gpuconform_suite.shared.foreseen import rehearse

BUILT_INS = plan.built_ins(current_dialect())

ULP_LIMITS = clause(
    "OpenCL C, Relative Error as ULPs", cuda="CUDA Programming Guide, Mathematical Functions"
)


def each(checks: plan.Checks, wanted: Callable[[Operation], bool]) -> pytest.MarkDecorator:
    chosen = [
        pytest.param(trials, id=name, marks=revision(max(t.operation.revision for t in trials)))
        for name, trials in checks.items()
        if wanted(trials[0].operation)
    ]
    return pytest.mark.parametrize("trials", chosen)


def has_limit(operation: Operation) -> bool:
    return operation not in EXACT and not (operation.limits and math.isinf(operation.limits.full))


@ULP_LIMITS
@each(BUILT_INS, has_limit)
def test_accuracy(device: KernelDevice, trials: list[Trial]) -> None:
    run_all(device, trials, "ordinary")


@clause(
    "OpenCL C, Edge Case Behavior; C99, annex F.9",
    cuda="CUDA Math API, Mathematical Functions; CUDA Programming Guide, Floating-Point Standard",
)
@each(BUILT_INS, lambda operation: operation not in EXACT and operation.name != "half_functions")
def test_special_values(device: KernelDevice, trials: list[Trial]) -> None:
    """NaNs, infinities, signed zeros, overflow and, where the device claims them, subnormals."""
    run_all(device, trials, "special")


@clause(
    "OpenCL C, Math, Common and Relational Functions", cuda="CUDA Math API, Mathematical Functions"
)
@each(BUILT_INS, lambda operation: operation in EXACT)
def test_exact(device: KernelDevice, trials: list[Trial]) -> None:
    run_all(device, trials, "all")


@clause("OpenCL C, Math Functions")
@STANDARD
@made_of(lambda: [trial.content() for trial in plan.wide_remainders()])
def test_remainders_of_wide_doubles(opencl: OpenCLDevice) -> None:
    claims_of(opencl, "double")
    rehearse(wide_remainders.launch, wide_remainders.prepare, seconds=0.5)
    run_all(opencl, plan.wide_remainders(), "all")


@ULP_LIMITS
@each(BUILT_INS, lambda operation: operation.name in RANGE_REDUCING)
def test_lanes_of_mixed_size(opencl: OpenCLDevice, trials: list[Trial]) -> None:
    run_all(opencl, trials, "all")


@ULP_LIMITS
@each(plan.alone(current_dialect()), has_limit)
def test_accuracy_alone(device: KernelDevice, trials: list[Trial]) -> None:
    run_all(device, trials, "ordinary")


@clause(
    "OpenCL API, Optimization Options; OpenCL C, FP_CONTRACT",
    cuda="PTX ISA, Floating-Point Instructions",
)
@each(plan.expressions(current_dialect()), lambda _: True)
def test_evaluated_as_written(device: KernelDevice, trials: list[Trial]) -> None:
    run_all(device, trials, "all")


@clause("CUDA Programming Guide, Intrinsic Functions; PTX ISA, Rounding Modifiers")
@each(directed_rounding(), lambda _: True)
def test_directed_rounding(cuda: CudaDevice, trials: list[Trial]) -> None:
    run_all(cuda, trials, "all")
