"""Choosing the benchmarks that deserve more processes before the verdict."""

import math
from collections.abc import Sequence

from gpuconform.report.figures import timed, why_speed_is_not_judged
from gpuconform.report.model import Benchmark
from gpuconform.report.store import Run
from gpuconform.report.verdict import Speed
from gpuconform.verdict import control, statistics
from gpuconform.verdict.matching import Match, match_devices
from gpuconform.verdict.policy import Policy, SpeedPolicy
from gpuconform.verdict.speed import SpeedComparison, by_host_clock, tail_for_each

_ROOM_FOR_NOISE = 4
"""Standard errors of a ratio that must fit below a gross slowdown for a GO to be likely."""


def disturbed(run: Run) -> dict[str, list[str]]:
    """Return benchmark ids by device id. Timings play no part, so this may be asked repeatedly."""
    found = {
        report.device.id: control.short_of_quiet_processes(
            [b for b in timed(report).values() if b.primary and control.bears_on(b, report.device)]
        )
        for report in run.devices
        if not why_speed_is_not_judged(report.device, run)
    }
    return {device_id: names for device_id, names in found.items() if names}


def suspects(baselines: Sequence[Run], candidate: Run, policy: Policy) -> dict[str, list[str]]:
    """Return benchmark ids by device id. Ask once, and add the new processes to the old.

    Whatever looks slower at first is timed again, so a NO-GO can come only from the one
    test on all processes. Asking until the answer suits would raise the false alarms.
    """
    comparisons = [SpeedComparison(m, policy.speed) for m in match_devices(baselines, candidate)]
    tail = tail_for_each(comparisons, statistics.FALSE_ALARM_RATE)
    found = {
        each.match.device.id: sorted(
            _noisy(each.match, policy.speed) | _doubtful(each, tail, policy.speed)
        )
        for each in comparisons
        if not why_speed_is_not_judged(each.match.device, candidate)
    }
    return {device_id: names for device_id, names in found.items() if names}


def _noisy(match: Match, policy: SpeedPolicy) -> set[str]:
    """Return the benchmarks that are too noisy to gate, even against an identical run."""

    def allowed(benchmark: Benchmark) -> float:
        by_host = by_host_clock(benchmark, match.device)
        gross = policy.of(benchmark.id).gross_ratio(match.device.kind, by_host)
        return math.log(gross) / _ROOM_FOR_NOISE / math.sqrt(2)

    return {
        each.id
        for each in timed(match.report).values()
        if each.primary
        and statistics.trimmed_mean(statistics.process_levels([each])).error > allowed(each)
    }


def _doubtful(comparison: SpeedComparison, tail: float, policy: SpeedPolicy) -> set[str]:
    def is_doubtful(speed: Speed) -> bool:
        own = policy.of(speed.id)
        gross = own.gross_ratio(comparison.match.device.kind, speed.host_clock)
        return speed.ratio > own.slow_ratio or (speed.high or math.inf) > gross

    return {speed.id for speed in comparison.speeds(tail) if speed.judged and is_doubtful(speed)}
