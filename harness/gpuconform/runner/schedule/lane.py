"""One device's share of a run, and the results of workers that do not have it to themselves."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from gpuconform.report.model import (
    Benchmark,
    CheckResult,
    DeviceInfo,
    DeviceReport,
    Missing,
    Telemetry,
)
from gpuconform.runner.job import Planned
from gpuconform.runner.schedule.recorder import Recorder
from gpuconform.runner.schedule.repeats import is_worth_repeating
from gpuconform.runner.schedule.supervisor import DeviceDiedError, Supervisor
from gpuconform.speed.model import LEAST_UNITS
from gpuconform.speed.stopping import share_of_least


@dataclass
class Lane:
    """One device's share of a run."""

    checks: list[Planned]
    rounds: int
    supervisor: Supervisor
    recorder: Recorder
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held by whichever of the device's threads uses the recorder."""
    is_calm: Callable[[Benchmark, DeviceReport], bool] = lambda *_: False
    """Tells whether a benchmark can do with the least number of processes."""
    seen_passing: Collection[str] = ()
    """The ids of the checks that passed in some process of a baseline."""
    losses: Collection[str] = ()
    """The ids of those known to end their worker. They come last, so that fewer workers start."""

    @property
    def device(self) -> DeviceInfo:
        return self.recorder.report.device

    @property
    def device_id(self) -> str:
        return self.device.id

    def in_areas(self, areas: Iterable[str]) -> list[Planned]:
        """Return the checks of these areas that may run beside other devices' work."""
        return [c for c in self.checks if c.area in areas and not (c.alone or c.timed)]

    def due_in_round(self, number: int) -> list[Planned]:
        """Return every benchmark in the first round, and later the primary ones that have passed.

        One that is calm so far keeps to a few rounds, which span the run as all of them do.
        """
        if number == 0:
            return [check for check in self.checks if check.timed]
        if number >= self.rounds:
            return []
        return self._short_of(share_of_least(number, self.rounds))

    def still_owed(self) -> list[Planned]:
        """Return what proved noisy late, and what the user wants more processes of."""
        if self.rounds == 1 or self.recorder.report.died:
            return []
        short = self._short_of(LEAST_UNITS)
        return [c for c in short if c.repeats or self.recorder.processes_of(c) < self.rounds]

    def _short_of(self, least: int) -> list[Planned]:
        """A user's workload has its own rules for the number of its processes."""
        report = self.recorder.report
        benchmarks = {each.id: each for each in report.benchmarks}

        def has_enough(check: Planned) -> bool:
            own = benchmarks.get(check.id) if check.shipped and not check.command else None
            return bool(own and len(own.samples) >= least and self.is_calm(own, report))

        return [check for check in self.recorder.due(self.checks) if not has_enough(check)]

    def to_repeat(self) -> dict[str, CheckResult]:
        """Return the failures so far that are to be run again, by check id."""
        return {
            result.id: result
            for result in self.recorder.report.checks
            if is_worth_repeating(result, result.id in self.seen_passing)
        }


class BesideOthers:
    """The sink of a benchmark worker that runs while those of other GPUs do."""

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._recorder = lane.recorder

    def started(self, check: Planned) -> None:
        with self._lane.lock:
            if died := self._recorder.report.died:
                raise DeviceDiedError(died)
            self._recorder.started(check)

    def finished(self, result: CheckResult, benchmark: Benchmark | list[Benchmark] | None) -> None:
        with self._lane.lock:
            self._recorder.finished(result, benchmark)

    def measured(self, telemetry: Telemetry) -> None:
        telemetry.foreign_cpu_share = None  # It would count our other workers.
        with self._lane.lock:
            self._recorder.measured(telemetry)

    def idle(self) -> None:
        with self._lane.lock:
            self._recorder.idle()


class SharingTheDevice(BesideOthers):
    """The sink of one of a device's several workers, which may stand in each other's way."""

    def finished(self, result: CheckResult, benchmark: Benchmark | list[Benchmark] | None) -> None:
        """Leave a check that found the device or its memory taken to be run again, alone."""
        if Missing.FREE_MEMORY not in (
            result.missing,
            *(case.missing for case in result.sub_cases),
        ):
            super().finished(result, benchmark)

    def measured(self, telemetry: Telemetry) -> None:
        telemetry.other_processes = None
        super().measured(telemetry)
