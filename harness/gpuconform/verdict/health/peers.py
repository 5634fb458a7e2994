"""Finding the devices that are clearly slower than others of their model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

from gpuconform.report.health import Lag
from gpuconform.report.text import counted
from gpuconform.verdict.fleet.spread import Spread, noise_of, normal_quantile, spread_of
from gpuconform.verdict.fleet.timings import Problem, Timing
from gpuconform.verdict.health.survey import Specimen

_MACHINES_FOR_A_DRIVER = 3
"""With so many on one driver, they are judged among themselves: drivers differ in speed."""
_MANY = 30
"""Among so many machines, leaving one out changes nothing."""

Reading = tuple[Specimen, Timing]


class Laggard(NamedTuple):
    specimen: Specimen
    lag: Lag
    by_host: bool
    """Whether the host's speed bears on it."""
    processes: int


def readings(specimens: Sequence[Specimen]) -> dict[Problem, list[Reading]]:
    found = defaultdict(list)
    for specimen in specimens:
        for problem, timing in specimen.timings.items():
            found[problem].append((specimen, timing))
    return found


def laggards(
    problem: Problem, found: Sequence[Reading], tail: float, slow_ratio: float
) -> Iterator[Laggard]:
    """Judge the devices that solved one problem, and mark those that have peers as judged."""
    by_driver = defaultdict(list)
    for reading in found:
        by_driver[reading[0].device.driver_version].append(reading)
    everyone = _Peers(problem, found)
    for alike in by_driver.values():
        peers = everyone if len(by_driver) == 1 else _Peers(problem, alike)
        if len(peers.machines) < _MACHINES_FOR_A_DRIVER:
            peers = everyone
        for specimen, timing in alike:
            if laggard := peers.judge(specimen, timing, tail, math.log(slow_ratio)):
                yield laggard


class _Peers:
    """A device is held against the other machines, and against the rest of its own."""

    def __init__(self, problem: Problem, found: Sequence[Reading]) -> None:
        self.machines: dict[str, list[Reading]] = defaultdict(list)
        for reading in found:
            self.machines[reading[0].runner].append(reading)
        self._problem = problem
        self._noise = noise_of(found[0][0].device.kind, problem.host_clock)
        self._has_peers = len({specimen.identity for specimen, _ in found}) > 1
        self._drivers = {specimen.device.driver_version for specimen, _ in found}
        self._levels = {
            runner: median(timing.level for _, timing in own)
            for runner, own in self.machines.items()
        }

    def judge(
        self, specimen: Specimen, timing: Timing, tail: float, threshold: float
    ) -> Laggard | None:
        specimen.judged |= self._has_peers
        error = timing.error if timing.processes > 1 else self._noise.process
        for spread, peers in self._views(specimen, timing.level - threshold):
            margin = normal_quantile(tail) * math.hypot(spread.allowance(tail), error)
            if timing.level - spread.centre > threshold + margin:
                by_host = self._problem.host_clock or specimen.device.kind == "cpu"
                lag = self._lag(specimen, timing, spread.centre, peers)
                return Laggard(specimen, lag, by_host, timing.processes)
        return None

    def _views(self, specimen: Specimen, beyond: float) -> Iterator[tuple[Spread, str]]:
        """Yield each set of peers whose fastest, at least, lies below ``beyond``."""
        if len(self.machines) > 1 and self._fastest_machine < beyond:
            spread = self._of_other_machines(specimen.runner)
            deviation = math.hypot(spread.deviation, self._within_machines)
            peers = counted(len(self.machines) - 1, "other machine")
            if len(self._drivers) > 1:
                peers += f", not all on its driver {specimen.device.driver_version}"
            yield spread._replace(deviation=deviation), peers
        own = self.machines[specimen.runner]
        if any(timing.level < beyond for _, timing in own):
            others = {s.identity: t.level for s, t in own if s.identity != specimen.identity}
            if others:
                spread = spread_of(list(others.values()), self._noise)
                spread = spread._replace(deviation=max(spread.deviation, self._within_machines))
                yield spread, f"{counted(len(others), 'other device')} of its machine"

    def _of_other_machines(self, runner: str) -> Spread:
        if len(self.machines) > _MANY:
            return self._of_all_machines
        return spread_of([at for name, at in self._levels.items() if name != runner], self._noise)

    @cached_property
    def _of_all_machines(self) -> Spread:
        return spread_of(list(self._levels.values()), self._noise)

    @cached_property
    def _fastest_machine(self) -> float:
        return min(self._levels.values())

    @cached_property
    def _within_machines(self) -> float:
        """The usual deviation among one machine's devices, which its median hides."""
        deviations = sorted(
            spread_of([timing.level for _, timing in own], self._noise).deviation
            for own in self.machines.values()
            if len(own) > 2
        )
        # One machine alone would count its sick device among the usual.
        return deviations[(len(deviations) - 1) // 2] if len(deviations) > 1 else 0.0

    def _lag(self, specimen: Specimen, timing: Timing, centre: float, peers: str) -> Lag:
        return Lag(
            runner=specimen.runner,
            device=specimen.device.id,
            benchmark=self._problem.id,
            ratio=math.exp(timing.level - centre),
            value=self._problem.value(timing.level),
            typical=self._problem.value(centre),
            unit=self._problem.unit,
            peers=peers,
        )
