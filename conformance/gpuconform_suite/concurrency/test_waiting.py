"""A command does not pass an event that it waits for, and the host's waits do not end early."""

import time
from collections.abc import Callable

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import Event, Stream, runtime_of
from gpuconform.checks import (
    NonconformanceError,
    OpenCLDevice,
    assert_exact,
    asynchronous,
    clause,
    made_of,
    pick,
)
from gpuconform_suite.concurrency.workbench import KINDS, Command, Workbench
from gpuconform_suite.shared.advance import SOURCE, slow

pytestmark = [
    asynchronous(),
    clause("OpenCL API, Event Objects", cuda="CUDA Driver API, Event Management"),
    made_of(SOURCE),
]

_TIME_TO_OVERTAKE = 0.002


def wait_lists() -> list[tuple[int, int]]:
    """Return how many reached events to put before and after the one that is not."""
    shapes = [(0, 0), (4, 0), (0, 1), (1, 0), (2, 2), (17, 0), (0, 70), (70, 0)]
    return shapes[: pick(3, 6, 8)]


def reached_events(device: KernelDevice, stream: Stream, count: int) -> list[Event]:
    scratch, events = device.allocate(4), []
    for _ in range(count):
        stream.fill(scratch, b"\0", 0, scratch.nbytes)
        events.append(stream.mark())
    stream.finish()
    return events


def require_not_overtaken(follower: Event, gate: Event, what: str) -> None:
    """A slow driver gets no time to overtake, and passes; a right one cannot fail."""
    time.sleep(_TIME_TO_OVERTAKE)
    if follower.reached() and not gate.reached():
        raise NonconformanceError("out-of-order", f"{what} ended before an event it waits for")


@pytest.mark.parametrize("kind", KINDS)
def test_command_waits_for_another_stream(device: KernelDevice, kind: str) -> None:
    runtime = runtime_of(device)
    for before, after in wait_lists():
        bench = Workbench(device, [Command("kernel"), Command(kind)])
        with runtime.stream() as leader, runtime.stream() as follower:
            reached = reached_events(device, leader, before + after)
            with leader.held() as gate:
                bench.enqueue(leader, 0)
                follower.wait_for(*reached[:before], leader.mark(), *reached[before:])
                bench.enqueue(follower, 1)
                what = f"a {kind} with {before + 1 + after} events to wait for"
                require_not_overtaken(follower.mark(), gate, what)
        bench.expect_one_pass()
        bench.verify()


@pytest.mark.parametrize("kind", KINDS)
def test_command_waits_for_a_user_event(opencl: OpenCLDevice, kind: str) -> None:
    bench = Workbench(opencl, [Command(kind)])
    with runtime_of(opencl).stream() as stream, stream.held() as gate:
        bench.enqueue(stream, 0)
        require_not_overtaken(stream.mark(), gate, f"a {kind}")
    bench.expect_one_pass()
    bench.verify()


@pytest.mark.parametrize("kind", ["map", "unmap", "marker", "barrier", "migrate"])
def test_bookkeeping_waits_for_a_user_event(opencl: OpenCLDevice, kind: str) -> None:
    buffer, other = (opencl.upload(np.zeros(512, np.uint8)) for _ in range(2))
    with opencl.runtime.stream() as stream:
        views = [stream.map(buffer, "READ", 0, 256)]
        stream.finish()
        commands: dict[str, Callable[[], None]] = {
            "map": lambda: views.append(stream.map(buffer, "READ", 256, 256)),
            "unmap": lambda: stream.unmap(views.pop()),
            "marker": stream.marker,
            "barrier": stream.barrier,
            "migrate": lambda: stream.migrate(other, to_host=True),
        }
        with stream.held() as gate:
            commands[kind]()
            require_not_overtaken(stream.mark(), gate, f"a {kind}")
        stream.finish()
        for view in views:
            stream.unmap(view)


def stream_wait(stream: Stream) -> None:
    stream.mark()  # Work that is already submitted is what a driver is apt to forget.
    stream.synchronize()


def event_wait(stream: Stream) -> None:
    stream.mark().wait()


def event_status(stream: Stream) -> None:
    event = stream.mark()
    while not event.reached():
        time.sleep(0.0001)


@pytest.mark.parametrize("wait", [stream_wait, event_wait, event_status])
def test_results_have_arrived_after(device: KernelDevice, wait: Callable[[Stream], None]) -> None:
    runtime, work = runtime_of(device), slow(device)
    words = np.arange(work.length, dtype=np.uint32)
    buffer, host = device.upload(words), runtime.pinned(words.nbytes)
    with runtime.stream() as stream:
        for _ in range(pick(12, 24, 200)):
            work.enqueue(device, stream, buffer, buffer)
            stream.copy(host, buffer, words.nbytes)
            wait(stream)
            arrived, words = host.view(np.uint32).copy(), work.result(words)
            assert_exact(arrived, words, f"the result of a slow kernel, just after {wait.__name__}")
