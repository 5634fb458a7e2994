"""Keeping one device's report current on disk."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuconform.report import store
from gpuconform.report.model import (
    FAILING,
    QUIRK,
    Benchmark,
    CheckResult,
    DeviceInfo,
    DeviceReport,
    Telemetry,
)
from gpuconform.report.sub_cases import summed_up, view
from gpuconform.runner import machine
from gpuconform.runner.job import Planned
from gpuconform.runner.progress import Progress
from gpuconform.runner.repeats import combined

Excuse = Callable[[CheckResult, DeviceInfo], str | None]
"""Returns the reason of the known issue or waiver that covers a result."""
Quirk = Callable[[str, DeviceInfo], str | None]
"""Returns why a check must not be run on a device."""

_SAVE_EVERY_SECONDS = 0.25


class Recorder:
    """Takes a supervisor's results. One that repeats a check adds to the first, or overturns it."""

    def __init__(
        self,
        report: DeviceReport,
        folder: Path,
        scratch: Path,
        excuse: Excuse,
        progress: Progress,
        quirk: Quirk | None = None,
    ) -> None:
        self.report = report
        self.last_started: str | None = None
        self._folder = folder
        self._scratch = scratch
        self._excuse = excuse
        self._quirk = quirk
        self._progress = progress
        self._places: dict[str, int] = {}
        self._unsaved_since: float | None = None
        self._benchmarking = False

    def result_of(self, check_id: str) -> CheckResult | None:
        return self.report.checks[self._places[check_id]] if check_id in self._places else None

    def without_quirks(self, checks: Sequence[Planned]) -> list[Planned]:
        """Record a skip for each check that must not be run here, and return the others."""
        for check in checks:
            if reason := self._quirk and self._quirk(check.id, self.report.device):
                self._add(check.result(outcome="skip", message=reason, missing=QUIRK))
        return [check for check in checks if check.id not in self._places]

    def started(self, check: Planned) -> None:
        self.last_started = check.id
        self._benchmarking = check.timed
        self._progress.started(self.report.device.id, check.id)

    def finished(self, result: CheckResult, benchmark: Benchmark | None) -> None:
        result = self._with_known_issues(result)
        if result.outcome not in ("pass", "skip"):
            machine.rule_out(result, self.report.device, self._scratch, self._folder)
        earlier = self.result_of(result.id)
        if earlier is None:
            self._add(result)
        else:
            self.report.checks[self._places[result.id]] = combined(earlier, result)
        if benchmark and not (earlier and earlier.outcome in FAILING):
            self._add_samples(benchmark)
        self._unsaved_since = self._unsaved_since or time.monotonic()
        self._progress.finished(self.report.device.id, result)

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
