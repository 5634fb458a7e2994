"""GEMM by type and shape, with cuBLAS beside our kernels on CUDA."""

from collections.abc import Iterator
from typing import Any

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.peaks import peak_fp32
from gpuconform.checks import STANDARD, Measure, clause, made_of, primary, revision, sized
from gpuconform.gemm import GemmProblem, Op, types
from gpuconform.gemm.types import Types
from gpuconform.gemm.verify import Data
from gpuconform.gemm.workload import default_workload
from gpuconform_suite.shared.gemm.parameters import route_marks, routes_and_problems, users_problems
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT, ROUTES
from gpuconform_suite.shared.gemm.running import judge, whole_problem

pytestmark = [clause("The result lies within the bounds of the gemm area"), made_of(*GEMM_CONTENT)]

SMOKE = (types.FLOAT,)
PRIMARY_TYPES = (types.FLOAT, types.DOUBLE, types.HALF_FLOAT)
PRIMARY_SHAPES = ("float-NN-1760x16x1760", "float-TN-1024x700x512")
TINY_SIDE = 16


def _squares() -> Iterator[Any]:
    for route in ("selected", "cublas"):
        for kind in types.ALL:
            marks = route_marks(route)
            marks += [] if kind in SMOKE else [STANDARD]
            marks += [primary()] if kind in PRIMARY_TYPES else []
            if route != "cublas" or kind.packing == 1:
                yield pytest.param(route, kind, id=f"{route}-{kind.name}", marks=marks)


def _deepbench() -> Iterator[Any]:
    for call in default_workload().selected:
        marks = [primary()] if call.problem.label in PRIMARY_SHAPES else []
        yield from routes_and_problems([call.problem], STANDARD, *marks)


def _measure(device: KernelDevice, measure: Measure, route: str, problem: GemmProblem) -> None:
    # No bound on a long sum in half precision says anything; exact integers do.
    data = Data.INTEGERS if problem.types == types.HALF else Data.RANDOM
    trial = whole_problem(device, route, problem, data)
    prepared = ROUTES[route].prepare(device, problem, trial.operands)
    accumulates = trial.operands.c == trial.operands.d and problem.beta != 0
    measure(
        prepared.enqueue,
        unit="GOP/s" if problem.types.is_integer else "GFLOP/s",
        work=problem.flops / 1e9,
        peak=peak_fp32(device) if problem.types == types.FLOAT else None,
        setup=trial.reset if accumulates else None,
        parameters={
            "route": route,
            "type": problem.types.name,
            "operations": problem.op_a.name + problem.op_b.name,
            **{name: getattr(problem, name) for name in ("m", "n", "k", "batch")},
        },
    )
    judge(trial, prepared.truncating)


def _square(kind: Types, side: int) -> GemmProblem:
    """Integer tensor cores want both operands stored along k."""
    return GemmProblem(kind, side, side, side, Op.T if kind.is_integer else Op.N)


@pytest.mark.parametrize(("route", "kind"), list(_squares()))
def test_gemm_square(device: KernelDevice, measure: Measure, route: str, kind: Types) -> None:
    """GPUs without fast doubles still finish a side of 2048 in a fraction of a second."""
    on_gpu = 2048 if kind.is_double else 4096
    on_cpu = 1024 if kind in PRIMARY_TYPES else 512
    side = sized(device, on_gpu, small_gpu=on_gpu // 2, cpu=on_cpu, emulator=TINY_SIDE)
    _measure(device, measure, route, _square(kind, side))


@STANDARD
@revision(2)
@pytest.mark.parametrize("eighths", [1, 2, 4], ids="{}of8".format)
def test_gemm_smaller_square(device: KernelDevice, measure: Measure, eighths: int) -> None:
    side = sized(device, 4096, small_gpu=2048, cpu=1024, emulator=TINY_SIDE) * eighths // 8
    _measure(device, measure, "selected", _square(types.FLOAT, side))


@revision(2)
@pytest.mark.parametrize(("route", "problem"), list(_deepbench()))
def test_gemm_deepbench(
    device: KernelDevice, measure: Measure, route: str, problem: GemmProblem
) -> None:
    m, n, k = (min(size, TINY_SIDE) for size in (problem.m, problem.n, problem.k))
    tiny = GemmProblem(problem.types, m, n, k, problem.op_a, problem.op_b)
    _measure(device, measure, route, sized(device, problem, emulator=tiny))


if users_problems():

    @revision(2)
    @pytest.mark.parametrize(("route", "problem"), list(routes_and_problems(users_problems())))
    def test_gemm_workload(
        device: KernelDevice, measure: Measure, route: str, problem: GemmProblem
    ) -> None:
        _measure(device, measure, route, problem)
