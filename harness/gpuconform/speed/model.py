"""The one model of speed, behind ``gate``, ``ab``, ``fleet``, ``health`` and ``compare``.

    log time = driver + machine + run + process

Only the first term is the driver's doing. Each comparison estimates it over the largest independent
unit that it has (processes, pairs of processes or machines), and adds in quadrature the spread of
what that unit cannot average out. All figures are logarithms, so 0.05 is about 5%.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from statistics import NormalDist, linear_regression, median
from typing import Literal, NamedTuple

from msgspec import Struct

from gpuconform.speed.student import t_quantile

FALSE_ALARM_RATE = 0.05
"""For a whole verdict, were every benchmark slower by exactly the threshold (Bonferroni)."""
UPPER_TAIL = 0.05
"""Of the one-sided bound on what a GO does not rule out."""
TRIMMED_SHARE = 0.1
"""Of the units at each end, so that one stalled process decides nothing."""
QUIET_RATIO = 1.25
"""A process is quiet while its calibration loop is within this of the side's fastest."""
LEAST_UNITS = 6
"""The calibration loop never leaves fewer."""
RUN_SHARE = 0.25
"""Two runs also differ by this share of the spread between their processes. With one fixed spread
for each clock, either a calm GPU hides a slowdown of 8% or a noisy one raises false alarms."""
CROWDING_SHARE = 0.6
"""Neighbours that often take our core also take cache and bandwidth while they leave it free. So
rejecting processes is not enough: this share of a whole run's slower loops is the machine's too."""
MORE_CROWDED = 0.02
MOST_STREAMING_DRIFT = 2.0
"""A CPU whose loops are ``MORE_CROWDED`` may stream from memory so many times slower. One virtual
machine's reads went from 67 to 40 GB/s, while its loops slowed by 4 to 12%."""
STRAY_DEVIATIONS = 3
"""What lies further out is not chance: a sick peer, or a lasting difference in the loops."""

_LARGEST_LOGARITHM = 50.0
_level, _control = attrgetter("level"), attrgetter("control")

Status = Literal["slower", "faster", "same", "unclear"]


class Clock(NamedTuple):
    """The standard deviations that are assumed for one kind of clock."""

    run: float
    """Of the difference between two runs on one machine."""
    pair: float
    """The same, where their processes took turns."""
    least_machine: float
    """Between healthy devices of a model, however well those at hand agree."""
    machine: float
    """The same, where too few are at hand to tell."""
    process: float
    """Of a figure that comes from a single process."""


DEVICE_CLOCK = Clock(run=0.002, pair=0.002, least_machine=0.01, machine=0.06, process=0.05)
"""A GPU's own. The GEMMs of eight GPUs lie 0.1 to 6.1% apart in superbench-results v0.2.1."""
HOST_CLOCK = Clock(run=0.075, pair=0.01, least_machine=0.07, machine=0.12, process=0.15)
"""Also any clock of a CPU. Those GPUs' launch overheads lie 2 to 11% apart."""


class Process(Struct, frozen=True, gc=False):
    level: float
    control: float | None = None
    """The level of the calibration loop, where the host's speed bears on the benchmark."""
    turn: str | None = None
    """From ``ab``: a name that it shares with its partner in the other run."""


class Estimate(NamedTuple):
    """A logarithm and its standard error. Without degrees of freedom, the error is unknown."""

    value: float
    error: float
    degrees: float
    units: int
    machine: float = 0.0
    """What the host's own speed may have added. It only widens the interval."""

    @property
    def deviation(self) -> float:
        """Of one unit."""
        return self.error * math.sqrt(self.degrees + 1)

    def lower(self, tail: float) -> float:
        return exp(self.value - max(self.machine, 0) - self.error * quantile(tail, self.degrees))

    def upper(self, tail: float = UPPER_TAIL) -> float:
        return exp(self.value - min(self.machine, 0) + self.error * quantile(tail, self.degrees))

    def status(self, tail: float, slow_ratio: float, gross_ratio: float) -> Status:
        """The one test of "slower": the whole interval lies beyond the threshold."""
        if not self.degrees:
            return "unclear"
        if self.lower(tail) > slow_ratio:
            return "slower"
        if self.upper(tail) < 1 / slow_ratio:
            return "faster"
        is_near = exp(abs(self.value)) <= slow_ratio
        return "same" if is_near and self.upper() <= gross_ratio else "unclear"


class Change(NamedTuple):
    before: Estimate
    ratio: Estimate
    """Of the time after to the time before. Its units are those that count of the second side."""


def mean(values: Sequence[float]) -> Estimate:
    """Return the trimmed mean, and its error by Yuen's method."""
    count = len(values)
    cut = int(count * TRIMMED_SHARE)
    kept = sorted(values)[cut : count - cut]
    degrees = len(kept) - 1
    if not degrees:
        return Estimate(kept[0], 0.0, 0, count)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    distance = math.dist(winsorized, [sum(winsorized) / count] * count)
    error = distance / math.sqrt(degrees * (degrees + 1))
    return Estimate(sum(kept) / len(kept), error, degrees, count)


