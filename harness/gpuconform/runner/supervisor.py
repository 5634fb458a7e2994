"""Seeing a list of checks through on one device, however many workers that takes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gpuconform.errors import GpuconformError, InputError
from gpuconform.report.model import FREE_MEMORY, Benchmark, CheckResult, Telemetry
from gpuconform.runner import job as protocol
from gpuconform.runner.discovery import Found
from gpuconform.runner.environment import child_environment
from gpuconform.runner.job import Event, Job, Planned, SuiteOptions, Target
from gpuconform.runner.journal import Journal
from gpuconform.runner.process import Child, Exited, Stop, TimedOut

_WORKER = "gpuconform.checks.worker"
# A device is given up on after this many in a row.
_MOST_IN_A_ROW = {"start": 2, "hang": 3, "crash": 25, "lost context": 25}


class DeviceDiedError(GpuconformError):
    """The device no longer runs checks."""


class HarnessError(GpuconformError):
    """gpuconform itself failed, which says nothing about the device."""


class Sink(Protocol):
    def started(self, check: Planned) -> None: ...

    def finished(self, result: CheckResult, benchmark: Benchmark | None) -> None: ...

    def measured(self, telemetry: Telemetry) -> None: ...

    def idle(self) -> None: ...


@dataclass(frozen=True)
class Workshop:
    """What every worker of a run has in common."""

    options: SuiteOptions
    timeout: float
    scratch: Path
    stop: Stop

    @property
    def startup_seconds(self) -> float:
        """A short timeout for checks must still leave time to start Python and the driver."""
        return min(max(self.timeout, 45), 120)

    def start(self, job: Job, name: str) -> Child:
        environment = child_environment(job.target, self.scratch / name)
        return Child(_WORKER, job, Event, environment, self.stop)

    def list_checks(self, target: Target, areas: Sequence[str], keyword: str = "") -> list[Planned]:
        """Collect the checks that exist for a backend, which loads no driver."""
        job = Job(mode="list", target=target, options=self.options, areas=[*areas], keyword=keyword)
        with self.start(job, f"list-{target.backend}") as child:
            answer = child.receive(600)
            if isinstance(answer, protocol.Listed):
                return answer.checks
            raise _not_the_device(answer, child)


class Supervisor:
    def __init__(self, device: Found, workshop: Workshop) -> None:
        self._device = device
        self._workshop = workshop
        self._in_a_row: Counter[str] = Counter()

    def run(self, checks: Sequence[Planned], sink: Sink, **job_fields: Any) -> None:
        """Give the sink one result for each check, or raise ``DeviceDiedError``."""
        remaining = {check.id: check for check in checks}
        while remaining:
            job = Job(
                mode="run",
                target=self._device.target,
                options=self._workshop.options,
                areas=list(dict.fromkeys(check.area for check in remaining.values())),
                checks=list(remaining),
                **job_fields,
            )
            with self._workshop.start(job, self._device.info.id) as child:
                answer = child.receive(self._workshop.startup_seconds, idle=sink.idle)
                if isinstance(answer, protocol.Aborted) and answer.blame == "tenant":
                    _skip_for_another_tenant(remaining.values(), answer.message, sink)
                    return
                if self._is_ready(answer, child):
                    self._follow(child, remaining, sink)
            if child.abandoned:
                raise DeviceDiedError(f"worker {child.pid} cannot be killed, and was abandoned")

    def _is_ready(self, answer: object, child: Child) -> bool:
        info = self._device.info
        if answer == protocol.Ready(info.uuid, info.name):
            self._in_a_row["start"] = 0
            return True
        match answer:
            case protocol.Ready(_, name):
                raise DeviceDiedError(f"it vanished, and another device ({name}) took its place")
            case protocol.Aborted("device", message):
                self._count("start", f"it cannot be opened: {message}")
            case Exited() | TimedOut():
                self._count("start", f"a worker that opened it {answer}\n{child.take_stderr()}")
            case _:
                raise _not_the_device(answer, child)
        return False

    def _follow(self, child: Child, remaining: dict[str, Planned], sink: Sink) -> None:
        """Follow a worker until it ends. Between checks, the next one answers for it."""
        while remaining:
            journal = Journal(remaining.pop(next(iter(remaining))))
            sink.started(journal.planned)
            ending = self._await_result(child, journal, sink)
            if not isinstance(ending, protocol.Finished):
                sink.finished(journal.cut_short(ending, child.take_stderr()), None)
                self._lose_worker("hang" if isinstance(ending, TimedOut) else "crash")
                return
            sink.finished(journal.completed(ending.result, child.take_stderr()), ending.benchmark)
            if ending.last:
                self._await_telemetry(child, sink)
                self._lose_worker("lost context")
                return
            if ending.result.outcome != "skip":
                self._in_a_row.clear()
        self._await_telemetry(child, sink)

    def _await_telemetry(self, child: Child, sink: Sink) -> None:
        if isinstance(last := child.receive(self._workshop.startup_seconds), protocol.Measured):
            sink.measured(last.telemetry)

    def _await_result(
        self, child: Child, journal: Journal, sink: Sink
    ) -> protocol.Finished | Exited | TimedOut:
        while True:
            match event := child.receive(self._workshop.timeout, journal.started, sink.idle):
                case protocol.Attempt():
                    journal.record(event)
                case protocol.Failed(result):
                    journal.failure = result
                case protocol.Finished() | Exited() | TimedOut():
                    return event
                case _:
                    raise _not_the_device(event, child)

    def _lose_worker(self, cause: str) -> None:
        self._count(cause, f"{_MOST_IN_A_ROW[cause]} checks in a row ended in a {cause}")

    def _count(self, kind: str, cause_of_death: str) -> None:
        self._in_a_row[kind] += 1
        if self._in_a_row[kind] >= _MOST_IN_A_ROW[kind]:
            raise DeviceDiedError(cause_of_death.strip())


def _skip_for_another_tenant(checks: Iterable[Planned], cause: str, sink: Sink) -> None:
    message = f"another process holds the device or its memory: {cause}"
    for check in checks:
        sink.finished(check.result(outcome="skip", message=message, missing=FREE_MEMORY), None)


def _not_the_device(answer: object, child: Child) -> GpuconformError:
    if not isinstance(answer, protocol.Aborted):
        return HarnessError(f"a worker {answer}\n{child.take_stderr()}".strip())
    kind = InputError if answer.blame == "input" else HarnessError
    return kind(f"{answer.message}\n{child.take_stderr()}".strip())
