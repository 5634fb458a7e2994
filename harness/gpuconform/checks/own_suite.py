"""Collecting a user's pytest suite as pytest itself would, and naming its tests as checks."""

import os
import sys
from collections import defaultdict
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure

from gpuconform.checks import catalog
from gpuconform.checks.context import current_target
from gpuconform.errors import InputError
from gpuconform.report.results import WHOLE_SUITE
from gpuconform.runner.job import Planned

_SKIP = pytest.skip.Exception
_BAD_INPUT = (ModuleNotFoundError, SyntaxError, InputError)


class Uncollected(pytest.Item):
    """Stands for the tests of a file or folder that skipped, or raised, as it was imported."""

    def __init__(self, *, error: BaseException, **fields: Any) -> None:
        super().__init__(**fields)
        self.error = error

    def runtest(self) -> None:
        raise self.error


class OwnSuite:
    """The pytest plugin of a worker that runs a user's tests."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._conftest_error: BaseException | None = None
        self.refusals: list[str] = []
        """Why the suite is bad input."""

    def arguments(self) -> list[str]:
        """The suite's own settings hold, except options that may run it in other processes."""
        os.environ.pop("PYTEST_DISABLE_PLUGIN_AUTOLOAD", None)
        os.environ.pop("PYTEST_ADDOPTS", None)
        return [
            "-pgpuconform.checks.plugin",
            "-pno:hypothesispytest",
            "-Wignore::pytest.PytestAssertRewriteWarning",
            "--override-ini=addopts=",
            "--override-ini=required_plugins=",
            f"--override-ini=cache_dir={os.environ['TMPDIR']}/pytest-cache",
            "--benchmark-max-time=0.2",
            *map(str, self._paths),
        ]

    def place_of(self, item: pytest.Item) -> str:
        """Return the node id, from the ``--custom`` path on, wherever the run was started."""
        top = next((path for path in self._paths if item.path.is_relative_to(path)), item.path)
        inside = [n.name for n in item.listchain() if isinstance(n, pytest.Class | pytest.Function)]
        return "::".join([str(item.path.relative_to(top.parent)), *inside])

    def absent(self, check_id: str) -> pytest.Item:
        """Return an item for a check that was listed on another device, and is not found here."""
        wholes = (item for item in self._session.items if isinstance(item, Uncollected))
        errors = sorted((whole.error for whole in wholes), key=lambda e: isinstance(e, _SKIP))
        error = next(iter(errors), _SKIP("pytest does not collect it on this device"))
        return self._stand_in(check_id, error)

    def _stand_in(self, check_id: str, error: BaseException) -> pytest.Item:
        item = Uncollected.from_parent(self._session, name=check_id, error=error)
        area = check_id.partition(".")[0]
        item.stash[catalog.PLANNED] = Planned(check_id, area, "", 1, primary=False, shipped=False)
        return item

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None]:
        """A conftest.py that skips, or that a driver makes raise, is a result and no bad input."""
        try:
            yield
        except (ConftestImportFailure, _SKIP) as error:
            self._conftest_error = getattr(error, "cause", error)
            if isinstance(self._conftest_error, _BAD_INPUT):
                raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        if self._conftest_error is None:
            return None
        whole = self._stand_in(WHOLE_SUITE, self._conftest_error)
        session.items = [whole] * current_target().runs_plain_tests
        return True

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """Let two files have one name, by forgetting the module that the other was imported as."""
        if not isinstance(collector, pytest.Module):
            return
        top = collector.path
        while (top.parent / "__init__.py").exists():
            top = top.parent
        file = getattr(sys.modules.get(top.stem), "__file__", None)
        is_a_test = file and any(Path(file).is_relative_to(path.parent) for path in self._paths)
        if is_a_test and not Path(str(file)).is_relative_to(top):
            for name in [name for name in sys.modules if name.partition(".")[0] == top.stem]:
                del sys.modules[name]

    def accounted_for(
        self, collector: pytest.Collector, report: pytest.CollectReport
    ) -> pytest.CollectReport:
        """Return a report under which no file drops out of the run unnoticed."""
        if report.passed:
            is_named = isinstance(collector, pytest.Module) and collector.path in self._paths
            if is_named and not report.result:
                self.refusals.append(f"{collector.path} has no tests")
            return report
        error: BaseException = vars(report)["call"].excinfo.value
        cause = getattr(error, "cause", None) or error.__cause__ or error
        if report.failed and (
            isinstance(cause, _BAD_INPUT) or isinstance(collector, pytest.Session)
        ):
            self.refusals.append(
                f"cannot collect {collector.path}: {type(cause).__name__}: {cause}"
            )
            return report
        is_wrapped = isinstance(error, pytest.Collector.CollectError) or hasattr(error, "cause")
        name = f"import[{collector.name}]"
        item = Uncollected.from_parent(collector, name=name, error=cause if is_wrapped else error)
        return pytest.CollectReport(collector.nodeid, "passed", None, [item])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Tell equal names apart by their files, before any selection, so that ids are steady."""
        namesakes = defaultdict(list)
        for item in items:
            namesakes[item.stash[catalog.PLANNED].id].append(item)
        for group in namesakes.values():
            if len(files := {item.path for item in group}) > 1:
                common = os.path.commonpath([file.parent for file in files])
                for item in group:
                    planned = item.stash[catalog.PLANNED]
                    place = item.path.relative_to(common).with_suffix("").parts
                    planned.id = catalog.qualified(planned, place)
                    item.extra_keyword_matches.add(catalog.as_keyword(planned.id))
        return (yield)
