"""Machines against their peers."""

import math
import random

import pytest

from gpuconform.errors import InputError
from gpuconform.report.model import Telemetry
from gpuconform.verdict import Policy, load_policy
from gpuconform.verdict.health import judge_health, suggest_floors
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import SpeedPolicy
from support.reports import benchmark, check, cpu, gpu, report, run, save
from support.verdicts import blocking, warnings


def machine(name, *ratios, spread=0.01, device=gpu, processes=12, telemetry=(), **fields):
    """A run with a device for each ratio, which scales the time of both its benchmarks."""
    rng = random.Random(name)
    reports = []
    for number, ratio in enumerate(ratios):
        first, second = (ratio * math.exp(rng.gauss(0, spread)) for _ in range(2))
        common = {"processes": processes, "seed": rng.random()}
        measured = [
            benchmark("benchmarks.gemm", first * 1e-3, **common),
            benchmark("benchmarks.fill", second * 1e-5, unit="us", work=None, **common),
        ]
        reports.append(report(device(number), [], measured, telemetry=list(telemetry)))
    return run(*reports, runner=name, **fields)


@pytest.fixture
def stored(tmp_path):
    def store(*runs):
        for each in runs:
            save(each, tmp_path / "runs" / each.info.run_id)
        return [tmp_path / "runs"]

    return store


@pytest.fixture
def health(stored):
    return lambda *runs, policy=None: judge_health(stored(*runs), policy or Policy())


def slow(verdict):
    return sorted({(lag.runner, lag.device[-1]) for lag in verdict.lags})


def fleet(count, *ratios, **fields):
    return [machine(f"n{number}", *ratios, **fields) for number in range(count)]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([machine("a", 1, 1, 1, 1.2, 1, 1, 1, 1)], [("a", "3")]),
        ([machine("a", 1, 3)], [("a", "1")]),
        ([machine("a", 1, 1, 2, 2)], [("a", "2"), ("a", "3")]),
        ([machine("a", 1), machine("b", 3)], [("b", "0")]),
        ([machine("a", 1, 1, 1), machine("b", 3, 3, 3)], [("b", "0"), ("b", "1"), ("b", "2")]),
        ([*fleet(40, 1, 1), machine("z", 1, 1.18)], [("z", "1")]),
    ],
)
def test_a_slow_device_is_named_and_no_other(health, runs, expected):
    verdict = health(*runs)
    assert (verdict.decision, slow(verdict)) == ("NO-GO", expected)
    assert verdict.headline.startswith(f"FAIL: 1 of {len(runs)} runner")
    assert verdict.runners[0].name == expected[0][0]


@pytest.mark.parametrize("spread", [0.003, 0.06])
@pytest.mark.parametrize(("machines", "gpus"), [(1, 8), (2, 1), (3, 4), (40, 2)])
def test_the_spread_of_healthy_devices_raises_no_alarm(health, machines, gpus, spread):
    verdict = health(*fleet(machines, *[1] * gpus, spread=spread))
    assert (verdict.decision, verdict.reasons) == ("GO", [])


def test_one_fast_machine_condemns_no_other(health):
    assert health(*fleet(4, 1), machine("z", 0.5)).decision == "GO"


@pytest.mark.parametrize(
    "other",
    [
        lambda n: gpu(n, model="NVIDIA T4"),
        lambda n: gpu(n, partition="1g.10gb"),
        lambda n: gpu(n, backend="opencl"),
    ],
)
def test_another_kind_of_device_is_no_peer(health, other):
    runs = [*fleet(3, 1), machine("z", 3, device=other)]
    verdict = health(*runs)
    assert (verdict.decision, warnings(verdict)) == ("GO", ["speed-not-judged"])
    insisting = Policy(speed=SpeedPolicy(required=True))
    assert health(*runs, policy=insisting).decision == "INCONCLUSIVE"


def test_drivers_with_enough_machines_are_judged_apart(health):
    def upgraded(number):
        return gpu(number, driver_version="580.1")

    runs = [*fleet(5, 1), *(machine(name, 2, device=upgraded) for name in "xyz")]
    assert "not all on its driver 580.1" in health(*runs[:6]).reasons[0].message
    assert health(*runs).decision == "GO"


def test_a_device_alone_is_inconclusive_and_is_no_peer_of_itself(health):
    assert blocking(health(machine("a", 1), machine("a", 3))) == ["speed-not-judged"]


