"""A sample is long enough for the clock, and holds the device's work without the host's gaps."""

import time
from unittest.mock import Mock

import numpy as np
import pytest

from gpuconform.backends import DriverError, KernelDevice
from gpuconform.backends.timing import timing_of
from gpuconform.checks import sampling
from gpuconform.checks.sampling import SHORTEST_SAMPLE_SECONDS, Sampler
from gpuconform.device import Dim3, Launch
from gpuconform.loader import Source

COUNTER = Source("KERNEL void count(GLOBAL uint *total) { *total += 1; }")


def ticking_gpu(monkeypatch, operation, seconds):
    """Return a device on which each call takes ``seconds``, by a clock that ticks at 1 µs."""

    def by_events(enqueue, *_):
        before = operation.call_count
        enqueue()
        return np.ceil((operation.call_count - before) * seconds * 1e6) / 1e6

    monkeypatch.setattr(sampling, "timing_of", lambda _: Mock(held=by_events))
    return Mock(KernelDevice, time=by_events, is_simulator=False, identity=Mock(kind="gpu"))


@pytest.mark.parametrize("seconds", [1.3e-6, 15.2e-6, 150.1e-6, 3e-3])
def test_a_short_operation_is_repeated_until_a_tick_is_half_a_percent(monkeypatch, seconds):
    operation = Mock()
    sampler = Sampler(ticking_gpu(monkeypatch, operation, seconds), operation, "device")
    sampler.warm_up()
    assert sampler() == pytest.approx(seconds, rel=0.005)
    assert SHORTEST_SAMPLE_SECONDS <= sampler.calls * seconds < max(400e-6, 1.1 * seconds)


def test_an_operation_that_needs_its_setup_is_not_repeated(monkeypatch):
    operation, setup = Mock(), Mock()
    sampler = Sampler(ticking_gpu(monkeypatch, operation, 1e-5), operation, "device", setup)
    sampler.warm_up()
    sampler()
    assert operation.call_count == setup.call_count == 2


def test_the_hosts_pauses_are_not_in_the_time_of_a_held_queue(opencl):
    buffer = opencl.allocate(4)

    def two_fills():
        buffer.fill(b"a")
        time.sleep(1)
        buffer.fill(b"b")

    assert timing_of(opencl).held(two_fills, 30) < 1


def test_an_operation_that_waits_for_the_device_is_soon_held_no_more(monkeypatch):
    holds = []

    def held(enqueue, seconds):
        holds.append(seconds)
        enqueue()
        return 1.0

    operation = Mock(side_effect=lambda: time.sleep(max(holds, default=0)))
    device = ticking_gpu(monkeypatch, operation, 1.0)
    monkeypatch.setattr(sampling, "timing_of", lambda _: Mock(held=held))
    sampler = Sampler(device, operation, "device", setup=Mock())
    for _ in range(6):
        sampler()
    assert len(holds) == 2


def test_bare_calls_do_their_work_and_raise_the_drivers_status(opencl):
    timing, kernel = timing_of(opencl), opencl.kernel(COUNTER, "count")
    total, host = opencl.allocate(4), np.array([40], np.uint32).view(np.uint8)
    kernel.set_arguments(total)
    launch = timing.launch(kernel, Launch(Dim3(1), Dim3(1)))
    timing.make([*timing.upload(total, host), launch, launch, *timing.download(total, host)])
    assert host.view(np.uint32) == 42
    with pytest.raises(DriverError, match=r"clEnqueueReadBuffer.*INVALID_VALUE"):
        timing.make([timing.wait(), *timing.download(total, np.zeros(8, np.uint8))])
