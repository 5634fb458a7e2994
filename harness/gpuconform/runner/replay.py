"""Running a stored failure again, on any driver."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpuconform.errors import InputError
from gpuconform.report.model import Benchmark, CheckResult, DeviceInfo, Telemetry
from gpuconform.report.selection import matches
from gpuconform.report.store import Run
from gpuconform.runner.discovery import Found, Prober, discover
from gpuconform.runner.job import Planned
from gpuconform.runner.locks import Locks
from gpuconform.runner.process import Stop
from gpuconform.runner.request import Request
from gpuconform.runner.supervisor import Supervisor, Workshop


@dataclass(frozen=True)
class Failure:
    device: DeviceInfo
    result: CheckResult
    baselines: list[tuple[str, str]]


def stored_failures(run: Run, check_id: str | None, selector: str | None) -> list[Failure]:
    """Return a run's failures, each check once: on the selected device, if it failed there."""
    failures = [
        Failure(report.device, result, report.baselines)
        for report in run.devices
        for result in report.checks
        if result.outcome not in ("pass", "skip") and check_id in (None, result.id)
    ]
    chosen = [f for f in failures if selector and matches(selector, f.device)] or failures
    if not chosen:
        raise InputError(f"{run.folder} holds no failure{f' of {check_id}' if check_id else ''}")
    return list({failure.result.id: failure for failure in reversed(chosen)}.values())[::-1]


class Replayer:
    def __init__(self, request: Request, stop: Stop) -> None:
        self._request = request
        self._stop = stop
        self._devices = discover(prober=Prober(count_clients=request.disruptive, stop=stop)).devices

    def device_for(self, failure: Failure, selector: str | None) -> Found:
        """Return the device that failed, or else the first selected one, or of its backend."""
        wish = failure.device.backend if selector in (None, failure.device.id) else selector
        if fitting := [found for found in self._devices if wish and matches(wish, found.info)]:
            return max(fitting, key=lambda found: found.info.id == failure.device.id)
        present = ", ".join(found.info.id for found in self._devices)
        raise InputError(f"no device matches {selector or failure.device.id}; there are: {present}")

    def replay(self, failure: Failure, device: Found, script: Path | None = None) -> CheckResult:
        """Run the check on its stored input, and write its driver calls to ``script``."""
        stored, sink = failure.result, _OneResult()
        check = Planned(stored.id, stored.area, stored.clause, stored.revision, primary=False)
        replays = {} if stored.counterexample is None else {stored.id: stored.counterexample}
        device.target.baselines = failure.baselines
        if self._request.disruptive:
            device.require_sole_client()
        with (
            tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch,
            Locks(self._stop, print).for_checks(device.info),
        ):
            options, seconds = self._request.suite_options(), self._request.seconds_per_check
            supervisor = Supervisor(device, Workshop(options, seconds, Path(scratch), self._stop))
            supervisor.run([check], sink, replays=replays, script=script and str(script.resolve()))
        return sink.result


class _OneResult:
    result: CheckResult

    def finished(self, result: CheckResult, benchmark: Benchmark | None) -> None:
        self.result = result

    def started(self, check: Planned) -> None: ...

    def measured(self, telemetry: Telemetry) -> None: ...

    def idle(self) -> None: ...
