"""The pytest plugin: options, fixtures, and which checks exist for the device.

With it, plain pytest runs the suite, or a user's own checks, on one device::

    pytest -p gpuconform.checks.plugin my_checks.py --device cuda --profile smoke
"""

import inspect
from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

import pytest
from hypothesis import is_hypothesis_test

from gpuconform.backends import Device
from gpuconform.checks import catalog, context, evidence, own_timing, sub_cases
from gpuconform.checks.catalog import LEDGER, PLANNED
from gpuconform.checks.marks import MARKS
from gpuconform.checks.measure import STOPWATCH, Measure
from gpuconform.checks.properties import Listener, Property, fix_examples
from gpuconform.checks.requirements import require, require_asynchrony
from gpuconform.checks.revisions import revision_of
from gpuconform.checks.typed import CudaDevice, OpenCLDevice
from gpuconform.runner.options import DEFAULT_SEED, PROFILES, RunOptions

LISTENER = pytest.StashKey[Listener]()
REPLAY = pytest.StashKey[dict[str, Any]]()
WAS_LISTED = pytest.StashKey[bool]()
"""Whether another process has derived the revisions."""
WORKER_PLUGIN = "gpuconform-worker"


def pytest_addoption(parser: pytest.Parser) -> None:
    if WORKER_PLUGIN in parser.extra_info:
        return  # A user's conftest.py may have a --device or a --seed of its own.
    group = parser.getgroup("gpuconform")
    group.addoption("--device", help="an id, or cuda, opencl, host, gpu, cpu: the first match")
    group.addoption("--profile", choices=PROFILES, default="standard")
    group.addoption("--seed", type=int, default=DEFAULT_SEED)
    group.addoption("--disruptive", action="store_true", help="also fault on purpose")
    group.addoption("--workload", help="a log or CSV file of GEMM problems")
    group.addoption("--custom", action="append", default=[], help="a manifest of custom kernels")


def pytest_configure(config: pytest.Config) -> None:
    config.option.keyword = catalog.as_keyword(config.option.keyword)
    for mark in MARKS:
        config.addinivalue_line("markers", f"{mark}: see gpuconform.checks.{mark}")
    config.addinivalue_line("markers", "users_command: the check runs a manifest's command")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if not session.config.pluginmanager.has_plugin(WORKER_PLUGIN):
        from gpuconform.checks.plain import PlainRun

        option = session.config.option
        options = RunOptions(
            profile=option.profile,
            seed=option.seed,
            disruptive=option.disruptive,
            workload=option.workload and str(Path(option.workload).resolve()),
            custom=[str(Path(path).resolve()) for path in option.custom],
        )
        session.config.pluginmanager.register(PlainRun(session.config, options))


def pytest_itemcollected(item: pytest.Item) -> None:
    item.stash[PLANNED] = catalog.plan(item, context.current_target().backend)
    item.extra_keyword_matches.add(catalog.as_keyword(item.stash[PLANNED].id))
    if catalog.is_measured(item):
        item.add_marker(pytest.mark.benchmark(timer=STOPWATCH, disable_gc=True))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    target, options = context.current_target(), context.suite_options()
    items[:] = [item for item in items if catalog.applies(item, target, options)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """A revision may take generating a check's programs, so only the selected checks get one."""
    for item in () if session.config.stash.get(WAS_LISTED, False) else session.items:
        item.stash[PLANNED].revision = revision_of(item, context.current_target().backend)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    evidence.begin(item.stash[PLANNED].id)
    for mark in item.iter_markers("needs"):
        require(context.current_device(), *mark.args)
    if item.get_closest_marker("asynchronous"):
        require_asynchrony(context.current_device())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    ledger = item.stash.get(LEDGER, sub_cases.Ledger())
    sub_cases.begin(ledger)
    try:
        with own_timing.recording(item, item.stash[PLANNED]):
            yield
    finally:
        sub_cases.begin(None)
    context.wait_for_device()
    ledger.close()
    is_whole = not (REPLAY in item.stash or ledger.only or ledger.skipped or ledger.failures)
    if is_whole and item.stash[PLANNED].shipped:
        evidence.require_telling_bounds()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    item, options = pyfuncitem, context.suite_options()
    count = catalog.example_count(item, options)
    settings = fix_examples(options.seed, item.stash[PLANNED].id, count)
    if not is_hypothesis_test(item.obj):
        return None
    wanted = inspect.signature(item.obj).parameters
    fixtures = {name: value for name, value in item.funcargs.items() if name in wanted}
    listener = item.config.stash.get(LISTENER, None)
    check = Property(item.obj, fixtures, listener, item.stash[PLANNED].shipped)
    if not (REPLAY in item.stash and check.replay(item.stash[REPLAY])):
        check.search(settings, shrink_seconds=context.pick(2, 10, 60))
    return True


@pytest.fixture(scope="session")
def device() -> Device:
    """The device under test."""
    return context.current_device()


@pytest.fixture(scope="session")
def opencl(device: Device) -> OpenCLDevice:
    """The device under test, for a check that exists only on OpenCL."""
    return cast(OpenCLDevice, device)


@pytest.fixture(scope="session")
def cuda(device: Device) -> CudaDevice:
    """The device under test, for a check that exists only on CUDA."""
    return cast(CudaDevice, device)


@pytest.fixture
def measure(request: pytest.FixtureRequest, benchmark: Any, device: Device) -> Measure:
    """Times one operation, and records it as this check's benchmark."""
    planned = request.node.stash[PLANNED]
    device = context.current_device()  # A user's fixture may have taken the name.
    return Measure(benchmark, device, planned.revision, planned.primary)
