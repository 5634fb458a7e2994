"""A worker process: runs one job under pytest, and tells the runner of each step."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

from gpuconform.backends import (
    DriverError,
    DriverUnavailableError,
    KernelDevice,
)
from gpuconform.checks import catalog, context, evidence, plugin
from gpuconform.checks.export import exporting
from gpuconform.checks.outcomes import classify
from gpuconform.checks.sub_cases import Ledger
from gpuconform.checks.telemetry import watching
from gpuconform.errors import InputError
from gpuconform.report.model import CheckResult, Signature
from gpuconform.report.sub_cases import as_sub_case
from gpuconform.runner import job as protocol
from gpuconform.runner.child import serve
from gpuconform.runner.job import SUITE_ROOT, Event, Job, Planned

_PLUGINS = ("pytest_benchmark.plugin", "no:faulthandler", "no:junitxml", "no:unraisableexception")


@dataclass
class _Running:
    planned: Planned
    started: float = field(default_factory=time.perf_counter)
    arguments: dict[str, Any] | None = None
    error: BaseException | None = None
    counterexample: dict[str, Any] | None = None
    first_signature: Signature | None = None


class Worker:
    """The pytest plugin that carries out a job."""

    __name__ = plugin.WORKER_PLUGIN
    _running: _Running

    def __init__(self, job: Job, send: Callable[[Event], None]) -> None:
        self._job = job
        self._send = send

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.LISTENER] = self

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            cause = error.__cause__ or error
            ours = catalog.is_shipped(node.path) and not isinstance(cause, InputError)
            message = f"cannot collect {node.path}: {type(cause).__name__}: {cause}"
            self._send(protocol.Aborted("harness" if ours else "input", message))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A user's file must not drop out of the run unnoticed."""
        report = yield
        is_own_file = isinstance(collector, pytest.Module) and not catalog.is_shipped(
            collector.path
        )
        if is_own_file and not report.failed and not report.result:
            message = f"{collector.path} has no tests, or skips them all as it is imported"
            self._send(protocol.Aborted("input", message))
        return report

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._send(protocol.Aborted("harness", "".join(traceback.format_exception(excinfo.value))))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = [i for i in session.items if i.stash[plugin.PLANNED].shipped == self._job.shipped]
        planned = [item.stash[plugin.PLANNED] for item in items]
        if self._job.mode == "list":
            self._send(protocol.Listed(planned))
        elif self._open_device():
            self._run_all({p.id: item for p, item in zip(planned, items, strict=True)})
        return True

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and self._running.error is None:
            self._running.error = call.excinfo.value

    def attempting(self, arguments: dict[str, Any], extends: bool) -> None:
        self._running.arguments = arguments
        self._send(protocol.Attempt(arguments, extends))

    def failed(self, error: BaseException) -> None:
        running = self._running
        running.counterexample = running.arguments
        # How far shrinking gets depends on the clock; the first failure does not.
        running.first_signature = running.first_signature or classify(error)["signature"]
        self._send(protocol.Failed(self._result(error)))

    def entering(self, name: str) -> None:
        self._send(protocol.Entered(name))

    def left(self, name: str, error: BaseException | None) -> None:
        if error is None:
            self._send(protocol.Left())
            return
        result = self._running.planned.result(**classify(error))
        result.counterexample = self._running.arguments
        print(result.stderr, file=sys.stderr, flush=True)
        last = _is_context_lost(error)
        self._send(protocol.Left(as_sub_case(result, name), last))
        if last:
            os._exit(0)

    def _open_device(self) -> bool:
        try:
            device = context.current_device()
            if isinstance(device, KernelDevice):
                device.upload(np.zeros(16, np.uint8)).read()
        except (DriverError, DriverUnavailableError) as error:
            is_taken = isinstance(error, DriverError) and error.device_busy
            self._send(protocol.Aborted("tenant" if is_taken else "device", str(error)))
            return False
        self._send(protocol.Ready(device.identity.uuid, device.identity.name))
        return True

    def _run_all(self, by_id: dict[str, pytest.Item]) -> None:
        if unknown := [name for name in self._job.checks if name not in by_id]:
            hint = "if its run had --custom or --disruptive, give that again"
            self._send(protocol.Aborted("input", f"this device has no check {unknown[0]}: {hint}"))
            return
        items = [by_id[name] for name in self._job.checks]
        with watching(self._job, lambda telemetry: self._send(protocol.Measured(telemetry))):
            for item, following in zip(items, [*items[1:], None], strict=True):
                if not self._run(item, following):
                    break

    def _run(self, item: pytest.Item, following: pytest.Item | None) -> bool:
        """Run one check, and tell whether the device's context survived it."""
        running = self._running = _Running(item.stash[plugin.PLANNED])
        if running.planned.id in self._job.replays:
            item.stash[plugin.REPLAY] = self._job.replays[running.planned.id]
        passed_over = self._job.passed_over.get(running.planned.id, {})
        item.stash[plugin.LEDGER] = Ledger(self, passed_over, self._job.only_sub_case)
        with exporting(self._job.script, running.planned, lambda: running.error):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        last = running.error is not None and _is_context_lost(running.error)
        benchmark = evidence.current().benchmark if running.error is None else None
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
            **classify(error),
        )
        if result.outcome not in ("pass", "skip"):
            result.counterexample = running.counterexample or running.arguments
            result.signature = running.first_signature or result.signature
        return result


def _is_context_lost(error: BaseException) -> bool:
    """Drain the work that a failed check left behind, and see whether the device still answers."""
    if isinstance(error, DriverError) and error.sticky:
        return True
    try:
        context.wait_for_device()
    except DriverError:
        return True
    return False


def _pytest_arguments(job: Job) -> list[str]:
    paths = [SUITE_ROOT / area for area in job.areas] if job.shipped else job.options.pytest_paths
    return [
        *(f"-p{name}" for name in _PLUGINS),
        f"--config-file={SUITE_ROOT / 'pytest.ini'}",
        f"--rootdir={SUITE_ROOT}",
        f"--confcutdir={SUITE_ROOT}",
        f"-k={job.keyword}",
        "--capture=no",
        "--tb=no",
        "--disable-warnings",
        "--benchmark-quiet",
        *map(str, paths),
    ]


def work(job: Job, send: Callable[[Event], None]) -> None:
    context.configure(job.options, job.target)
    status = pytest.main(_pytest_arguments(job), plugins=[Worker(job, send)])
    if status == pytest.ExitCode.USAGE_ERROR:
        send(protocol.Aborted("input", "cannot select the checks:"))


if __name__ == "__main__":
    serve(Job, work)
