"""The baselines of a whole fleet, pooled to stand for a runner that has none of its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from gpuconform.report.digest import DigestedRun
from gpuconform.report.folders import read_each
from gpuconform.report.identity import board_model, count_distinct
from gpuconform.report.model import FAILING, DeviceInfo
from gpuconform.report.store import Run
from gpuconform.speed.model import Clock, Peers
from gpuconform.verdict.abridged import abridged
from gpuconform.verdict.baselines import best_of, devices_of, flaw_of
from gpuconform.verdict.policy.rules import Policy, SpeedPolicy
from gpuconform.verdict.speed import conditions
from gpuconform.verdict.speed.timings import Model, Problem, clock_of, model_of, timings_of

Hardware = frozenset[tuple[str, str]]
"""The models and MIG profiles of a machine's GPUs, or without any, of its CPU."""
_Drivers = frozenset[tuple[str, str]]
_Key = tuple[Model, str, Problem]


@dataclass
class _Sketch:
    """What the pool keeps of a baseline run."""

    folder: Path
    runner: str
    started: str
    settings: str
    hardware: Hardware
    devices: int
    drivers: _Drivers
    is_sound: bool
    failures: int
    levels: list[tuple[_Key, Clock, float]]
    """Disturbed devices give none."""


class Pool:
    def __init__(self, folders: Sequence[Path], policy: SpeedPolicy) -> None:
        self.unreadable: list[str] = []
        self._sketches: dict[Hardware, list[_Sketch]] = defaultdict(list)
        found: dict[tuple[_Key, Clock], dict[str, list[float]]]
        found = defaultdict(lambda: defaultdict(list))
        for sketch in read_each(folders, partial(_sketch, policy), self.unreadable):
            self._sketches[sketch.hardware].append(sketch)
            for key, clock, level in sketch.levels:
                found[key, clock][sketch.runner].append(level)
            sketch.levels = []
        self._peers = {
            key: _peers(list(machines.values()), clock) for (key, clock), machines in found.items()
        }

    def runners_by_hardware(self) -> dict[Hardware, set[str]]:
        return {key: {each.runner for each in alike} for key, alike in self._sketches.items()}

    def stand_in(self, candidate: Run) -> Path | None:
        """Choose the baseline whose checks a new runner's are held against.

        It is a typical run of the same hardware: a sick machine's failures would excuse too much.
        """
        settings, count, drivers = _settings(candidate), _count(candidate), _drivers(candidate)

        def standing(each: _Sketch) -> tuple[bool, ...]:
            has_other_driver = not each.drivers & drivers
            return has_other_driver, each.is_sound, each.settings == settings

        alike = best_of(self._sketches.get(hardware_of(candidate), []), standing)
        if not alike:
            return None
        alike.sort(key=lambda each: each.started, reverse=True)
        ((usual, _),) = Counter(each.drivers for each in alike).most_common(1)
        alike = [each for each in alike if each.drivers == usual]
        alike = [each for each in alike if each.devices == count] or alike
        return sorted(alike, key=lambda each: each.failures)[(len(alike) - 1) // 2].folder

    def peers(self, old: DeviceInfo, problem: Problem) -> Peers | None:
        """Return where the machines lie that had this device's model and driver."""
        return self._peers.get((model_of(old), old.driver_version, problem))


def hardware_of(run: Run) -> Hardware:
    return frozenset((board_model(d), d.partition or "") for d in _subjects(run))


def _subjects(run: Run) -> list[DeviceInfo]:
    devices = devices_of(run)
    return [device for device in devices if device.kind != "cpu"] or devices


def _count(run: Run) -> int:
    return count_distinct(_subjects(run))


def _drivers(run: Run) -> _Drivers:
    subjects = [device for device in _subjects(run) if device.backend != "host"]
    return frozenset((device.family, device.driver_version) for device in subjects)


def _settings(run: Run) -> str:
    return repr((run.info.profile, run.info.seed, run.info.selection))


def _peers(machines: list[list[float]], clock: Clock) -> Peers:
    """The unit is the machine. One device strays further, by the spread within machines."""
    peers = Peers.at(list(map(median, machines)), clock)
    within = [Peers.at(levels, clock).deviation for levels in machines if len(levels) > 1]
    return peers._replace(deviation=math.hypot(peers.deviation, median(within or [0])))


def _sketch(policy: SpeedPolicy, digested: DigestedRun) -> _Sketch:
    (run,), _ = abridged([digested], Policy())
    sound = [report for report in run.devices if not flaw_of(report)]
    quiet = [r for r in sound if not any(conditions.disturbances(r, policy, "baseline"))]
    return _Sketch(
        run.folder,
        run.info.runner,
        run.info.started,
        _settings(run),
        hardware_of(run),
        _count(run),
        _drivers(run),
        run.complete and len(sound) == len(run.devices),
        sum(result.outcome in FAILING for report in run.devices for result in report.checks),
        [
            (
                (model_of(r.device), r.device.driver_version, problem),
                clock_of(problem.host_clock, r.device, policy),
                timing.value,
            )
            for r in quiet
            if run.info.profile != "smoke"
            for problem, timing in timings_of(r, run).items()
        ],
    )
