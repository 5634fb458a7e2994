"""What plain pytest needs in place of the runner: a device, known issues and sub-cases."""

import os
import tempfile
from collections.abc import Generator
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from gpuconform.checks import context
from gpuconform.checks.catalog import LEDGER, PLANNED
from gpuconform.checks.known import known_issue, known_loss
from gpuconform.checks.sub_cases import Ledger, SubCaseSkippedError
from gpuconform.errors import InputError
from gpuconform.runner import setting
from gpuconform.runner.discovery.devices import discover_one
from gpuconform.runner.environment import driver_environment
from gpuconform.runner.options import RunOptions

_LOST = "it would end this process: "


class PlainRun:
    """The pytest plugin of a session that no runner watches, and that a crash would end."""

    def __init__(self, config: pytest.Config, options: RunOptions) -> None:
        """Find the device in child processes, then let this process see its driver alone."""
        try:
            found = discover_one(config.option.device)
            if options.disruptive:
                found.require_sole_client()
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        scratch = tempfile.TemporaryDirectory(prefix="gpuconform-")
        config.add_cleanup(scratch.cleanup)
        self._scratch, self._device = Path(scratch.name), found.info
        found.target.info = found.info
        around = setting.survey([(found.target, found.info)])
        environment = driver_environment(found.target, self._scratch)
        os.environ.clear()
        os.environ.update(environment)
        context.configure(options, setting.enter(around, replace(found.target, setting=around)))

    def pytest_report_header(self) -> str:
        device = self._device
        return f"gpuconform: {device.id}: {device.name}, driver {device.driver_version}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        check_id = item.stash[PLANNED].id
        if loss := known_loss(check_id, None):
            pytest.xfail(_LOST + loss)
        item.stash[LEDGER] = Ledger(ends_process=partial(known_loss, check_id))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            # Drivers leave dumps in the working folder. A user's own test may need theirs.
            with chdir(self._scratch if item.stash[PLANNED].shipped else Path.cwd()):
                yield
        except Exception as error:
            _raise_as_known(None, error)
        finally:
            _report_sub_cases(item)


def _report_sub_cases(item: pytest.Item) -> None:
    ledger = item.stash[LEDGER]
    if not (ledger.calls and isinstance(item, pytest.Function)):
        return
    subtests: pytest.Subtests = item._request.getfixturevalue("subtests")
    for name in ledger.calls:
        with subtests.test(name):
            if loss := ledger.ends_process(name):
                pytest.xfail(_LOST + loss)
            if isinstance(error := ledger.failures.get(name), SubCaseSkippedError):
                pytest.skip(str(error))
            if error:
                _raise_as_known(name, error)


def _raise_as_known(sub_case: str | None, error: BaseException) -> None:
    if reason := known_issue(sub_case, error):
        pytest.xfail(reason)
    raise error
