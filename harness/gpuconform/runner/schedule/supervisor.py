"""Seeing a list of checks through on one device, however many workers that takes."""

import os
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gpuconform.errors import GpuconformError, InputError
from gpuconform.process.child import Child, Exited, Stop, TimedOut
from gpuconform.process.forks import ForkServers
from gpuconform.process.memo import MEMO_VARIABLE
from gpuconform.process.serving import Aborted
from gpuconform.report.model import Benchmark, CheckResult, Missing, Telemetry
from gpuconform.report.results import WHOLE_SUITE
from gpuconform.runner import job as protocol
from gpuconform.runner import visibility
from gpuconform.runner.discovery.prober import Found
from gpuconform.runner.environment import child_environment
from gpuconform.runner.job import FIRST_TIME, Event, Job, Planned, Repeat, Setting, Target
from gpuconform.runner.options import RunOptions
from gpuconform.runner.schedule.concurrency import area_of
from gpuconform.runner.schedule.journal import Journal
from gpuconform.runner.schedule.sharing import Relay

WORKER = "gpuconform.checks.worker"
_STICKY = "sticky error"
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
"""Its others would spin on every core, after an import and after each oracle, into a timing."""
_CONTEXT_SECONDS = 5
"""A GPU's driver creates contexts one after another, each in up to a second."""
# A device is given up on after this many checks in a row, and a check after as many sub-cases.
_MOST_IN_A_ROW = {"start": 2, "hang": 3, "crash": 25, _STICKY: 25}


class DeviceDiedError(GpuconformError):
    """The device no longer runs checks."""


class NotOpenedError(DeviceDiedError):
    """No worker could open the device."""


class HarnessError(GpuconformError):
    """gpuconform itself failed, which says nothing about the device."""


class Sink(Protocol):
    def started(self, check: Planned) -> None: ...

    def finished(
        self, result: CheckResult, benchmark: Benchmark | list[Benchmark] | None
    ) -> None: ...

    def measured(self, telemetry: Telemetry) -> None: ...

    def idle(self) -> None: ...


class Turn(NamedTuple):
    """The last checks of a list, which need the machine to themselves."""

    checks: Sequence[Planned]
    wait: Callable[[], None]
    sink: Sink
    """Takes their results."""


@dataclass(frozen=True)
class WorkerConfig:
    """What every worker of a run has in common."""

    options: RunOptions
    scratch: Path
    stop: Stop
    forks: ForkServers | None = None
    """Without them, each worker is a new interpreter."""
    budget: int = 1
    environ: Mapping[str, str] = field(default_factory=os.environ.copy)
    setting: Setting | None = None

    @property
    def startup_seconds(self) -> float:
        """A short timeout for checks must still leave time to start Python and the driver."""
        return min(max(self.options.seconds_per_check, 45), 120)

    def warm_up(self) -> None:
        """Let the fork server do its imports before the first worker is wanted."""
        if self.forks:
            own = child_environment(Target(backend="host"), self.scratch / "forks", self.environ)
            self.forks.server_for(own | _ONE_BLAS_THREAD)

    def start(self, job: Job, name: str) -> Child:
        environment = child_environment(job.target, self.scratch / name, self.environ)
        if job.shipped:
            (memo := self.scratch / "memo").mkdir(exist_ok=True)
            environment[MEMO_VARIABLE] = str(memo)
        if not job.runs_users_code:
            environment |= _ONE_BLAS_THREAD
        return Child(WORKER, job, Event, environment, self.stop, self.forks, job.target.numa_node)

    def list_checks(self, target: Target) -> list[Planned]:
        """Collect the checks that exist for a backend, which loads no driver."""
        target, areas = replace(target, setting=self.setting), self.options.selected_areas
        job = Job(mode="list", target=target, options=self.options, areas=areas)
        checks = self._list(job)
        if self.options.pytest_paths:
            checks += self._list(replace(job, shipped=False))
        for name, count in Counter(check.id for check in checks).items():
            if count > 1:
                raise InputError(f"two checks are called {name}: rename one of them")
        return checks

    def _list(self, job: Job) -> list[Planned]:
        with self.start(job, f"list-{job.target.backend}") as child:
            answer = child.receive(600)
            if isinstance(answer, protocol.Listed):
                return answer.checks
            if isinstance(answer, Exited | TimedOut) and not job.shipped:
                # A user's imports may load the driver. Running this check shows what happens.
                whole = Planned(WHOLE_SUITE, "custom", "", 1, primary=False, shipped=False)
                return [whole] if job.target.runs_plain_tests else []
            raise _not_the_device(answer, child)


