"""Running a problem by a route, and failing the check on what is wrong with the result."""

from dataclasses import replace

from gpuconform.backends import KernelDevice
from gpuconform.checks import NonconformanceError, record_error_share, require_memory, skip_for
from gpuconform.checks.evidence import record_bound
from gpuconform.device import divide_ceil
from gpuconform.gemm import GemmProblem
from gpuconform.gemm.types import Types
from gpuconform.gemm.verify import Data, Outcome, Trial
from gpuconform.report import model
from gpuconform_suite.capacity import affords_little
from gpuconform_suite.gemm.cases import Case, Extent
from gpuconform_suite.gemm.routes import ROUTES

# What one problem may ask of a device that is no GPU: operations, and bytes.
_CPU_LIMITS = (100e9, 2**28)
_EMULATOR_LIMITS = (1e6, 2**20)


def run_case(device: KernelDevice, route: str, types: Types, case: Case, data: Data) -> Outcome:
    if route == "cublas":
        case = _as_cublas_takes(case, types)
    problem = case.problem(types, ROUTES[route].tile(device, types), largest_edge(device))
    shifts = (0, 0, 0) if route == "cublas" else case.shifts(types)
    trial = Trial(device, problem, data, case.seed, in_place=case.in_place, shifts=shifts)
    return run_trial(device, route, trial)


def largest_edge(device: KernelDevice) -> int:
    return 8 if device.is_simulator else 384


def run_trial(device: KernelDevice, route: str, trial: Trial) -> Outcome:
    prepared = ROUTES[route].prepare(device, trial.problem, trial.operands)
    prepared.enqueue()
    return judge(trial, prepared.truncating)


def judge(trial: Trial, truncating: bool) -> Outcome:
    outcome = trial.outcome(truncating)
    record_error_share("D", outcome.share)
    record_bound("D", outcome.rejects_zero)
    if fault := outcome.fault:
        error = NonconformanceError(
            fault.kind,
            f"{trial.problem}: {fault.message}",
            expected=fault.expected,
            actual=fault.actual,
            worst_error=outcome.share if fault.kind == "inaccurate" else None,
        )
        if fault.wrong:
            error.signature.extent = model.Extent(wrong=fault.wrong, total=outcome.result.size)
        raise error
    return outcome


def whole_problem(device: KernelDevice, route: str, problem: GemmProblem, data: Data) -> Trial:
    """Set up a problem of given sizes, or skip it on a device that it would overwhelm."""
    if device.identity.kind == "cpu" or device.is_simulator:
        flops, footprint = _EMULATOR_LIMITS if affords_little(device) else _CPU_LIMITS
        if problem.flops > flops or problem.footprint > footprint:
            skip_for(f"a GPU's speed and memory, for {problem.label}")
    in_place = route == "cublas" or problem.beta == 0
    largest = max(problem.buffer_bytes)
    require_memory(device, problem.footprint + (0 if in_place else largest), largest)
    return Trial(device, problem, data, in_place=in_place)


def _as_cublas_takes(case: Case, types: Types) -> Case:
    """cuBLAS has no separate D, and promises int8 only for aligned TN with plain scalars."""
    case = replace(case, in_place=True)
    if not types.is_integer:
        return case
    m, n, k = (Extent(x.tiles, 16 * divide_ceil(x.more, 16)) for x in (case.m, case.n, case.k))
    beta = (int(case.beta[0] != 0), 0)
    return replace(case, m=m, n=n, k=k, operations="TN", aligned=True, alpha=(1, 0), beta=beta)