def test_a_repaired_machine_is_judged_by_its_latest_run(health):
    before = machine("z", 3, started="2025-01-01T00:00:00+00:00")
    assert health(*fleet(3, 1), before).decision == "NO-GO"
    assert health(machine("z", 1)).decision == "GO"


@pytest.mark.parametrize(
    ("reading", "decision", "words"),
    [
        (Telemetry(other_processes=1), "INCONCLUSIVE", "other processes"),
        (Telemetry(foreign_cpu_share=0.6), "NO-GO", "60% of the CPU"),
        (Telemetry(throttling=["thermal"]), "NO-GO", "throttled (thermal)"),
    ],
)
def test_the_cause_of_slowness_is_weighed_and_named(health, reading, decision, words):
    verdict = health(*fleet(3, 1), machine("z", 3, telemetry=[reading]))
    assert verdict.decision == decision
    assert words in verdict.reasons[0].message


@pytest.mark.parametrize(
    ("usual", "ratio", "decision"), [(0, 3, "INCONCLUSIVE"), (0, 9, "NO-GO"), (0.6, 3, "NO-GO")]
)
def test_a_busy_host_explains_only_so_much(health, usual, ratio, decision):
    def busy(share):
        return {"device": lambda _: cpu(), "telemetry": [Telemetry(foreign_cpu_share=share)]}

    assert (
        health(*fleet(3, 1, **busy(usual)), machine("z", ratio, **busy(0.6))).decision == decision
    )


def test_a_smoke_run_on_a_cpu_takes_more_than_one_slow_benchmark(health):
    smoke = {"device": lambda _: cpu(), "processes": 1, "profile": "smoke"}
    unlucky = machine("y", 1, **smoke)
    unlucky.devices[0].benchmarks[0].samples = [[3e-3]]
    verdict = health(*fleet(4, 1, **smoke), unlucky, machine("z", 3, **smoke))
    decisions = [(runner.name, runner.decision) for runner in verdict.runners[:2]]
    assert decisions == [("z", "NO-GO"), ("y", "INCONCLUSIVE")]


def test_failures_hardware_errors_and_damage_are_not_health(health, stored):
    failing = machine("x", 1)
    failing.devices[0].checks.append(check(outcome="fail"))
    faulty = machine("y", 1, telemetry=[Telemetry(ecc_uncorrected=1)])
    (root,) = stored(damaged := machine("z", 1))
    (root / damaged.info.run_id / "run.json").write_text("{")
    verdict = health(*fleet(3, 1), failing, faulty)
    assert sorted(blocking(verdict)) == ["check-failed", "hardware-error", "report-unreadable"]


def test_a_waiver_accepts_a_slow_device(health):
    policy = Policy(waivers=(Exemption(check="benchmarks.*", device="*-1", reason="x8 slot"),))
    assert health(machine("a", 1, 3, 1), policy=policy).headline.endswith("2 findings waived")


def test_suggested_floors_pass_the_fleet_and_fail_a_slow_machine_on_its_own(stored, tmp_path):
    text = suggest_floors(stored(*fleet(5, 1, 1), machine("sick", 1, 3)), Policy())
    assert "Left out as slow, disturbed or faulty: sick cuda-l4-1." in text
    (tmp_path / "floors.toml").write_text(text)
    policy = load_policy(tmp_path / "floors.toml")
    assert [bool(floor.at_least) for floor in policy.expect] == [True, False]
    for ratio, codes in [(1, []), (1.2, ["floor-missed"] * 2)]:
        folder = save(machine("new", ratio), tmp_path / str(ratio))
        assert blocking(judge_health([folder], policy)) == codes


def test_floors_from_a_busy_host_say_so(stored):
    busy = machine("a", 1, telemetry=[Telemetry(foreign_cpu_share=0.5)])
    assert "# The host was busy on a," in suggest_floors(stored(busy), Policy())


def test_bad_input_names_its_cause(stored, tmp_path):
    with pytest.raises(InputError, match="absent is not a run folder"):
        judge_health([tmp_path / "absent"], Policy())
    with pytest.raises(InputError, match="there is no run under"):
        judge_health([tmp_path], Policy())
    with pytest.raises(InputError, match="no gating benchmark"):
        suggest_floors(stored(run(report())), Policy())
