"""Running a problem by a route, and failing the check on what is wrong with the result."""

import math

import psutil

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    NonconformanceError,
    record_error_share,
    require_memory,
    sized,
    skip_for,
)
from gpuconform.checks.evidence import record_bound
from gpuconform.checks.requirements import require_short_launch
from gpuconform.gemm import GemmProblem
from gpuconform.gemm.verify import Data, Outcome, Trial
from gpuconform.report import model
from gpuconform_suite.shared.gemm.routes import ROUTES

# What one problem may ask of a device: operations, and bytes.
_ANY, _OF_A_CPU, _OF_AN_EMULATOR = (math.inf, math.inf), (100e9, 2**28), (1e6, 2**20)


def run_trial(device: KernelDevice, route: str, trial: Trial) -> Outcome:
    prepared = ROUTES[route].prepare(device, trial.problem, trial.operands)
    prepared.enqueue()
    return judge(trial, prepared.truncating)


def judge(trial: Trial, truncating: bool) -> Outcome:
    outcome = trial.outcome(truncating)
    record_error_share("D", outcome.share)
    record_bound("D", trial.rejects_zero)
    if fault := outcome.fault:
        error = NonconformanceError(
            fault.kind,
            f"{trial.problem}: {fault.message}",
            expected=fault.expected,
            actual=fault.actual,
            worst_error=outcome.share if fault.kind == "inaccurate" else None,
        )
        error.signature.extent = model.Extent(wrong=trial.wrong_elements, total=outcome.result.size)
        raise error
    return outcome


def whole_problem(device: KernelDevice, route: str, problem: GemmProblem, data: Data) -> Trial:
    """Set up a problem of given sizes, or skip it on a device that it would overwhelm."""
    flops, footprint = sized(device, _ANY, cpu=_OF_A_CPU, emulator=_OF_AN_EMULATOR)
    if problem.flops > flops or problem.footprint > footprint:
        skip_for(f"a GPU's speed and memory, for {problem.label}")
    require_short_launch(device, problem.flops, problem.types.is_double)
    in_place = route == "cublas" or problem.beta == 0
    largest = max(problem.buffer_bytes)
    require_memory(device, problem.footprint + (0 if in_place else largest), largest)
    # The host holds each operand, and D once more to judge it.
    if problem.footprint + 2 * largest > psutil.virtual_memory().total // 2:
        skip_for(f"a host with the memory to verify {problem.label}")
    return Trial(device, problem, data, in_place=in_place)
