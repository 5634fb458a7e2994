"""One device's share of a run, and the results of workers that do not have it to themselves."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gpuconform.report.model import Benchmark, CheckResult, DeviceInfo, Missing, Telemetry
from gpuconform.runner.job import Planned
from gpuconform.runner.schedule.recorder import Recorder
from gpuconform.runner.schedule.supervisor import DeviceDiedError, Supervisor


@dataclass
class Lane:
    """One device's share of a run."""

    checks: list[Planned]
    rounds: int
    supervisor: Supervisor
    recorder: Recorder
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held by whichever of the device's threads uses the recorder."""

    @property
    def device(self) -> DeviceInfo:
        return self.recorder.report.device

    @property
    def device_id(self) -> str:
        return self.device.id

    def in_areas(self, areas: Iterable[str]) -> list[Planned]:
        """Return the checks of these areas that may run beside other devices' work."""
        return [c for c in self.checks if c.area in areas and not (c.alone or c.timed)]

    def where(self, test: Callable[[CheckResult], bool]) -> list[Planned]:
        """Return the checks whose result so far passes a test."""
        results = ((check, self.recorder.result_of(check.id)) for check in self.checks)
        return [check for check, result in results if result and test(result)]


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
