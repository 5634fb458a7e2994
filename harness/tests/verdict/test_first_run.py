"""Verdicts on real GPUs' first runs and upgrades."""

import pytest

from gpuconform.report.identity import board_model
from gpuconform.report.model import Signature
from gpuconform.report.verdict import Code
from gpuconform.verdict import Policy, judge_run
from support.reports import benchmark, check, gpu, report, run
from support.verdicts import blocking, gate_reports

ACCEPTED = check("launch.refusal", "fail", signature=Signature(kind="accepted"))


@pytest.mark.parametrize(
    ("checks", "harm"),
    [
        ([ACCEPTED], "none can harm a valid program"),
        ([ACCEPTED, check("gemm.product", "fail")], "1 can harm a valid program: gemm.product"),
    ],
)
def test_a_first_run_says_what_can_harm_and_that_it_is_a_baseline(checks, harm):
    guidance = judge_run(run(report(checks=checks)), Policy()).guidance
    assert harm in guidance
    assert "serves as a baseline" in guidance


@pytest.mark.parametrize(
    ("before", "after", "codes"), [(520, 556, []), (1, 30, []), (520, 800, [Code.MORE_MEMORY])]
)
def test_memory_is_judged_in_bytes(before, after, codes):
    sizes = (benchmark("runtime.memory", n, unit="MiB", work=None) for n in (before, after))
    assert blocking(gate_reports(*(report(benchmarks=[size]) for size in sizes))) == codes


def test_speed_on_a_gpu_in_use_is_neither_go_nor_no_go():
    busy = report(gpu(in_use="it is 99% busy"), benchmarks=[benchmark(seconds=1e-2)])
    assert set(blocking(gate_reports(report(benchmarks=[benchmark()]), busy))) == {Code.BUSY}


def test_models_that_share_an_isa_are_told_apart():
    def board(units):
        description = {"rocm_amdgpu_isa_version": "1032", "core_count": units}
        return board_model(gpu(model="gfx1032", family="amd", description=description))

    assert board(16) == board(16) != board(14)
