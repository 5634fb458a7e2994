"""Telling a slow machine from a slow driver, by the calibration loop (control) of each process.

A noisy neighbour on the same physical core slows a virtual machine for minutes on end, and shows in
none of its statistics.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median, pstdev
from typing import NamedTuple

from gpuconform.report.figures import process_figures, trimmed
from gpuconform.report.model import Benchmark, DeviceInfo
from gpuconform.verdict.statistics import process_levels, trimmed_mean

_QUIET_RATIO = 1.25
"""A process is quiet while its control is within this of the side's fastest."""
_DISTURBED_RATIO = 1.4
"""The same, against any benchmark's fastest. Wide vectors lower the clock by a tenth or so."""
_LEAST_PROCESSES = 6
_CHANCE_ERRORS = 3
_SHARE_OF_CROWDING = 0.6
"""Neighbours that often take our core also take cache and bandwidth while they leave it free."""
_UNSEEN_SHARE = 0.1
"""Of the control's spread. It runs on one core, while a benchmark may use all."""
_SHARE_OF_SPELLS = 1 / 3
"""Of the benchmark's own spread. Disturbed processes come in spells, so are not independent."""


class _Process(NamedTuple):
    """The logarithms of a process's control and of its figure."""

    control: float
    level: float


class Levels(NamedTuple):
    """The logarithm of each counted process's figure, on both sides."""

    before: list[float]
    after: list[float]
    machine: float = 0.0
    """The most, as a logarithm, that the machine may still have added to the candidate."""
    unrest: float = 0.0
    """A standard error for what the control cannot see of a restless machine."""
    doubt: float = 0.0
    """A further one for the low end: of disturbed processes, and of the correction itself."""


def bears_on(benchmark: Benchmark, device: DeviceInfo) -> bool:
    return device.kind == "cpu" or benchmark.clock != "device"


def short_of_quiet_processes(benchmarks: Sequence[Benchmark]) -> list[str]:
    """Return the ids of the benchmarks that have too few processes from a quiet machine.

    Some slow the control themselves, as by emptying the caches, which no waiting would mend.
    So each is allowed what it usually adds to the middle control of its round.
    """
    calmest = min((c for each in benchmarks for c in each.controls), default=0)
    repeated = (each.controls for each in benchmarks if len(each.controls) >= _LEAST_PROCESSES)
    rounds = [median(controls) for controls in zip(*repeated, strict=False)]

    def quiet(controls: Sequence[float]) -> int:
        added = [own / usual for own, usual in zip(controls, rounds, strict=False) if usual]
        limit = _DISTURBED_RATIO * calmest * max(median(added or [1]), 1)
        return sum(control <= limit for control in controls)

    return [b.id for b in benchmarks if quiet(b.controls) < min(_LEAST_PROCESSES, len(b.controls))]


def as_measured(old: Sequence[Benchmark], new: Benchmark) -> Levels:
    return Levels(process_levels(old), process_levels([new]))


def crowding(benchmarks: Iterable[Benchmark]) -> float:
    """Return the logarithm of the control over a whole run, in quiet processes and others alike."""
    sides = filter(None, (_processes([each]) for each in benchmarks if each.primary))
    return fmean([fmean(process.control for process in side) for side in sides] or [0])


def on_a_quiet_machine(
    old: Sequence[Benchmark], new: Benchmark, more_crowded: float, *, count_all: bool = False
) -> Levels:
    """Keep the quiet processes, or all, and take out what the machine is shown to have added.

    ``more_crowded`` is the candidate's ``crowding`` less the baseline's.
    """
    sides = _processes(old), _processes([new])
    if not all(sides):
        return as_measured(old, new)
    share, share_error = _shown_share(sides)
    calmest = min(process.control for side in sides for process in side)
    counted = [side if count_all else _quietest(side) for side in sides]
    before, after = ([p.level - share * (p.control - calmest) for p in side] for side in counted)
    then, now = (fmean(trimmed([process.control for process in side])) for side in counted)
    spread = fmean(pstdev(process.control for process in side) for side in sides)
    machine = max((1 - share) * (now - then), _SHARE_OF_CROWDING * more_crowded, key=abs)
    spells = _SHARE_OF_SPELLS * fmean(map(pstdev, (before, after))) if count_all else 0.0
    doubt = math.hypot(spells, share_error * max(then - now, 0) if share else 0.0)
    return Levels(before, after, machine, _UNSEEN_SHARE * spread, doubt)


def without_the_machine(differences: Sequence[float], controls: Sequence[float]) -> list[float]:
    """Take out of each pair's difference the shown share of the difference in its controls.

    The machine favours neither side, so a lasting difference in the controls is a driver's
    doing, such as a thread that spins, and then nothing is taken out.
    """
    lasting = trimmed_mean(controls)
    if abs(lasting.value) > _CHANCE_ERRORS * lasting.error:
        return list(differences)
    pairs = list(map(_Process, controls, differences))
    share, _ = _shown_share([pairs])
    return [pair.level - share * pair.control for pair in pairs]


def _processes(benchmarks: Sequence[Benchmark]) -> list[_Process]:
    controls = [control for each in benchmarks for control in each.controls if control > 0]
    figures = [seconds for each in benchmarks for seconds in process_figures(each)]
    if len(controls) != len(figures):
        return []
    return [_Process(math.log(c), math.log(s)) for c, s in zip(controls, figures, strict=True) if s]


def _quietest(side: list[_Process]) -> list[_Process]:
    """Choose by the control alone, so that the choice cannot favour a verdict."""
    ranked = sorted(side, key=lambda process: process.control)
    quiet = sum(p.control <= ranked[0].control + math.log(_QUIET_RATIO) for p in ranked)
    return ranked[: max(quiet, _LEAST_PROCESSES)]


def _shown_share(sides: Sequence[list[_Process]]) -> tuple[float, float]:
    """Return how much of the control's slowdown the benchmark shares, from 0 to 1, and its error.

    This is the slope within each side, where the driver is the same, less its standard error.
    """
    points = []
    for side in sides:
        control, level = map(fmean, zip(*side, strict=True))
        points += [(process.control - control, process.level - level) for process in side]
    spread, degrees = sum(x * x for x, _ in points), len(points) - len(sides) - 1
    if degrees < _LEAST_PROCESSES or spread < math.log(_QUIET_RATIO) ** 2:
        return 0.0, 0.0
    slope = sum(x * y for x, y in points) / spread
    error = math.sqrt(sum((y - slope * x) ** 2 for x, y in points) / degrees / spread)
    return min(max(slope - error, 0.0), 1.0), error
