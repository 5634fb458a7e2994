"""Choosing the benchmarks that deserve more processes before the verdict."""

import math
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from gpuconform.report.figures import timed, why_speed_is_not_judged
from gpuconform.report.model import Benchmark, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.verdict import Speed
from gpuconform.speed import model, stopping
from gpuconform.verdict.baselines import Match, choose_baselines
from gpuconform.verdict.policy.rules import Policy, SpeedPolicy
from gpuconform.verdict.speed.comparison import SpeedComparison, tail_for_each
from gpuconform.verdict.speed.conditions import disturbances
from gpuconform.verdict.speed.timings import (
    by_host_clock,
    clock_of,
    depends_on_host,
    level_of,
    processes,
)

_DISTURBED_RATIO = 1.4
"""Of a calibration loop to any benchmark's fastest. Wide vectors lower the clock by a tenth."""
_ROOM_FOR_NOISE = 4
"""Standard errors of a ratio that must fit below a gross slowdown for a GO to be likely."""


def is_calm(benchmark: Benchmark, report: DeviceReport, policy: Policy) -> bool:
    """Tell whether a benchmark can do with few processes. No baseline plays a part.

    Among few, one throttled process would be too large a share, so then the run goes on.
    """
    if any(disturbances(report, replace(policy.speed, busy_share=1.0), "run")):
        return False
    if benchmark.is_size:
        return True
    device = report.device
    own, by_host = policy.speed.of(benchmark.id), by_host_clock(benchmark, device)
    found = processes([benchmark], depends_on_host(by_host, device))
    is_whole = len(found) == len(benchmark.samples)
    return is_whole and stopping.is_calm(found, own.slow_ratio, clock_of(by_host, device, own).run)


def disturbed(run: Run) -> dict[str, list[str]]:
    """Return benchmark ids by device id. Timings play no part, so this may be asked repeatedly."""
    found = {
        report.device.id: _short_of_quiet_processes(
            [
                b
                for b in timed(report).values()
                if b.primary and depends_on_host(b.clock != "device", report.device)
            ]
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
    matches, _ = choose_baselines(baselines, candidate)
    comparisons = [SpeedComparison(match, policy.speed) for match in matches]
    tail = tail_for_each(comparisons, model.FALSE_ALARM_RATE)
    found = {
        each.match.device.id: sorted(
            _noisy(each.match, policy.speed) | _doubtful(each, tail, policy.speed)
        )
        for each in comparisons
        if not why_speed_is_not_judged(each.match.device, candidate)
    }
    return {device_id: names for device_id, names in found.items() if names}


def _short_of_quiet_processes(benchmarks: Sequence[Benchmark]) -> list[str]:
    """Some benchmarks slow the loop themselves, as by emptying the caches, which no waiting would
    mend. So each is allowed what it usually adds to the median loop of its round."""
    calmest = min((c for each in benchmarks for c in each.controls), default=0)
    repeated = (each.controls for each in benchmarks if len(each.controls) >= model.LEAST_UNITS)
    rounds = [median(controls) for controls in zip(*repeated, strict=False)]

    def is_short(controls: Sequence[float]) -> bool:
        added = [own / usual for own, usual in zip(controls, rounds, strict=False) if usual]
        limit = _DISTURBED_RATIO * calmest * max(median(added or [1]), 1)
        return sum(each <= limit for each in controls) < min(model.LEAST_UNITS, len(controls))

    return [each.id for each in benchmarks if is_short(each.controls)]


def _noisy(match: Match, policy: SpeedPolicy) -> set[str]:
    """Return the benchmarks that are too noisy to gate, even against an identical run."""

    def allowed(benchmark: Benchmark) -> float:
        by_host = by_host_clock(benchmark, match.device)
        gross = policy.of(benchmark.id).gross_ratio(match.device.kind, by_host)
        return math.log(gross) / _ROOM_FOR_NOISE / math.sqrt(2)

    return {
        each.id
        for each in timed(match.report).values()
        if each.primary and level_of(each).error > allowed(each)
    }


def _doubtful(comparison: SpeedComparison, tail: float, policy: SpeedPolicy) -> set[str]:
    def is_doubtful(speed: Speed) -> bool:
        own = policy.of(speed.id)
        gross = own.gross_ratio(comparison.match.device.kind, speed.host_clock)
        return speed.ratio > own.slow_ratio or (speed.high or math.inf) > gross

    return {speed.id for speed in comparison.speeds(tail, only_judged=True) if is_doubtful(speed)}
