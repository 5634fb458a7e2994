"""Running a stored failure again, on any driver."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from gpuconform.errors import InputError
from gpuconform.process.child import Stop
from gpuconform.report.model import FAILING, Benchmark, CheckResult, DeviceInfo, Telemetry
from gpuconform.report.selection import BACKENDS, backends_of, matches
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import failing_parts, parts
from gpuconform.runner.discovery.devices import discover
from gpuconform.runner.discovery.prober import Found, Prober
from gpuconform.runner.job import Planned, Repeat, Setting
from gpuconform.runner.locks import Locks
from gpuconform.runner.options import RunOptions
from gpuconform.runner.replay.shorten import shorter_scripts
from gpuconform.runner.replay.trial import Trial, tests_the_fault
from gpuconform.runner.schedule.supervisor import Supervisor, WorkerConfig
from gpuconform.runner.setting import survey
from gpuconform.target import backend_named

_TRIES_OF_A_RACE = 5


@dataclass(frozen=True)
class Failure:
    device: DeviceInfo
    result: CheckResult
    baselines: list[tuple[str, str]]
    sub_case: str | None = None
    """The one sub-case to repeat."""
    run_devices: Sequence[str] = ()
    """The ids of all of its run's, which a command of the whole machine holds."""

    @property
    def is_recordable(self) -> bool:
        return self.device.backend != "host" and not self.result.is_command

    def narrowed(self) -> "Failure":
        """Return the first failing sub-case alone: one that is no known issue, if there is any."""
        failing = failing_parts(self.result) or [self.result]
        first = min(failing, key=lambda part: bool(part.known_issue))
        return replace(self, result=first, sub_case=first.sub_case or None)


def stored_failures(
    run: Run, check_id: str | None, selector: str | None, sub_case: str | None = None
) -> list[Failure]:
    """Return a run's failures, each check once: on the selected device, if it failed there."""
    failures = [
        Failure(report.device, part, report.baselines, sub_case, run.info.expected_devices)
        for report in run.devices
        for result in report.checks
        for part in ([result] if sub_case is None else parts(result))
        if part.outcome not in ("pass", "skip")
        and check_id in (None, part.id)
        and sub_case in (None, part.sub_case)
    ]
    chosen = [f for f in failures if selector and matches(selector, f.device)] or failures
    if not chosen:
        wanted = " in ".join(filter(None, [sub_case, check_id]))
        raise InputError(f"{run.folder} holds no failure{f' of {wanted}' if wanted else ''}")
    return list({failure.result.id: failure for failure in reversed(chosen)}.values())[::-1]


class Replayer:
    def __init__(
        self, options: RunOptions, stop: Stop, good: Mapping[str, str] | None = None
    ) -> None:
        """``good`` are the variables that select a driver without the faults."""
        self._good = good or {}
        self.objections: list[str] = []
        self.is_disruptive = options.disruptive
        self.custom = options.custom
        self._options = options
        self._stop = stop
        self._found: dict[str, list[Found]] = {}

    def _devices(self, backends: Sequence[str] = BACKENDS) -> list[Found]:
        """Each driver takes seconds to load, so a backend is asked only once it is needed."""
        for backend in (each for each in backends if each not in self._found):
            self._found[backend] = discover([backend], Prober(stop=self._stop)).devices
        return [found for backend in backends for found in self._found[backend]]

    def device_for(self, failure: Failure, selector: str | None) -> Found:
        """Return the device that failed, or else the first selected one, or of its backend."""
        wish = selector if selector and selector != failure.device.id else failure.device.backend
        if fitting := [f for f in self._devices(backends_of(wish)) if matches(wish, f.info)]:
            return max(fitting, key=lambda found: found.info.id == failure.device.id)
        present = ", ".join(found.info.id for found in self._devices())
        raise InputError(f"no device matches {selector or failure.device.id}; there are: {present}")

    def same_driver(self, stored: DeviceInfo) -> Found | None:
        """Return that device, or on another machine one of its model, with the same driver."""
        alike = (
            found
            for found in self._devices([stored.backend])
            if (found.info.model, found.info.driver_version)
            == (stored.model, stored.driver_version)
        )
        return max(alike, key=lambda found: found.info.id == stored.id, default=None)

    def trial(self, device: Found) -> Trial:
        return Trial(device, self._stop, self._good, self.objections)

    def replay(self, failure: Failure, device: Found, script: Path | None = None) -> CheckResult:
        """Run the check on its stored input. A ``script`` is kept only if it shows the fault."""
        is_kept = False
        try:
            result = self._replay(failure, device, script)
            if script and script.exists() and result.outcome in FAILING:
                seen = msgspec.structs.replace(result, recurrence=failure.result.recurrence)
                with Locks(self._stop, print).for_checks(device.info):
                    is_kept = _settle(script, seen, self.trial(device))
            return result
        finally:
            if script and not is_kept:
                script.unlink(missing_ok=True)

    def _replay(self, failure: Failure, device: Found, script: Path | None) -> CheckResult:
        stored, sink = failure.result, _OneResult()
        # Each sub-case of a property has its own example, and the run's seed gives them all again.
        has_one_input = stored.counterexample is not None and len(stored.sub_cases) < 2
        replays = {stored.id: stored.counterexample or {}} if has_one_input else {}
        device.target.baselines = failure.baselines
        if self._options.disruptive:
            device.require_sole_client()
        with (
            tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch,
            Locks(self._stop, print).for_checks(device.info),
        ):
            around = self._setting(failure, device) if self._options.custom else None
            options = msgspec.structs.replace(self._options, areas=[stored.area])
            config = WorkerConfig(options, Path(scratch), self._stop, setting=around)
            repeat = Repeat(
                inputs=replays,
                sub_cases={stored.id: [case.name for case in stored.sub_cases]},
                only_sub_case=failure.sub_case,
                script=str(script.resolve()) if script else None,
            )
            Supervisor(device, config).run([_planned(stored, device, config)], sink, repeat)
        return sink.result

    def _setting(self, failure: Failure, device: Found) -> Setting:
        ids = () if device.info.backend == "host" else failure.run_devices
        others = [
            found for found in self._devices() if found is not device and found.info.id in ids
        ]
        return survey([(f.target, f.info) for f in (device, *others)])


def _settle(script: Path, result: CheckResult, trial: Trial) -> bool:
    """Leave the shortest form of the script that shows the fault, and tell whether any does."""
    whole = script.read_text(encoding="utf-8")
    if not tests_the_fault(whole, result):
        return False
    if not backend_named(trial.device.info.backend).runs_scripts:
        return True
    is_steady = result.recurrence != "intermittent"
    for text in [*shorter_scripts(whole), *[whole] * (1 if is_steady else _TRIES_OF_A_RACE)]:
        script.write_text(text, encoding="utf-8")
        if trial.tells_apart(script.resolve(), result.ending):
            return True
    return False


def _planned(stored: CheckResult, device: Found, config: WorkerConfig) -> Planned:
    """Only a listing tells a user's checks from ours, so one is made where there may be any."""
    listed = config.list_checks(device.target) if config.options.custom else []
    ours = Planned(stored.id, stored.area, stored.clause, stored.revision, primary=False)
    return next((check for check in listed if check.id == stored.id), ours)


class _OneResult:
    result: CheckResult

    def finished(self, result: CheckResult, benchmark: Benchmark | list[Benchmark] | None) -> None:
        self.result = result

    def started(self, check: Planned) -> None: ...

    def measured(self, telemetry: Telemetry) -> None: ...

    def idle(self) -> None: ...
