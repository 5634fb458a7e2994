import random

import pytest
from scipy import stats

from gpuconform.report.model import Telemetry
from gpuconform.speed import model
from gpuconform.speed.student import t_quantile
from gpuconform.verdict import Policy, gate, suspects
from gpuconform.verdict.policy.rules import SpeedPolicy
from support.reports import benchmark, check, cpu, gpu, host, report, run
from support.verdicts import blocking, gate_reports

BUSY = [Telemetry(foreign_cpu_share=0.6)] * 12


def timed(ratio=1.0, device=None, telemetry=(), **fields):
    measured = benchmark(seconds=ratio * 1e-3, **fields)
    return report(device, benchmarks=[measured], telemetry=list(telemetry))


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 17, 200])
@pytest.mark.parametrize("tail", [0.05, 1e-3, 1e-7])
def test_t_quantile_agrees_with_scipy(tail, degrees):
    assert t_quantile(tail, degrees) == pytest.approx(stats.t.isf(tail, degrees), rel=1e-6)


def test_trimmed_error_agrees_with_scipys_yuen_test():
    rng = random.Random(1)
    sides = [[rng.gauss(mean, 1) for _ in range(count)] for mean, count in ((0, 12), (1, 24))]
    before, after = map(model.mean, sides)
    expected = stats.ttest_ind(*sides, equal_var=False, trim=0.1)
    statistic = (before.value - after.value) / (before.error**2 + after.error**2) ** 0.5
    assert statistic == pytest.approx(expected.statistic)
    change = model.between_runs(*([model.Process(level) for level in side] for side in sides), 0)
    assert change.ratio.degrees == pytest.approx(expected.df)


def test_the_spread_between_runs_can_be_set():
    old, new = (timed(ratio, cpu()) for ratio in (1, 1.15))
    assert gate_reports(old, new).decision == "GO"
    calm = Policy(speed=SpeedPolicy(run_spread_host=0.02))
    assert gate_reports(old, new, calm).decision == "NO-GO"


def test_a_busy_baseline_shows_no_slowdown():
    """On PoCL, short launches are faster beside other work than on an idle machine."""
    verdict = gate_reports(timed(1, cpu(), telemetry=BUSY), timed(2, cpu()))
    assert verdict.decision == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("device", "ratio", "noise", "status", "decision"),
    [
        (gpu(), 1.0, 0.01, "same", "GO"),
        (gpu(), 1.03, 0.01, "same", "GO"),
        (gpu(), 1.09, 0.01, "slower", "NO-GO"),
        (gpu(), 0.8, 0.01, "faster", "GO"),
        (gpu(), 1.0, 0.4, "unclear", "INCONCLUSIVE"),
        (cpu(), 1.09, 0.01, "unclear", "GO"),
        (cpu(), 1.15, 0.01, "unclear", "GO"),
        (cpu(), 1.25, 0.01, "slower", "NO-GO"),
        (cpu(), 1.0, 0.3, "same", "GO"),
        (cpu(), 1.5, 0.06, "slower", "NO-GO"),
    ],
)
def test_status_and_decision(device, ratio, noise, status, decision):
    verdict = gate_reports(timed(1, device, noise=noise), timed(ratio, device, noise=noise))
    (speed,) = verdict.devices[0].speeds
    assert (speed.status, verdict.decision) == (status, decision)
    assert speed.low < speed.ratio == pytest.approx(ratio)
    assert verdict.devices[0].slowdown_not_ruled_out == speed.high > ratio


def test_go_states_the_largest_slowdown_not_ruled_out():
    summary = gate_reports(timed(), timed(1.02)).speed_summary
    assert summary.startswith("largest slowdown not ruled out: 2.")
    assert summary.endswith("benchmarks.gemm")


def test_one_stalled_process_decides_nothing():
    new = timed()
    new.benchmarks[0].samples[3] = [1.0, 1.0]
    assert gate_reports(timed(), new).decision == "GO"


def test_many_samples_do_not_make_up_for_processes():
    verdict = gate_reports(timed(), timed(samples=[[2e-3] * 500]))
    assert blocking(verdict) == ["speed-unclear"]


def test_false_alarms_are_controlled_over_the_whole_report():
    def side(first_ratio, count):
        ratios = [first_ratio] + [1] * (count - 1)
        measured = [benchmark(f"benchmarks.b{n}", r, noise=0.02) for n, r in enumerate(ratios)]
        return report(benchmarks=measured)

    decisions = [gate_reports(side(1, count), side(1.075, count)).decision for count in (1, 100)]
    assert decisions == ["NO-GO", "GO"]


