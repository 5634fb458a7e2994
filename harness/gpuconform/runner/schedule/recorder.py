"""Keeping one device's report current on disk."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from gpuconform.report import store
from gpuconform.report.model import (
    FAILING,
    Benchmark,
    CheckResult,
    DeviceInfo,
    DeviceReport,
    Missing,
    SubCase,
    Telemetry,
)
from gpuconform.report.results import JSON, disagreement, without_secrets
from gpuconform.report.sub_cases import summed_up, view
from gpuconform.runner import machine
from gpuconform.runner.job import Planned
from gpuconform.runner.schedule.repeats import combined, was_killed


class Progress(Protocol):
    def planned(self, device_id: str, work: float) -> None:
        """Called once, with all of the device's work, in about the seconds of a CPU."""

    def advanced(self, device_id: str, work: float) -> None: ...

    def started(self, device_id: str, check_id: str) -> None: ...

    def finished(self, device_id: str, result: CheckResult) -> None: ...

    def say(self, message: str) -> None: ...


Excuse = Callable[[CheckResult, DeviceInfo], str | None]
"""Returns the reason of the known issue or waiver that covers a result."""
Quirk = Callable[[str, DeviceInfo], str | None]
"""Returns why a check must not be run on a device."""

_SAVE_EVERY_SECONDS = 0.25
_LEAST_PROCESSES = 3
_SECONDS_FOR_REPEATS = 180
"""Once a user's workload has taken this long in all, it gets only the least processes."""


class Recorder:
    """Takes a supervisor's results. One that repeats a check adds to the first, or overturns it."""

    def __init__(
        self,
        report: DeviceReport,
        folder: Path,
        scratch: Path,
        excuse: Excuse,
        quirk: Quirk,
        progress: Progress,
        alarm: Callable[[str, CheckResult], None] = lambda *_: None,
    ) -> None:
        self.report = report
        self.last_started: str | None = None
        self.last_started_at = 0.0
        self.failures_at: list[tuple[float, str]] = []
        self._folder = folder
        self._scratch = scratch
        self._excuse = excuse
        self._quirk = quirk
        self._progress = progress
        self._alarm = alarm
        self._work: dict[str, float] = {}
        self._places: dict[str, int] = {}
        self._unsaved_since: float | None = None
        self._benchmarking = False
        self._durations: dict[str, list[float]] = defaultdict(list)

    def result_of(self, check_id: str) -> CheckResult | None:
        return self.report.checks[self._places[check_id]] if check_id in self._places else None

    def without_quirks(self, checks: Sequence[Planned]) -> list[Planned]:
        """Record a skip for each check that must not be run here, and return the others."""
        for check in checks:
            if reason := self._quirk(check.id, self.report.device):
                self._add(check.result(outcome="skip", message=reason, missing=Missing.QUIRK))
        return [check for check in checks if check.id not in self._places]

    def expect(self, work: dict[str, float], besides: float) -> None:
        """Announce the work that each check's first result completes, and any other."""
        self._work = work
        self._progress.planned(self.report.device.id, sum(work.values()) + besides)

    def processes_of(self, check: Planned) -> int:
        return len(self._durations[check.id])

    def due(self, checks: Sequence[Planned], allowance: int = 1) -> list[Planned]:
        """Return the primary benchmarks that have passed so far, and may have another process."""
        results = ((check, self.result_of(check.id)) for check in checks if check.primary)
        passing = (check for check, result in results if result and result.outcome == "pass")
        return [check for check in passing if self._has_room(check, allowance)]

    def due_again(self, checks: Sequence[Planned], benchmark_ids: Collection[str]) -> list[Planned]:
        """Return the checks behind these doubtful benchmarks, which may take twice as long."""
        ids = {known.check_id for known in self.report.benchmarks if known.id in benchmark_ids}
        return self.due([check for check in checks if check.id in ids], allowance=2)

    def started(self, check: Planned) -> None:
        self.last_started, self.last_started_at = check.id, time.monotonic()
        self._benchmarking = check.timed
        self._progress.started(self.report.device.id, check.id)

    def finished(self, result: CheckResult, benchmark: Benchmark | list[Benchmark] | None) -> None:
        self._durations[result.id].append(result.seconds)
        if result.outcome in FAILING:
            self.failures_at.append((time.monotonic(), result.id))
        earlier = self.result_of(result.id)
        if earlier and earlier.outcome == result.outcome == "pass":
            unsteady = list(self._unsteady(earlier, result))
            result = summed_up(result, unsteady, []) if unsteady else result
        result = without_secrets(self._with_known_issues(result))
        if result.outcome not in ("pass", "skip"):
            machine.rule_out(result, self.report.device, self._scratch, self._folder)
        if earlier is None:
            self._add(result)
        else:
            self.report.checks[self._places[result.id]] = combined(earlier, result)
        if benchmark and not (earlier and earlier.outcome in FAILING):
            for each in benchmark if isinstance(benchmark, list) else [benchmark]:
                self._add_samples(each)
        self._unsaved_since = self._unsaved_since or time.monotonic()
        self._progress.advanced(self.report.device.id, self._work.pop(result.id, 0))
        self._progress.finished(self.report.device.id, result)
        if not was_killed(result):
            self._alarm(self.report.device.id, result)

    def measured(self, telemetry: Telemetry) -> None:
        self.report.telemetry.append(telemetry)

    def idle(self) -> None:
        """Save what has waited long enough, unless that would disturb a measurement."""
        waited = time.monotonic() - (self._unsaved_since or float("inf"))
        if waited > (5 if self._benchmarking else _SAVE_EVERY_SECONDS):
            self.save()

    def save(self) -> None:
        self._unsaved_since = None
        store.save_device(self._folder, self.report)

    def _has_room(self, check: Planned, allowance: int) -> bool:
        durations = self._durations[check.id]
        if check.repeats:
            return len(durations) < check.repeats
        if check.shipped and not check.command:
            return True
        is_short = sum(durations) < allowance * _SECONDS_FOR_REPEATS
        return is_short or len(durations) < allowance * _LEAST_PROCESSES

    def _unsteady(self, first: CheckResult, again: CheckResult) -> Iterator[SubCase]:
        """Only the first process's results are kept, so those of the others must agree."""
        for key, output in again.outputs.items():
            digests = [result.artifacts.get(key, "") for result in (first, again)]
            if output.dtype == JSON and all(digests) and digests[0] != digests[1]:
                old, new = (json.loads(store.load_artifact(self._folder, d)) for d in digests)
                if found := disagreement(old, new, output.rtol, output.atol):
                    name = f"{output.sub_case.rpartition(',')[0]}, between repeats"
                    message = f"{name}: {found[0]}"
                    yield SubCase(name=name, outcome="fail", message=message, signature=found[1])

    def _add(self, result: CheckResult) -> None:
        self._places[result.id] = len(self.report.checks)
        self.report.checks.append(result)

    def _add_samples(self, benchmark: Benchmark) -> None:
        for known in self.report.benchmarks:
            if known.id == benchmark.id:
                if known.clock == benchmark.clock:
                    known.samples += benchmark.samples
                    known.controls += benchmark.controls
                return
        self.report.benchmarks.append(benchmark)

    def _with_known_issues(self, result: CheckResult) -> CheckResult:
        if not result.sub_cases:
            result.known_issue = self._excuse(result, self.report.device)
            return result
        for case in result.sub_cases:
            case.known_issue = self._excuse(view(result, case), self.report.device)
        return summed_up(result, result.sub_cases, result.passed_sub_cases)
