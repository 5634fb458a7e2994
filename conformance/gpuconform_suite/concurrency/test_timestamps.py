"""Event timestamps are in order, and keep pace with the host's clock.

Each bound comes from host readings taken on either side of a command. A busy machine widens such
a bound, and cannot break it.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import Event, Stream, runtime_of
from gpuconform.checks import NonconformanceError, OpenCLDevice, clause, made_of, pick, sized
from gpuconform_suite.concurrency.workbench import KINDS, Command, Workbench
from gpuconform_suite.shared.advance import SOURCE, Advance, slow

pytestmark = [
    clause(
        "OpenCL API, Profiling Operations on Memory Objects and Kernels",
        cuda="CUDA Driver API, cuEventElapsedTime",
    ),
    made_of(SOURCE),
]

# Two crystals agree far better than this; drivers also round the length of a tick.
_RATE_TOLERANCE = 0.02
_TICK_SECONDS = 1e-4
_ATTEMPTS = 3
_LEAST_SHARE = 0.9
_PATIENCE_SECONDS = 4.0
_LONGEST_LAUNCH_SECONDS = 0.2
_LARGEST_SCALE = 512
"""A GPU's count of turns must fit 32 bits. An interpreter starts with far fewer."""


class Bracket(NamedTuple):
    """An event, and the host's times between which it was reached."""

    before: float
    event: Event
    after: float


def bracketed(stream: Stream, enqueue: Callable[[], None]) -> Bracket:
    before = time.perf_counter()
    enqueue()
    event = stream.mark()
    event.wait()
    return Bracket(before, event, time.perf_counter())


def is_between(seconds: float, least: float, most: float) -> bool:
    slack = _RATE_TOLERANCE * most + _TICK_SECONDS
    return least - slack <= seconds <= most + slack


def test_event_clock_keeps_pace_with_the_host(device: KernelDevice) -> None:
    """One good attempt passes, since a driver may step its clock to follow the host's."""
    buffer = device.upload(np.zeros(1, np.uint32))
    with runtime_of(device).stream() as stream:
        launch = partial(Advance(1).enqueue, device, stream, buffer, buffer)
        bracketed(stream, launch)
        for _ in range(_ATTEMPTS):
            first = bracketed(stream, launch)
            time.sleep(pick(0.05, 0.2, 1.0))
            second = bracketed(stream, launch)
            seconds = second.event.seconds_since(first.event)
            least, most = second.before - first.after, second.after - first.before
            if is_between(seconds, least, most):
                return
    bounds = f"{least:.6f} to {most:.6f} s"
    message = f"two events lay {bounds} apart by the host's clock, but {seconds:.6f} s by their own"
    raise NonconformanceError("wrong-time", message, expected=bounds, actual=f"{seconds:.6f} s")


def timed_launch(device: KernelDevice, work: Advance) -> tuple[float, float]:
    """Return a launch's seconds by its events, and by the host around it."""
    kernel = device.kernel(SOURCE, "advance")
    buffer = device.upload(np.zeros(work.length, np.uint32))
    Advance(1).run(kernel, buffer, buffer)
    device.synchronize()
    before = time.perf_counter()
    seconds = device.time(lambda: work.run(kernel, buffer, buffer))
    return seconds, time.perf_counter() - before


def test_kernel_time_is_no_more_than_the_host_saw(device: KernelDevice) -> None:
    timings = [timed_launch(device, work) for work in [slow(device), Advance(1)] * 6]
    wrong = [(own, host) for own, host in timings if not (own >= 0 and is_between(own, 0, host))]
    if len(wrong) >= _ATTEMPTS:
        message = "a kernel took {:.6f} s by its events, within {:.6f} s by the host's clock"
        raise NonconformanceError("wrong-time", message.format(*wrong[0]))


def test_kernel_time_is_most_of_what_the_host_saw(device: KernelDevice) -> None:
    """Overheads vary, so the kernel grows until they must be small, and the best launch counts."""
    scale, best, spent = 1, 0.0, 0.0
    while spent < _PATIENCE_SECONDS:
        own, host = timed_launch(device, slow(device, scale))
        best, spent = max(best, own / host), spent + host
        if best >= _LEAST_SHARE:
            return
        if host < _LONGEST_LAUNCH_SECONDS:
            scale = min(2 * scale, sized(device, _LARGEST_SCALE, interpreter=_LARGEST_SCALE**2))
    message = f"by its events, no kernel ran for more than {best:.0%} of the time the host waited"
    raise NonconformanceError("wrong-time", message, expected=f"{_LEAST_SHARE:.0%} or more")


@pytest.mark.parametrize("kind", KINDS)
def test_command_is_queued_submitted_started_then_ended(opencl: OpenCLDevice, kind: str) -> None:
    bench = Workbench(opencl, [Command(kind)])
    with opencl.runtime.stream() as stream:
        for _ in range(pick(20, 100, 2000)):
            bench.enqueue(stream, 0)
            event = stream.mark()
            event.wait()
            stamps = event.timestamps()
            if any(earlier > later for earlier, later in pairwise(stamps)):
                raise NonconformanceError("wrong-time", f"a {kind} has {stamps}, out of order")


@pytest.mark.parametrize("kind", KINDS)
def test_command_starts_between_its_neighbours(opencl: OpenCLDevice, kind: str) -> None:
    """The host waits for each command before the next, so one clock cannot show an overlap."""
    bench = Workbench(opencl, [Command(kind), Command("kernel")])
    with opencl.runtime.stream() as stream:
        for _ in range(_ATTEMPTS):
            stamps: list[int] = []
            for step in (1, 0, 1):
                bench.enqueue(stream, step)
                event = stream.mark()
                event.wait()
                stamps += event.timestamps()[2:]
                time.sleep(0.002)
            if stamps[1] <= stamps[2] and stamps[3] <= stamps[4]:
                return
    message = f"a kernel, a {kind} and a kernel ran in turn, but started and ended at {stamps}"
    raise NonconformanceError("wrong-time", message)
