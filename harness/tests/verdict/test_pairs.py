"""Runs from ``ab`` are compared pair by pair, so that what both processes suffered cancels."""

import math
import random

import pytest

from gpuconform.report.model import Telemetry
from gpuconform.report.verdict import Code, Decision
from support.reports import benchmark, cpu, gpu, report
from support.verdicts import blocking, gate_reports


def sides(slowdown=1.0, seed=0, sessions="aa", control_ratio=1.0, burst=0.0):
    """Both sides on a machine that drifts by 30%. A burst slows one process, and its control."""
    rng = random.Random(seed)
    drift = [rng.gauss(0, 0.3) for _ in range(24)]

    def side(ratio, session, slower_control):
        machine = [math.exp(each + abs(rng.gauss(0, burst))) for each in drift]
        samples = [[1e-3 * ratio * each * math.exp(rng.gauss(0, 0.04))] for each in machine]
        controls = [1e-4 * each * slower_control for each in machine]
        turns = [f"{session}-{number}" for number in range(len(drift))]
        measured = benchmark(samples=samples, controls=controls, turns=turns)
        return report(cpu(), benchmarks=[measured])

    return side(1, sessions[0], 1), side(slowdown, sessions[1], control_ratio)


def speed_of(old, new):
    return gate_reports(old, new).devices[0].speeds[0]


@pytest.mark.parametrize("burst", [0, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_drift_cancels_so_that_a_tenth_is_ruled_out_and_a_fifth_is_named(seed, burst):
    assert gate_reports(*sides(1, seed, burst=burst)).decision is Decision.GO
    assert speed_of(*sides(1, seed, burst=burst)).high < 1.1
    assert blocking(gate_reports(*sides(1.2, seed, burst=burst))) == [Code.SLOWER]


def test_runs_of_two_sessions_are_not_paired():
    old, new = sides(sessions="ab")
    separate = speed_of(old, new)
    old.benchmarks[0].turns = new.benchmarks[0].turns = []
    assert separate == speed_of(old, new) != speed_of(*sides())


def test_a_process_without_its_partner_shifts_no_other_pair():
    old, new = sides(1.2)
    for values in (old.benchmarks[0].samples, old.benchmarks[0].controls, old.benchmarks[0].turns):
        del values[3]
    speed = speed_of(old, new)
    assert (speed.status, speed.candidate_count) == ("slower", 23)


def test_a_driver_that_slows_the_control_too_is_not_excused():
    speed = speed_of(*sides(1.5, control_ratio=1.5, burst=0.2))
    assert speed.status == "slower"
    assert speed.ratio == pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize(("sessions", "is_busy"), [("aa", False), ("ab", True)])
def test_other_work_on_the_cpu_spoils_only_separate_runs(sessions, is_busy):
    old, new = sides(sessions=sessions)
    new.telemetry = [Telemetry(foreign_cpu_share=0.6)]
    assert (Code.BUSY in blocking(gate_reports(old, new))) == is_busy


@pytest.mark.parametrize(("calls", "status"), [(1, "unclear"), (20, "slower")])
def test_a_tick_is_allowed_for_once_in_a_sample(calls, status):
    old, new = (benchmark(seconds=seconds, calls=calls) for seconds in (12e-6, 13e-6))
    assert speed_of(*(report(gpu(), benchmarks=[b]) for b in (old, new))).status == status
