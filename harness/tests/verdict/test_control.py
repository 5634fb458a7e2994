"""A machine that was itself slower is not taken for a slower driver, and hides none."""

import math

import pytest

from gpuconform.report.verdict import Decision
from gpuconform.speed.model import HOST_CLOCK, Process, between_runs
from gpuconform.verdict import disturbed
from support.reports import benchmark, cpu, gpu, report, run
from support.verdicts import gate_reports


def side(slowdowns, controls, clock="host", device=gpu):
    samples = [[1e-3 * slowdown * (1 + n / 1000)] for n, slowdown in enumerate(slowdowns)]
    measured = benchmark(samples=samples, controls=[5e-5 * c for c in controls], clock=clock)
    return report(device(), benchmarks=[measured])


CALM = [1] * 12
HALF_DISTURBED = [1, 2] * 6


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [
        pytest.param((CALM, CALM), (HALF_DISTURBED,) * 2, Decision.GO, id="some processes"),
        pytest.param((CALM, CALM), ([1.6] * 12, [2] * 12), Decision.INCONCLUSIVE, id="whole run"),
        pytest.param(
            (CALM, CALM), ([1.4] * 12, HALF_DISTURBED), Decision.INCONCLUSIVE, id="memory as well"
        ),
        pytest.param((CALM, CALM), ([1.6] * 12, HALF_DISTURBED), Decision.NO_GO, id="beyond that"),
        pytest.param((CALM, CALM), ([1.6] * 12, CALM), Decision.NO_GO, id="the driver"),
        pytest.param((CALM, CALM), ([3] * 12, [2] * 12), Decision.NO_GO, id="both"),
        pytest.param(([2] * 12,) * 2, ([2] * 12, CALM), Decision.INCONCLUSIVE, id="masked"),
    ],
)
def test_the_control_decides_who_was_slow(before, after, decision):
    assert gate_reports(side(*before), side(*after)).decision is decision


@pytest.mark.parametrize(
    ("slowdown", "decision"), [(1, Decision.INCONCLUSIVE), (2, Decision.NO_GO)]
)
def test_a_few_quiet_processes_that_scatter_show_only_a_large_slowdown(slowdown, decision):
    """A thread that wakes on the same core or another makes two speeds, quiet machine or not."""
    two_speeds, mostly_disturbed = [1, 2.2] * 13, [1] * 6 + [2] * 20
    slowed = [slowdown * each for each in two_speeds]
    verdict = gate_reports(side(two_speeds, mostly_disturbed), side(slowed, mostly_disturbed))
    assert verdict.decision is decision


def streaming(gigabytes_a_second, control, name="benchmarks.bandwidth_read", **fields):
    samples = [[2**26 / 1e9 / rate] for rate in gigabytes_a_second]
    fields |= {"unit": "GB/s", "work": 2**26 / 1e9, "controls": [control] * len(samples)}
    return report(cpu(), benchmarks=[benchmark(name, samples=samples, **fields)])


ALONE_ON_THE_HOST = [63, 71, 60, 70, 69, 68, 70, 69, 67]
AMONG_NEIGHBOURS = [41, 48, 34, 35, 39, 39, 41, 45, 42, 43, 40, 43, 28, 46]
"""The GB/s of each process, in two real runs of one driver."""


@pytest.mark.parametrize(
    ("slowdown", "loop", "clock", "decision"),
    [
        pytest.param(1, 1.05, "device", Decision.INCONCLUSIVE, id="the machine"),
        pytest.param(1, 1, "device", Decision.NO_GO, id="on a machine as calm"),
        pytest.param(1.5, 1.05, "device", Decision.NO_GO, id="more than a machine does"),
        pytest.param(1, 1.05, "host", Decision.NO_GO, id="a copy by one core"),
    ],
)
def test_neighbours_may_take_a_cpus_bandwidth(slowdown, loop, clock, decision):
    before = streaming(ALONE_ON_THE_HOST, 3e-5, clock=clock)
    after = streaming([rate / slowdown for rate in AMONG_NEIGHBOURS], 3e-5 * loop, clock=clock)
    assert gate_reports(before, after).decision is decision


def test_a_driver_that_was_as_fast_in_one_process_is_not_slower():
    after = streaming([68, *AMONG_NEIGHBOURS], 3e-5)
    assert gate_reports(streaming(ALONE_ON_THE_HOST, 3e-5), after).decision is not Decision.NO_GO


def upload(processes):
    """A real run of a small upload among 24 other benchmarks: each figure / its control, in µs."""
    pairs = (map(float, each.split("/")) for each in processes.split())
    figures, controls = zip(*pairs, strict=True)
    found = side(figures, [control / 40 for control in controls], device=cpu)
    found.benchmarks.extend(benchmark(f"b.steady{n}") for n in range(24))
    return found