def test_baselines_are_pooled_but_each_counts_once():
    first, second = run(timed()), run(timed(seed=1))
    verdict = gate([first, second, first], run(timed()), Policy())
    assert verdict.devices[0].speeds[0].baseline_count == 24


@pytest.mark.parametrize(
    ("fields", "run_fields"),
    [
        ({"primary": False}, {}),
        ({"device": cpu(simulator=True)}, {}),
        ({"telemetry": BUSY}, {"profile": "smoke"}),
    ],
    ids=["secondary", "simulator", "smoke"],
)
def test_speed_that_is_reported_but_not_judged(fields, run_fields):
    old, new = (run(timed(ratio, **fields), **run_fields) for ratio in (1, 3))
    verdict = gate([old], new, Policy())
    assert (verdict.decision, verdict.devices[0].speeds[0].status) == ("GO", "slower")
    assert verdict.speed_summary.startswith("speed not judged")
    assert suspects([old], new, Policy()) == {}


@pytest.mark.parametrize(("beside", "decision"), [([report(gpu())], "GO"), ([], "NO-GO")])
def test_host_decides_only_without_a_gpu(beside, decision):
    old, new = (run(timed(ratio, host()), *beside) for ratio in (1, 3))
    assert gate([old], new, Policy()).decision == decision


def test_the_driver_is_blamed_across_machines_only_if_the_policy_says_so():
    old, new = timed(), timed(2, gpu(uuid="f" * 32))
    verdict = gate_reports(old, new)
    assert (verdict.decision, blocking(verdict)) == ("INCONCLUSIVE", ["speed-confounded"])
    across = Policy(speed=SpeedPolicy(across_machines=True))
    assert blocking(gate_reports(old, new, across)) == ["slower"]


def test_gpu_is_known_again_under_another_host_name():
    assert gate([run(timed())], run(timed(2), runner="pod-8f3"), Policy()).decision == "NO-GO"


@pytest.mark.parametrize(
    ("telemetry", "decision"),
    [
        ([Telemetry(throttling=["power-cap"], foreign_cpu_share=0.1)] * 12, "NO-GO"),
        ([Telemetry(throttling=["thermal"])] + [Telemetry()] * 11, "NO-GO"),
        ([Telemetry(throttling=["thermal"])] * 12, "INCONCLUSIVE"),
        ([Telemetry(other_processes=1)] * 12, "INCONCLUSIVE"),
        (BUSY, "INCONCLUSIVE"),
    ],
)
def test_disturbed_candidate_is_not_blamed_on_the_driver(telemetry, decision):
    assert gate_reports(timed(), timed(2, telemetry=telemetry)).decision == decision


def test_disturbed_baseline_cannot_vouch_for_speed():
    busy = run(timed(2, telemetry=BUSY))
    assert blocking(gate([busy], run(timed(2)), Policy())) == ["busy"]
    assert blocking(gate([busy, run(timed())], run(timed(2)), Policy())) == ["slower"]


@pytest.mark.parametrize(
    "new",
    [
        timed(parameters={"n": 64}),
        timed(samples=[[0.0]]),
        report(checks=[check("benchmarks.gemm")]),
    ],
    ids=["other-size", "no-time", "no-samples"],
)
def test_primary_benchmark_cannot_slip_out_of_the_judgement(new):
    assert blocking(gate_reports(timed(), new)) == ["speed-unclear"]


def test_revised_benchmark_is_not_compared():
    new = report(checks=[check("benchmarks.gemm", revision=2)], benchmarks=[benchmark(revision=2)])
    verdict = gate_reports(timed(0.1), new)
    assert (verdict.decision, verdict.devices[0].speeds) == ("GO", [])


def test_suspects_are_the_noisy_and_the_slower():
    def side(slow_seconds):
        noisy, slow = benchmark("b.noisy", noise=0.2), benchmark("b.slow", slow_seconds)
        return run(report(benchmarks=[benchmark("b.steady"), noisy, slow]))

    assert suspects([], side(2), Policy()) == {"cuda-l4-0": ["b.noisy"]}
    assert suspects([side(1)], side(2), Policy()) == {"cuda-l4-0": ["b.noisy", "b.slow"]}
