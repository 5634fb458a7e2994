"""Any legal sequence of calls leaves what its model says."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, cast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import DriverError
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    OpenCLDevice,
    clause,
    current_device,
    examples,
    invalid_input,
    made_of,
    needs,
    skip_for,
    sub_case,
)
from gpuconform.checks.export import is_exporting
from gpuconform.checks.isolated import Isolated, ProcessLostError
from gpuconform.checks.known import known_issue
from gpuconform.checks.requirements import require_sole_use
from gpuconform.process.child import TimedOut
from gpuconform.target import DeviceClass
from gpuconform_suite.runtime.models import events, lifetimes
from gpuconform_suite.runtime.models.storage import KINDS, Storage, transfers
from gpuconform_suite.shared.foreseen import patience
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import AFFINE, PATIENCE_SECONDS

pytestmark = STANDARD

# glibc then overwrites all that is freed, so that a stale pointer shows every time.
_POISONING = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
_SECONDS = 10


def _with_api(function: Callable[..., None], *arguments: Any) -> None:
    function(cast(OpenCLDevice, current_device()).api, *arguments)


def _run_here(function: Callable[..., None], *arguments: Any) -> None:
    """Only this process's calls are recorded. A thread makes them, so that a hang can be left."""
    failures: list[Exception] = []

    def run() -> None:
        try:
            _with_api(function, *arguments)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(_SECONDS)
    if thread.is_alive():
        raise ProcessLostError(TimedOut(_SECONDS))
    if failures:
        raise failures[0]


def may_flush(device: OpenCLDevice) -> bool:
    """An interpreter runs commands in the thread that flushes, and has no locks."""
    return device.device_class is not DeviceClass.INTERPRETER


class Poisoned:
    """A process whose crashes and hangs can be shrunk, since the check outlives them."""

    def __init__(self, process: Isolated) -> None:
        self._process, self._is_ready = process, False
        self._losses: dict[str, ProcessLostError] = {}

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        if is_exporting():
            _run_here(function, *arguments)
            return
        key = repr((function, arguments))
        if key in self._losses:  # Hypothesis repeats a failure, and a hang is slow.
            raise self._losses[key]
        if not self._is_ready:
            self._process.call(_with_api, lifetimes.prepare, seconds=2 * PATIENCE_SECONDS)
        self._is_ready = True
        try:
            self._process.call(_with_api, function, *arguments, seconds=patience(_SECONDS))
        except ProcessLostError as error:
            self._losses[key], self._is_ready = error, False
            raise


@pytest.fixture(scope="module")
def _process() -> Iterator[Poisoned]:
    with Isolated(_POISONING) as process:
        yield Poisoned(process)


@pytest.fixture
def poisoned(opencl: OpenCLDevice, _process: Poisoned) -> Poisoned:
    api_of(opencl)
    require_sole_use()
    try:
        if not is_exporting():
            opencl.api.with_new_context()
    except DriverError:
        skip_for("a second context")  # As in NVIDIA's exclusive mode.
    return _process


@clause("OpenCL API, Glossary: Reference Count")
@made_of(AFFINE)
@pytest.mark.parametrize("on", ["device", pytest.param("sub_device", marks=needs("sub_devices"))])
@examples(smoke=5, standard=30, full=600)
@given(steps=lifetimes.histories())
def test_objects_live_while_they_are_needed(
    opencl: OpenCLDevice, poisoned: Poisoned, on: str, steps: list[lifetimes.Step]
) -> None:
    poisoned.run(lifetimes.live, steps, on == "sub_device")


@clause("OpenCL API, Event Objects")
@pytest.mark.parametrize("having", ["user_events", "an_unordered_queue", "callbacks", "a_failure"])
@examples(smoke=5, standard=30, full=600)
@given(data=st.data())
def test_commands_keep_their_order_with(
    opencl: OpenCLDevice, poisoned: Poisoned, having: str, data: st.DataObject
) -> None:
    calls = events.PLAIN_CALLS if having == "callbacks" else ()
    graph = data.draw(events.graphs(calls, having == "an_unordered_queue"))
    model = events.fail_last if having == "a_failure" else events.complete_all
    poisoned.run(model, graph, may_flush(opencl))


@clause("OpenCL API, Markers, Barriers and Waiting for Events")
def test_every_two_commands_keep_their_order(opencl: OpenCLDevice, poisoned: Poisoned) -> None:
    """A known fault gets time to show, so that a busy machine does not hide it from a baseline."""
    for name, graph in events.pairs().items():
        seconds = 0.25 if known_issue(name, NonconformanceError("early", "")) else 0.005
        sub_case(name, poisoned.run, events.complete_all, graph, may_flush(opencl), seconds)


@clause("OpenCL API, Event Objects")
@examples(smoke=2, standard=5, full=100)
@given(graph=events.graphs(events.NESTING))
def test_callback_may_watch_its_own_event(
    opencl: OpenCLDevice, poisoned: Poisoned, graph: events.Graph
) -> None:
    poisoned.run(events.complete_all, graph, may_flush(opencl))


@clause("OpenCL API, Reading, Writing and Copying Buffer Objects")
@invalid_input()
@examples(smoke=3, standard=10, full=100)
@given(
    graph=events.graphs(),
    call=st.sampled_from(["clEnqueueReadBuffer", "clEnqueueWriteBuffer", "clEnqueueMapBuffer"]),
)
def test_blocking_call_reports_a_failed_event(
    opencl: OpenCLDevice, poisoned: Poisoned, graph: events.Graph, call: str
) -> None:
    poisoned.run(events.fail_first, graph, may_flush(opencl), call)


@clause("OpenCL API, Reading, Writing and Copying Buffer Objects")
@pytest.mark.parametrize(
    "of", [pytest.param(name, marks=[needs("images")] * ("images" in name)) for name in KINDS]
)
@pytest.mark.parametrize("among", ["buffers", "sub_buffers"])
@examples(smoke=5, standard=40, full=1000)
@given(data=st.data())
def test_shared_storage_follows_transfers(
    opencl: OpenCLDevice, of: str, among: str, data: st.DataObject
) -> None:
    steps = data.draw(transfers(of, among == "sub_buffers"))
    storage = Storage(api_of(opencl), opencl.view_alignment, of)
    for step in steps:
        storage.apply(step)
    storage.verify()
