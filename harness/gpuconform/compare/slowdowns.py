"""The driver versions at which a device's benchmarks slowed down, by the gate's own test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from gpuconform.compare.comparison import Column, Comparison
from gpuconform.compare.history import by_version, histories, turn
from gpuconform.report.figures import why_device_is_exempt
from gpuconform.report.standings import Regression
from gpuconform.report.verdict import Speed
from gpuconform.speed.model import FALSE_ALARM_RATE
from gpuconform.verdict import changes
from gpuconform.verdict.baselines import BaselineDevice, Match
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.speed import conditions
from gpuconform.verdict.speed.comparison import SpeedComparison
from gpuconform.verdict.wording import slowdown

_UNTESTED_RATIO = 2.0
"""What one process, of which no test is possible, must show to be worth a mention."""


def with_slowdowns(comparison: Comparison) -> Comparison:
    """Return the comparison with the slowdowns in its devices' histories."""
    found = [
        _History(history)
        for history in histories(comparison.columns)
        if not why_device_is_exempt(history[-1].device, history[-1].run)
    ]
    tail = FALSE_ALARM_RATE / max(1, sum(each.tests for each in found))
    return replace(comparison, slowdowns=[turn for each in found for turn in each.turns(tail)])


class _History:
    def __init__(self, history: list[Column]) -> None:
        self._versions = by_version(history)
        gating = (n for each in history for n, f in each.figures.items() if f.benchmark.primary)
        self._names = list(dict.fromkeys(gating))
        self.tests = len(self._names) * (len(self._versions) - 1)
        self._speeds = cache(self._compare)

    def turns(self, tail: float) -> Iterator[Regression]:
        for name in self._names:
            yield from self._turns_of(name, tail)

    def _turns_of(self, name: str, tail: float) -> Iterator[Regression]:
        """Each version is held against the last that changed the speed, so a slow creep shows."""
        measuring = [at for at, runs in enumerate(self._versions) if name in runs[-1].figures]
        anchor, standing = 0, list[tuple[int, Regression]]()
        for previous, at in zip([None, *measuring], measuring, strict=False):
            speed = self._speeds(anchor, at, tail).get(name) if previous is not None else None
            if previous is None or speed is None:
                anchor = at
            elif _is_slower(speed):
                standing.append((anchor, self._turn(speed, anchor, previous, at)))
                yield standing[-1][1]
                anchor = at
            elif speed.status == "faster" or (speed.low is None and speed.ratio < 1):
                for before, each in standing:
                    since = self._speeds(before, at, tail).get(name)
                    if since and not each.fixed_in and _has_recovered(since):
                        each.fixed_in = self._versions[at][-1].device.driver_version
                anchor = at

    def _turn(self, speed: Speed, anchor: int, previous: int, at: int) -> Regression:
        detail = f"{slowdown(speed.ratio)} slower"
        if anchor != previous:
            detail += f" than on {self._versions[anchor][-1].device.driver_version}"
        good, bad = self._versions[previous][-1], self._versions[at][-1]
        if speed.host_clock and changes.inside_timing(good.run.info, bad.run.info, bad.device):
            detail += ", and the host's software changed too"
        found = turn("benchmark", speed.id, good, bad, detail)
        disturbed = any(conditions.disturbances(bad.report, SpeedPolicy(), "candidate"))
        found.confirmed = speed.status == "slower" and not disturbed
        return found

    def _compare(self, before: int, after: int, tail: float) -> dict[str, Speed]:
        new = self._versions[after][-1]
        old = [
            BaselineDevice(each.run, each.report, True) for each in reversed(self._versions[before])
        ]
        comparison = SpeedComparison(Match(new.run, new.report, old), SpeedPolicy())
        return {speed.id: speed for speed in comparison.speeds(tail)}


def _is_slower(speed: Speed) -> bool:
    return speed.status == "slower" or (speed.low is None and speed.ratio >= _UNTESTED_RATIO)


def _has_recovered(speed: Speed) -> bool:
    return speed.status in ("same", "faster") or speed.ratio <= SpeedPolicy().slow_ratio
