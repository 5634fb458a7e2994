"""Whole problems of real sizes: the user's own, and those from Baidu Research's DeepBench."""

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import FULL, clause, made_of, note
from gpuconform.gemm import GemmProblem
from gpuconform.gemm.verify import Data
from gpuconform.gemm.workload import default_workload
from gpuconform.gemm.workload.calls import PROBLEM_DETAIL
from gpuconform_suite.shared.gemm.parameters import routes_and_problems, users_problems
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT
from gpuconform_suite.shared.gemm.running import run_trial, whole_problem

pytestmark = [
    clause("IEEE 754: a sum or product that is representable is exact"),
    made_of(*GEMM_CONTENT),
]

DEEPBENCH = [call.problem for call in default_workload().selected]


@FULL
@pytest.mark.parametrize(("route", "problem"), list(routes_and_problems(DEEPBENCH)))
def test_deepbench(device: KernelDevice, route: str, problem: GemmProblem) -> None:
    run_trial(device, route, whole_problem(device, route, problem, Data.INTEGERS))


if users_problems():

    @pytest.mark.parametrize(("route", "problem"), list(routes_and_problems(users_problems())))
    def test_workload(device: KernelDevice, route: str, problem: GemmProblem) -> None:
        note(PROBLEM_DETAIL, str(problem))
        run_trial(device, route, whole_problem(device, route, problem, Data.INTEGERS))
