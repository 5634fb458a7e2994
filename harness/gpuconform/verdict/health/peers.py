"""Finding the devices that are clearly slower than others of their model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

from gpuconform.report.text import counted
from gpuconform.report.verdict import Lag
from gpuconform.speed.model import Estimate, Peers
from gpuconform.verdict.health.samples import DeviceSample
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.speed.timings import Problem, clock_of, depends_on_host

_MACHINES_FOR_A_DRIVER = 3
"""With so many on one driver, they are judged among themselves: drivers differ in speed."""
_MANY = 30
"""Among so many machines, leaving one out changes nothing."""

Reading = tuple[DeviceSample, Estimate]


class Outlier(NamedTuple):
    sample: DeviceSample
    lag: Lag
    by_host: bool
    """Whether the host's speed bears on it."""
    processes: int


def readings(samples: Sequence[DeviceSample]) -> Iterator[tuple[Problem, list[Reading]]]:
    """Unpack one problem's figures at a time."""
    found = defaultdict(list)
    for sample in samples:
        for problem in sample.timings:
            found[problem].append(sample)
    for problem, own in found.items():
        yield problem, [(sample, Estimate(*sample.timings[problem])) for sample in own]


def outliers_among(
    problem: Problem, found: Sequence[Reading], tail: float, policy: SpeedPolicy
) -> Iterator[Outlier]:
    """Judge the devices that solved one problem, and mark those that have peers as judged."""
    by_driver = defaultdict(list)
    for reading in found:
        by_driver[reading[0].device.driver_version].append(reading)
    everyone = _Peers(problem, found, policy)
    for alike in by_driver.values():
        peers = everyone if len(by_driver) == 1 else _Peers(problem, alike, policy)
        if len(peers.machines) < _MACHINES_FOR_A_DRIVER:
            peers = everyone
        for sample, timing in alike:
            if laggard := peers.judge(sample, timing, tail, policy.slow_ratio):
                yield laggard


class _Peers:
    """A device is held against the other machines, and against the rest of its own."""

    def __init__(self, problem: Problem, found: Sequence[Reading], policy: SpeedPolicy) -> None:
        self.machines: dict[str, list[Reading]] = defaultdict(list)
        for reading in found:
            self.machines[reading[0].runner].append(reading)
        self._problem = problem
        self._clock = clock_of(problem.host_clock, found[0][0].device, policy)
        self._has_peers = len({sample.identity for sample, _ in found}) > 1
        self._drivers = {sample.device.driver_version for sample, _ in found}
        self._levels = {
            runner: median(timing.value for _, timing in own)
            for runner, own in self.machines.items()
        }

    def judge(
        self, sample: DeviceSample, timing: Estimate, tail: float, slow_ratio: float
    ) -> Outlier | None:
        sample.judged |= self._has_peers
        for spread, peers in self._views(sample, timing.value - math.log(slow_ratio)):
            if spread.against(timing, tail).lower(tail) > slow_ratio:
                by_host = depends_on_host(self._problem.host_clock, sample.device)
                lag = self._lag(sample, timing, spread.centre, peers)
                return Outlier(sample, lag, by_host, timing.units)
        return None

    def _views(self, sample: DeviceSample, beyond: float) -> Iterator[tuple[Peers, str]]:
        """Yield each set of peers whose fastest, at least, lies below ``beyond``."""
        if len(self.machines) > 1 and self._fastest_machine < beyond:
            spread = self._of_other_machines(sample.runner)
            deviation = math.hypot(spread.deviation, self._within_machines)
            peers = counted(len(self.machines) - 1, "other machine")
            if len(self._drivers) > 1:
                peers += f", not all on its driver {sample.device.driver_version}"
            yield spread._replace(deviation=deviation), peers
        own = self.machines[sample.runner]
        if any(timing.value < beyond for _, timing in own):
            others = {s.identity: t.value for s, t in own if s.identity != sample.identity}
            if others:
                spread = Peers.at(list(others.values()), self._clock)
                spread = spread._replace(deviation=max(spread.deviation, self._within_machines))
                yield spread, f"{counted(len(others), 'other device')} of its machine"

    def _of_other_machines(self, runner: str) -> Peers:
        if len(self.machines) > _MANY:
            return self._of_all_machines
        return Peers.at([at for name, at in self._levels.items() if name != runner], self._clock)

    @cached_property
    def _of_all_machines(self) -> Peers:
        return Peers.at(list(self._levels.values()), self._clock)

    @cached_property
    def _fastest_machine(self) -> float:
        return min(self._levels.values())

    @cached_property
    def _within_machines(self) -> float:
        """The usual deviation among one machine's devices, which its median hides."""
        deviations = sorted(
            Peers.at([timing.value for _, timing in own], self._clock).deviation
            for own in self.machines.values()
            if len(own) > 2
        )
        # One machine alone would count its sick device among the usual.
        return deviations[(len(deviations) - 1) // 2] if len(deviations) > 1 else 0.0

    def _lag(self, sample: DeviceSample, timing: Estimate, centre: float, peers: str) -> Lag:
        return Lag(
            runner=sample.runner,
            device=sample.device.id,
            benchmark=self._problem.id,
            ratio=math.exp(timing.value - centre),
            value=self._problem.value(timing.value),
            typical=self._problem.value(centre),
            unit=self._problem.unit,
            peers=peers,
        )