class Supervisor:
    def __init__(self, device: Found, config: WorkerConfig) -> None:
        self._device = device
        self._config = config
        self._in_a_row: Counter[str] = Counter()
        self._folder = device.info.id
        self._has_failed = False
        """Whether a check has, in the latest worker."""
        # No more of our processes than the budget can be ahead in the queue for a context.
        self._queue_seconds = _CONTEXT_SECONDS * (config.budget - 1) * (device.info.kind != "cpu")

    def beside(self, cache: str | None) -> "Supervisor":
        """Return a supervisor for another thread, whose workers use this compile cache, or ours."""
        other = Supervisor(self._device, self._config)
        other._folder = "+".join(filter(None, [self._folder, cache]))
        return other

    def run(
        self,
        checks: Sequence[Planned],
        sink: Sink,
        repeat: Repeat = FIRST_TIME,
        helpers: int = 1,
        turn: Turn | None = None,
        relay: Relay | None = None,
    ) -> None:
        """Give the sink one result for each check, or raise ``DeviceDiedError``."""
        target = replace(self._device.target, info=self._device.info, helpers=helpers)
        target.queue_seconds, target.setting = self._queue_seconds, self._config.setting
        for (shipped, alone, _), batch in groupby(
            checks, lambda c: (c.shipped, c.alone, c.command)
        ):
            remaining = deque(Journal(c, repeat.skipped.get(c.id)) for c in batch)
            while remaining:
                later = (j.planned.id for j in remaining if turn and j.planned in turn.checks)
                job = Job(
                    mode="run",
                    target=target if alone else visibility.narrowed(target),
                    options=self._config.options,
                    areas=list(dict.fromkeys(each.planned.area for each in remaining)),
                    checks=[each.planned.id for each in remaining],
                    listed=[each.planned for each in remaining if each.planned.file],
                    shipped=shipped,
                    timed=any(each.planned.timed for each in remaining),
                    repeat=replace(repeat, skipped={j.planned.id: j.skipped for j in remaining}),
                    waits_before=next(later, None),
                    has_sequel=relay is not None,
                )
                with nullcontext(relay) if relay else Relay() as holder:
                    self._employ_worker(job, remaining, sink, turn, holder)

    def _employ_worker(
        self, job: Job, remaining: deque[Journal], sink: Sink, turn: Turn | None, relay: Relay
    ) -> None:
        child = relay.worker_for(job, partial(self._config.start, job, self._folder))
        answer = child.receive(self._config.startup_seconds + self._queue_seconds, idle=sink.idle)
        is_fit = self._has_failed = False
        if isinstance(answer, Aborted) and answer.blame == "tenant":
            _skip_as_busy(remaining, answer.message, sink)
        else:
            is_fit = self._is_ready(answer, child)
        while remaining and is_fit:
            if turn and (first := remaining[0].planned.id) == job.waits_before:
                if first != job.checks[0]:
                    self._await_telemetry(child, sink)
                turn.wait()
                sink = turn.sink
                child.send(True)
            is_fit = self._follow(child, remaining, sink)
        # What a failed check left behind must not fall on the next device.
        if is_fit and job.has_sequel and not self._has_failed:
            relay.keep(job, child, self._device.info.id)
            return
        relay.close()
        if child.abandoned:
            raise cannot_be_killed(child)

    def _is_ready(self, answer: object, child: Child) -> bool:
        info = self._device.info
        if answer == protocol.Ready(info.uuid, info.name):
            self._in_a_row["start"] = 0
            return True
        match answer:
            case protocol.Ready(_, name):
                raise DeviceDiedError(f"it vanished, and another device ({name}) took its place")
            case Aborted("device", message):
                self._count("start", f"it cannot be opened: {message}")
            case Exited() | TimedOut():
                self._count("start", f"a worker that opened it {answer}\n{child.take_stderr()}")
            case _:
                raise _not_the_device(answer, child)
        return False

    def _follow(self, child: Child, remaining: deque[Journal], sink: Sink) -> bool:
        """Follow the next check, and tell whether its worker is fit for another.

        A crash between checks is attributed to the next check.
        """
        journal = remaining[0]
        journal.begin()
        sink.started(journal.planned)
        ending = self._await_result(child, journal, sink)
        if isinstance(ending, protocol.Finished):
            result = journal.completed(ending.result, child.take_stderr())
            self._has_failed |= result.outcome not in ("pass", "skip")
            sink.finished(result, ending.benchmark if result.outcome == "pass" else None)
            remaining.popleft()
            if ending.last or not remaining:
                self._await_telemetry(child, sink)
            if ending.last or (journal.losses and not journal.passed):
                self._lose_worker(next(iter(journal.losses), _STICKY))
            elif result.outcome != "skip":
                self._in_a_row.clear()
            return not ending.last
        cause = {TimedOut: "hang", Exited: "crash"}.get(type(ending), _STICKY)
        if isinstance(ending, Exited | TimedOut) and journal.sub_case is None:
            result = journal.cut_short(ending, child.take_stderr())
        else:
            if isinstance(ending, Exited | TimedOut):
                journal.lose_sub_case(ending, child.take_stderr())
            journal.losses[cause] += 1
            if journal.losses[cause] < _MOST_IN_A_ROW[cause]:
                return False
            result = journal.given_up(f"{_in_a_row(cause, 'sub-cases')}, so no more were run")
        sink.finished(result, None)
        remaining.popleft()
        self._lose_worker(cause)
        return False

    def _await_telemetry(self, child: Child, sink: Sink) -> None:
        if isinstance(last := child.receive(self._config.startup_seconds), protocol.Measured):
            sink.measured(last.telemetry)

    def _await_result(
        self, child: Child, journal: Journal, sink: Sink
    ) -> protocol.Finished | protocol.Left | Exited | TimedOut:
        """Return what ends the check, or its worker."""
        seconds = journal.planned.timeout or self._config.options.seconds_per_check
        seconds += self._queue_seconds * area_of(journal.planned).helpers
        while True:
            match event := child.receive(seconds, journal.watched_since, sink.idle):
                case protocol.Attempt():
                    journal.record(event)
                case protocol.Failed(result):
                    journal.failure = result
                case protocol.Entered(name):
                    journal.enter(name)
                case protocol.Left(failure, last):
                    journal.leave(failure)
                    if last:
                        return event
                    journal.losses.clear()
                case protocol.Finished() | Exited() | TimedOut():
                    return event
                case _:
                    raise _not_the_device(event, child)

    def _lose_worker(self, cause: str) -> None:
        self._count(cause, _in_a_row(cause, "checks"))

    def _count(self, kind: str, cause_of_death: str) -> None:
        self._in_a_row[kind] += 1
        if self._in_a_row[kind] >= _MOST_IN_A_ROW[kind]:
            error = NotOpenedError if kind == "start" else DeviceDiedError
            self._in_a_row.clear()
            raise error(cause_of_death.strip())


def cannot_be_killed(child: Child) -> DeviceDiedError:
    return DeviceDiedError(f"worker {child.pid} cannot be killed, and was abandoned")


def _in_a_row(cause: str, what: str) -> str:
    return f"{_MOST_IN_A_ROW[cause]} {what} in a row ended in a {cause}"


def _skip_as_busy(remaining: deque[Journal], cause: str, sink: Sink) -> None:
    message = f"another process holds the device or its memory: {cause}"
    while remaining:
        journal = remaining.popleft()
        skipped = journal.planned.result(
            outcome="skip", message=message, missing=Missing.FREE_MEMORY
        )
        sink.finished(journal.completed(skipped, ""), None)


def _not_the_device(answer: object, child: Child) -> GpuconformError:
    if not isinstance(answer, Aborted):
        return HarnessError(f"a worker {answer}\n{child.take_stderr()}".strip())
    kind = InputError if answer.blame == "input" else HarnessError
    return kind(f"{answer.message}\n{child.take_stderr()}".strip())
