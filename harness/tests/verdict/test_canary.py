"""A fleet's verdict on a few of its runners, and on runners that are new."""

import math
import random

import pytest

from gpuconform.errors import InputError
from gpuconform.report.model import Telemetry
from gpuconform.verdict import Policy, gate, judge_fleet
from gpuconform.verdict.policy.rules import SpeedPolicy
from support.reports import benchmark, check, gpu, host, report, run, save
from support.verdicts import blocking, warnings

REQUIRED = Policy(speed=SpeedPolicy(required=True))


def machine(name, driver, ratio=1, spread=0.01, model="L4", gpus=1, outcome="pass", **fields):
    """Each name is a machine with a speed of its own."""
    seconds = 1e-3 * ratio * math.exp(random.Random(name).gauss(0, spread))
    reports = [
        report(
            gpu(n, name=model, model=model, driver_version=driver, uuid=f"{name}-{n}"),
            [check(outcome=outcome)],
            [benchmark(seconds=seconds, seed=f"{name}{driver}{n}")],
            telemetry=fields.get("telemetry", []),
        )
        for n in range(gpus)
    ]
    return run(*reports, runner=name, profile=fields.get("profile", "standard"))


class Fleet:
    def __init__(self, folder):
        self.sides = folder / "old", folder / "new"

    def old(self, *names, **fields):
        for name in names:
            save(machine(name, "570.1", **fields), self.sides[0] / name)
        return self

    def new(self, *names, **fields):
        for name in names:
            save(machine(name, "580.1", **fields), self.sides[1] / name)
        return self

    def judge(self, *canary, policy=None, autoscaled=False):
        return judge_fleet(*self.sides, policy or Policy(), canary, autoscaled)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def test_a_canary_is_go_only_if_it_is_named(fleet):
    fleet.old(*"abcdef").new("a", "b")
    assert blocking(fleet.judge()) == ["runner-missing"]
    verdict = fleet.judge("a", "b")
    assert verdict.headline == "GO: L4 (cuda, 570.1 → 580.1); a canary of 2 of 6 runners"


@pytest.mark.parametrize("canary", [("gpu-1", "gpu-2"), ("gpu-*",), ("gpu-1", "typo")])
def test_a_canary_must_report_whole(fleet, canary):
    verdict = fleet.old("gpu-1", "gpu-2", "other").new("gpu-1").judge(*canary)
    assert blocking(verdict) == ["runner-missing"]


def test_a_canary_that_names_nobody_is_bad_input(fleet):
    with pytest.raises(InputError, match="--runner typo names none of the runners: a"):
        fleet.old("a").new("a").judge("typo")


def test_a_canary_says_which_models_it_lacks(fleet):
    verdict = fleet.old("a").old("b", model="T4").new("a").judge("a")
    assert (verdict.decision, warnings(verdict)) == ("GO", ["runner-missing"])
    assert "t4" in verdict.reasons[0].message


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({}, []),
        ({"outcome": "fail"}, ["check-regressed"]),
        ({"ratio": 1.3}, ["slower"]),
        ({"ratio": 2, "telemetry": [Telemetry(other_processes=1)]}, ["slower"]),
        ({"model": "T4"}, ["runner-missing", "no-baseline"]),
    ],
    ids=str,
)
def test_autoscaled_runners_are_held_to_the_pool(fleet, fields, codes):
    verdict = fleet.old(*"abcdef").new(*"wxyz", **fields).judge(autoscaled=True)
    assert blocking(verdict) == codes
    assert (verdict.decision == "NO-GO") == (fields in ({"outcome": "fail"}, {"ratio": 1.3}))


def test_a_new_runner_beside_the_old_ones_needs_no_flag(fleet):
    verdict = fleet.old(*"abcd").new(*"abcd", "z").judge()
    assert (verdict.decision, verdict.groups[0].runners) == ("GO", 5)
    assert fleet.new("z", ratio=2).judge().reasons[0].runners == ["z"]


@pytest.mark.parametrize("seed", range(8))
def test_the_spread_between_machines_is_no_slowdown(fleet, seed):
    fleet.old(f"a{seed}", f"b{seed}", spread=0.06)
    fleet.new(*(f"{seed}-{n}" for n in range(12)), spread=0.06)
    assert fleet.judge(autoscaled=True).decision != "NO-GO"


def test_many_new_runners_do_not_make_one_lucky_baseline_certain(fleet):
    fleet.old("fast", ratio=0.9, spread=0).new(*map(str, range(40)), spread=0)
    assert fleet.judge(autoscaled=True).decision == "INCONCLUSIVE"


def test_a_sick_baseline_excuses_no_new_runner(fleet):
    fleet.old(*"bcd").old("a", "z", outcome="fail").new("x", "y", outcome="fail")
    assert fleet.judge(autoscaled=True).decision == "NO-GO"


def test_a_smaller_new_machine_has_lost_no_gpu(fleet):
    fleet.old(*"abc", gpus=4).new("x", gpus=2)
    assert blocking(fleet.judge(autoscaled=True)) == ["fewer-devices"]
    assert fleet.old("d", gpus=2).judge(autoscaled=True).decision == "GO"


def test_a_new_runner_without_its_gpu_is_not_go(fleet):
    fleet.old(*"abc").new("x")
    save(run(report(host()), runner="y"), fleet.sides[1] / "y")
    assert blocking(fleet.judge(autoscaled=True)) == ["no-baseline"]


@pytest.mark.parametrize("name", ["a", "new"])
def test_the_policy_can_insist_on_speed_in_a_fleet(fleet, name):
    fleet.old("a", profile="smoke").new(name, profile="smoke")
    assert fleet.judge(autoscaled=True).decision == "GO"
    assert blocking(fleet.judge(policy=REQUIRED, autoscaled=True)) == ["speed-not-judged"]


def test_the_policy_can_insist_on_speed_in_a_gate():
    before, same, other = machine("a", "570.1"), machine("a", "580.1"), machine("b", "580.1")
    for each in (before, same):
        each.devices.append(report(host()))
    assert gate([before], same, REQUIRED).decision == "GO"
    other.devices.append(report(host()))
    assert gate([before], other, Policy()).decision == "GO"
    for each in (before, same):
        each.info.profile = "smoke"
    assert blocking(gate([before], same, REQUIRED)) == ["speed-not-judged"]