def between_runs(
    before: Sequence[Process],
    after: Sequence[Process],
    run_spread: float,
    crowding: float = 0.0,
    on_host: bool = False,
) -> Change:
    """Compare separate runs, with the process as the unit (Welch and Satterthwaite).

    ``crowding`` is the level of all the second run's calibration loops, less the first's.
    ``on_host`` says that the host bears on the timings, even if they have no loops to compare.
    """
    has_controls = None not in map(_control, chain(before, after))
    sides = [quiet(side) if has_controls else side for side in (before, after)]
    old, new = [mean([process.level for process in side]) for side in sides]
    if not (old.degrees and new.degrees):
        return Change(old, Estimate(new.value - old.value, 0.0, 0, new.units))
    machine = 0.0
    if has_controls:
        then, now = (mean([process.control or 0.0 for process in side]).value for side in sides)
        machine = max(now - then, CROWDING_SHARE * crowding, key=abs)
    if has_controls or on_host:
        # Waking another core, and a share of the last cache, change in spells, which no loop on one
        # core sees, and whose processes are not independent. A slower driver slows them all, so
        # a slowdown must show in the fastest quarter too, and in the fastest process.
        then, now = (sorted([each.level for each in side])[len(side) // 4] for side in sides)
        fastest = min(map(_level, after)) - min(map(_level, before))
        if (spells := new.value - old.value - min(now - then, fastest)) > max(machine, run_spread):
            machine = spells
    sampling = old.error**2 + new.error**2
    process_spread = (old.deviation + new.deviation) / 2
    variance = sampling + max(run_spread, RUN_SHARE * process_spread) ** 2
    doubt = old.error**4 / old.degrees + new.error**4 / new.degrees
    # An assumed spread adds no doubt about the error. One that follows the processes' does.
    known = variance if run_spread > RUN_SHARE * process_spread else sampling
    degrees = known**2 / doubt if doubt else math.inf
    ratio = Estimate(new.value - old.value, math.sqrt(variance), degrees, new.units, machine)
    return Change(old, ratio)


def between_pairs(pairs: Sequence[tuple[Process, Process]], spread: float) -> Change:
    """Compare runs whose processes took turns, with the pair as the unit.

    Here the loop is a covariate: rejecting pairs by it leaves too few to name a slowdown of 20% on
    a machine with bursts. The machine favours neither side, so if the loops differ for good, a
    driver is the cause, such as by a thread that spins, and nothing is taken out.
    """
    differences = [new.level - old.level for old, new in pairs]
    gaps = [(new.control or 0.0) - (old.control or 0.0) for old, new in pairs]
    lasting, slope = mean(gaps), 0.0
    if abs(lasting.value) < STRAY_DEVIATIONS * lasting.error and len(pairs) >= LEAST_UNITS:
        slope = min(max(linear_regression(gaps, differences).slope, 0), 1)
    ratio = mean([each - slope * gap for each, gap in zip(differences, gaps, strict=True)])
    before = mean([old.level for old, _ in pairs])
    return Change(before, ratio._replace(error=math.hypot(ratio.error, spread)))


def over_machines(ratios: Sequence[float], own_error: float, shared_error: float) -> Estimate:
    """Pool machines' ratios. No number of them lessens the error of a baseline that they share."""
    pooled = mean(ratios)
    error = max(pooled.error, own_error / math.sqrt(len(ratios)))
    return pooled._replace(error=math.hypot(error, shared_error))


def quiet(processes: Sequence[Process]) -> list[Process]:
    """Reject disturbed processes by their loops alone, so that the choice favours no verdict."""
    ranked = sorted(processes, key=lambda process: process.control or 0.0)
    limit = (ranked[0].control or 0.0) + math.log(QUIET_RATIO)
    return ranked[: max(sum((each.control or 0.0) <= limit for each in ranked), LEAST_UNITS)]


def measured_spread(deviation: float, count: int, assumed: float, tail: float) -> float:
    """Return the spread of one more unit around the mean of ``count`` with this deviation.

    A few may agree by luck, so the assumption gives way only as far as Student's t allows.
    """
    if count > 1:
        assumed = min(assumed, deviation * quantile(tail, count - 1) / quantile(tail, math.inf))
    return max(assumed, deviation) * math.sqrt(1 + 1 / count)


class Peers(NamedTuple):
    """Where the healthy devices of one model lie: a prediction interval for one more."""

    centre: float
    deviation: float
    units: int
    clock: Clock

    @classmethod
    def at(cls, levels: Sequence[float], clock: Clock) -> "Peers":
        """The median absolute deviation only marks the strays: as the spread itself it would need
        almost three times as many peers, and a machine has eight."""
        centre = median(levels)
        distances = [abs(level - centre) for level in levels]
        reach = STRAY_DEVIATIONS * max(clock.machine, median(distances))
        kept = [distance for distance in distances if distance <= reach]
        deviation = math.sqrt(sum(distance**2 for distance in kept) / max(len(kept) - 1, 1))
        return cls(centre, deviation, len(kept), clock)

    def spread(self, tail: float) -> float:
        least = self.clock.least_machine * math.sqrt(1 + 1 / self.units)
        return max(measured_spread(self.deviation, self.units, self.clock.machine, tail), least)

    def against(self, device: Estimate, tail: float) -> Estimate:
        """Return the ratio of a device's time to theirs, for a test at this ``tail``."""
        own = device.error if device.degrees else self.clock.process
        error = math.hypot(self.spread(tail), own)
        return Estimate(device.value - self.centre, error, math.inf, device.units)


@cache
def _normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def quantile(tail: float, degrees: float) -> float:
    return _normal_quantile(tail) if degrees == math.inf else t_quantile(tail, int(degrees))


def exp(logarithm: float) -> float:
    """Stays finite and above zero, however wild the bound of two noisy processes is."""
    is_wild = abs(logarithm) > _LARGEST_LOGARITHM
    return math.exp(math.copysign(_LARGEST_LOGARITHM, logarithm) if is_wild else logarithm)