def test_a_slow_spell_that_the_control_misses_is_no_slowdown():
    before = """18/39 18/41 18/43 19/44 21/44 18/63 24/66 21/67 32/68 20/68 23/69 21/70 19/70 19/71
        22/71 26/72 29/72 23/73 22/73 39/73 21/73 22/74 22/75 20/77 33/84 24/86"""
    after = """21/37 18/38 18/38 20/42 16/44 19/44 60/45 61/46 23/59 18/65 21/66 57/67 21/67 89/68
        23/70 39/70 28/70 63/71 59/71 58/72 22/73 58/74 22/74 80/74 69/74 81/75"""
    verdict = gate_reports(upload(before), upload(after))
    assert verdict.devices[0].speeds[0].low < 1
    assert verdict.decision is Decision.INCONCLUSIVE


def test_a_faster_calibration_loop_makes_no_slowdown_of_equal_timings():
    before = """24.8/98 23.8/97 16.5/92 22.2/91 22.8/92 22.8/100 22.0/101 22.7/100 22.9/91 22.8/101
        21.9/102 23.6/99 21.9/98 23.0/101 22.8/97 22.8/101 22.9/99 22.8/101 22.8/101 23.2/100
        22.9/98 22.8/102 22.8/100 23.0/98 22.9/103 22.8/99"""
    after = """21.8/55 22.7/58 20.7/57 21.6/59 25.8/67 22.9/62 21.7/60 16.4/54 16.5/56 21.1/57
        22.3/61 21.4/59 20.9/58 21.8/54"""
    verdict = gate_reports(upload(before), upload(after))
    assert verdict.devices[0].speeds[0].low < 1
    assert verdict.decision is Decision.GO


def test_what_a_crowded_baseline_may_hide_is_no_go_ahead():
    crowded = [1.7, 1.8, 2, 2.1] * 4
    verdict = gate_reports(side(crowded, crowded, device=cpu), side([2] * 12, CALM, device=cpu))
    assert verdict.decision is Decision.INCONCLUSIVE


def test_only_quiet_processes_count_where_the_others_scatter():
    measured = side([1] * 6 + [1.5, 4] * 10, [1] * 6 + [2] * 20)
    assert gate_reports(measured, measured).devices[0].speeds[0].candidate_count == 6


def test_a_gpus_own_clock_needs_no_control():
    before, after = side(CALM, CALM, "device"), side([1.6] * 12, [2] * 12, "device")
    assert gate_reports(before, after).decision is Decision.NO_GO


@pytest.mark.parametrize(("machine", "named"), [(CALM, False), ([1] * 3 + [2] * 9, True)])
def test_a_benchmark_that_slows_the_control_itself_waits_only_for_the_machine(machine, named):
    benchmarks = [benchmark(f"b.{n}", controls=machine, clock="host") for n in range(3)]
    benchmarks.append(benchmark("b.copy", controls=[1.8 * c for c in machine], clock="host"))
    found = disturbed(run(report(gpu(), benchmarks=benchmarks)))
    assert found == ({"cuda-l4-0": [each.id for each in benchmarks]} if named else {})


def test_benchmarks_with_too_few_quiet_processes_are_named():
    benchmarks = [
        benchmark("b.calm", controls=CALM, clock="host"),
        benchmark("b.wide_vectors", controls=[1.2] * 12, clock="host"),
        benchmark("b.half", controls=HALF_DISTURBED, clock="host"),
        benchmark("b.mostly", controls=[1] * 5 + [2] * 7, clock="host"),
        benchmark("b.its_own_doing", controls=[2] * 12, clock="host"),
        benchmark("b.own_clock", controls=[2] * 12, clock="device"),
        benchmark("b.minor", controls=[2] * 12, clock="host", primary=False),
    ]
    measured = report(gpu(), benchmarks=benchmarks)
    assert disturbed(run(measured)) == {"cuda-l4-0": ["b.mostly"]}
    assert disturbed(run(measured, profile="smoke")) == {}


def test_spells_of_slow_wake_ups_are_no_slowdown():
    """Microseconds for 200 launches in each process of two real runs of one driver."""
    before = [285, 331, 288, 363, 310, 313, 312, 310, 341, 355, 307, 282, 850, 290]
    after = [326, 360, 303, 315, 696, 574, 303, 625, 302, 330, 316, 590, 329, 538, 299, 312, 649]
    after += [743, 637, 802, 803, 871, 731, 863, 582, 623]

    def status(times):
        sides = ([Process(math.log(each), 0.0) for each in side] for side in (before, times))
        return between_runs(*sides, HOST_CLOCK.run).ratio.status(0.002, 1.05, 2)

    assert (status(after), status([2 * each for each in before])) == ("unclear", "slower")
