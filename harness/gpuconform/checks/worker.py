"""A worker process: runs one job under pytest, and tells the runner of each step."""

import gc
import os
import sys
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import chdir, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pytest
from msgspec.structs import replace

from gpuconform.areas import SUITE_ROOT
from gpuconform.backends import (
    DriverError,
    DriverUnavailableError,
    KernelDevice,
)
from gpuconform.checks import catalog, context, evidence, plugin
from gpuconform.checks.export import exporting
from gpuconform.checks.outcomes import classify, error_of
from gpuconform.checks.own_suite import OwnSuite
from gpuconform.checks.sub_cases import Ledger
from gpuconform.checks.telemetry import watching
from gpuconform.errors import InputError
from gpuconform.masking import masked, remember
from gpuconform.process.serving import Aborted, next_request, serve
from gpuconform.report.folders import without_cycle_collection
from gpuconform.report.model import CheckResult, Signature
from gpuconform.report.results import PYTEST_NODE, WHOLE_SUITE, without_secrets
from gpuconform.report.sub_cases import as_sub_case
from gpuconform.runner import job as protocol
from gpuconform.runner import setting
from gpuconform.runner.job import Event, Job, Planned

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""On the host, where Numba makes millions as it compiles, and no cycle holds a device's memory."""


@dataclass
class _Running:
    planned: Planned
    started: float = field(default_factory=time.perf_counter)
    arguments: dict[str, Any] | None = None
    error: BaseException | None = None
    failed: bool = False
    counterexample: dict[str, Any] | None = None
    first_signature: Signature | None = None


class Worker:
    """The pytest plugin that carries out a job."""

    __name__ = plugin.WORKER_PLUGIN
    _running: _Running

    def __init__(
        self, job: Job, send: Callable[[Event], None], own: OwnSuite | None = None
    ) -> None:
        self._own = own
        self._is_open = False
        self._job = job
        self._send = send

    def open_early(self) -> bool:
        """Be ready before the user's files are imported, so that a crash there is the check's."""
        self._is_open = self._open_device()
        return self._is_open

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.extra_info[plugin.WORKER_PLUGIN] = self._job.mode

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.LISTENER] = self
        config.stash[plugin.WAS_LISTED] = bool(self._job.listed)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """Collecting our checks makes many objects, and next to no garbage."""
        with without_cycle_collection() if self._job.shipped else nullcontext():
            return (yield)

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo and self._job.shipped:
            error = call.excinfo.value
            cause = error.__cause__ or error
            message = f"cannot collect {node.path}: {type(cause).__name__}: {cause}"
            blame: Literal["input", "harness"]
            blame = "input" if isinstance(cause, InputError) else "harness"
            self._send(Aborted(blame, message))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        return self._own.accounted_for(collector, report) if self._own else report

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._send(Aborted("harness", "".join(traceback.format_exception(excinfo.value))))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = [i for i in session.items if i.stash[catalog.PLANNED].shipped == self._job.shipped]
        planned = [item.stash[catalog.PLANNED] for item in items]
        is_command = any(check.command and check.id in self._job.checks for check in planned)
        if self._own and self._own.refusals:
            self._send(Aborted("input", masked(self._own.refusals[0])))
        elif self._job.mode == "list":
            self._send(protocol.Listed(planned))
        elif self._is_open or (self._stand_aside() if is_command else self._open_device()):
            by_id = {p.id: item for p, item in zip(planned, items, strict=True)}
            self._run_all(by_id)
            while self._job.has_sequel and self._take_sequel():
                self._run_all(by_id)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Keep the first failure, or else the first skip, as other plugins have judged them."""
        if self._own:  # Our own checks set no secret.
            remember()
        report, running = (yield), self._running
        if not report.passed and (running.error is None or (report.failed and not running.failed)):
            running.error, running.failed = error_of(report, call), report.failed
        return report

    def attempting(self, arguments: dict[str, Any], extends: bool) -> None:
        self._running.arguments = arguments
        self._send(protocol.Attempt(arguments, extends))

    def failed(self, error: BaseException) -> None:
        running = self._running
        running.counterexample = running.arguments
        # How far shrinking gets depends on the clock; the first failure does not.
        running.first_signature = running.first_signature or self._classify(error)["signature"]
        self._send(protocol.Failed(self._result(error)))

    def entering(self, name: str) -> None:
        self._send(protocol.Entered(name))

    def left(self, name: str, error: BaseException | None) -> None:
        if error is None:
            self._send(protocol.Left())
            return
        result = self._running.planned.result(**self._classify(error))
        result.counterexample = self._running.arguments
        result = without_secrets(result)
        print(result.stderr, file=sys.stderr, flush=True)
        last = _is_context_lost(error)
        self._send(protocol.Left(as_sub_case(result, name), last))
        if last:
            os._exit(0)

    def _take_sequel(self) -> bool:
        self._job = next_request(Job)
        context.configure(self._job.options, self._job.target)
        return self._open_device()

    def _stand_aside(self) -> bool:
        """Leave the device to the commands: our context would take memory, or shut them out."""
        options, target = self._job.options, self._job.target
        info = target.info
        assert info
        context.configure(options, replace(target, backend="host", index=0))
        self._send(protocol.Ready(info.uuid, info.name))
        return True

    def _open_device(self) -> bool:
        try:
            with chdir(os.environ["TMPDIR"]):  # Some drivers open trace files here.
                device = context.current_device()
                if isinstance(device, KernelDevice):
                    device.upload(np.zeros(16, np.uint8)).read()
                elif self._job.shipped:
                    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        except (DriverError, DriverUnavailableError) as error:
            is_taken = isinstance(error, DriverError) and error.device_busy
            self._send(Aborted("tenant" if is_taken else "device", str(error)))
            return False
        self._send(protocol.Ready(device.identity.uuid, device.identity.name))
        return True

    def _run_all(self, by_id: dict[str, pytest.Item]) -> None:
        unknown = [name for name in self._job.checks if name not in by_id]
        if self._own:
            by_id = by_id | {name: self._own.absent(name) for name in unknown}
        elif unknown:
            hint = "if its run had --custom or --disruptive, give that again"
            self._send(Aborted("input", f"this device has no check {unknown[0]}: {hint}"))
            return
        for check in self._job.listed:
            by_id[check.id].stash[catalog.PLANNED] = check
        names, waits_before = self._job.checks, self._job.waits_before
        pause = names.index(waits_before) if waits_before else len(names)
        items = [by_id[name] for name in names]
        steps = list(zip(items, [*items[1:], None], strict=True))
        if self._run_watched(steps[:pause]) and waits_before and next_request(bool):
            self._run_watched(steps[pause:])

    def _run_watched(self, steps: list[tuple[pytest.Item, pytest.Item | None]]) -> bool:
        if not steps:
            return True
        with watching(self._job, lambda telemetry: self._send(protocol.Measured(telemetry))):
            return all(self._run(item, following) for item, following in steps)

    def _run(self, item: pytest.Item, following: pytest.Item | None) -> bool:
        """Run one check, and tell whether the device's context survived it."""
        running = self._running = _Running(item.stash[catalog.PLANNED])
        evidence.begin(running.planned.id)
        name, repeat = running.planned.id, self._job.repeat
        if name in repeat.inputs:
            item.stash[plugin.REPLAY] = repeat.inputs[name]
        item.stash[catalog.LEDGER] = Ledger(
            self, repeat.skipped.get(name, {}), repeat.only_sub_case, repeat.sub_cases.get(name, [])
        )
        with exporting(repeat.script, running.planned, lambda: running.error):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        last = running.error is not None and _is_context_lost(running.error)
        gathered = evidence.current()
        if self._own:
            for name, value in [(PYTEST_NODE, self._own.place_of(item)), *item.user_properties]:
                evidence.note_anything(name, value)
        benchmark = gathered.metrics or gathered.benchmark if running.error is None else None
        self._send(protocol.Finished(self._result(running.error), benchmark, last))
        return not last

    def _result(self, error: BaseException | None) -> CheckResult:
        running, gathered = self._running, evidence.current()
        result = running.planned.result(
            seconds=round(time.perf_counter() - running.started, 3),
            observations=gathered.observations,
            error_shares=gathered.error_shares,
            fingerprints=gathered.fingerprints,
            artifacts=gathered.artifacts,
            details=gathered.details,
            outputs=gathered.outputs,
            inputs=gathered.inputs,
            **self._classify(error),
        )
        if result.outcome not in ("pass", "skip"):
            result.counterexample = running.counterexample or running.arguments
            result.signature = running.first_signature or result.signature
        return without_secrets(result)

    def _classify(self, error: BaseException | None) -> dict[str, Any]:
        return classify(error, self._job.shipped)


def _is_context_lost(error: BaseException) -> bool:
    """Drain the work that a failed check left behind, and see whether the device still answers."""
    if isinstance(error, DriverError) and error.sticky:
        return True
    try:
        context.wait_for_device()
    except DriverError:
        return True
    return False


def _shipped_arguments(job: Job) -> list[str]:
    return [
        "-ppytest_benchmark.plugin",
        "-pno:junitxml",
        "-pno:cacheprovider",
        f"--config-file={SUITE_ROOT / 'pytest.ini'}",
        f"--rootdir={SUITE_ROOT}",
        f"--confcutdir={SUITE_ROOT}",
        *(str(SUITE_ROOT / source) for source in job.sources),
    ]


def work(job: Job, send: Callable[[Event], None]) -> None:
    remember()
    own = None if job.shipped else OwnSuite(job.options.pytest_paths)
    target = job.target
    is_alone = job.mode == "run" and target.narrowing  # Such checks may use other devices too.
    if own and target.setting and not is_alone:
        target = setting.enter(target.setting, target)
    context.configure(job.options, target)
    if own:
        os.chdir(job.options.working_folder)
    arguments = [
        "-pno:faulthandler",
        "-pno:unraisableexception",
        f"-k={job.options.keyword if job.mode == 'list' else ''}",
        "--capture=no",
        "--tb=no",
        "--disable-warnings",
        "--benchmark-quiet",
        *(own.arguments() if own else _shipped_arguments(job)),
    ]
    worker = Worker(job, send, own)
    if job.checks == [WHOLE_SUITE] and not worker.open_early():
        return
    status = pytest.main(arguments, plugins=[worker, *filter(None, [own])])
    if status == pytest.ExitCode.USAGE_ERROR:
        send(Aborted("input", "cannot select the checks:"))


if __name__ == "__main__":
    serve(Job, work)
