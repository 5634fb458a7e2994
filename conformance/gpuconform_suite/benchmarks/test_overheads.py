"""What the driver itself costs: launches, allocations, queues and waiting."""

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import runtime_of
from gpuconform.backends.timing import timing_of
from gpuconform.checks import (
    STANDARD,
    Measure,
    assert_exact,
    clause,
    made_of,
    primary,
    revision,
    sized,
)
from gpuconform.device import Dim3, Launch
from gpuconform_suite.benchmarks import sources
from gpuconform_suite.benchmarks.sizing import MIB

pytestmark = clause("Every command that is enqueued runs exactly once")

_ONE_ITEM = Launch(Dim3(1), Dim3(1))


class Tally:
    """A kernel that counts its launches on the device, as we do on the host."""

    def __init__(self, device: KernelDevice, launches: int, wait_for_each: bool = False) -> None:
        self._kernel = device.kernel(sources.TALLY, "tally")
        self._counter = device.upload(np.zeros(1, np.uint32))
        self._kernel.set_arguments(self._counter)
        self._timing = timing = timing_of(device)
        each = [timing.launch(self._kernel, _ONE_ITEM), *[timing.wait()] * wait_for_each]
        self._calls, self._launches_at_once = each * launches, launches
        self._launches = 0

    def launch(self) -> None:
        self._timing.make(self._calls)
        self._launches += self._launches_at_once

    def verify(self) -> None:
        assert_exact(self._counter.read(np.uint32), self._launches, "the number of launches")


@primary()
@revision(2)
@made_of(sources.TALLY)
def test_launch_latency(device: KernelDevice, measure: Measure) -> None:
    trips = 20
    tally = Tally(device, trips, wait_for_each=True)
    measure(tally.launch, unit="us", clock="host", repeats=trips, parameters={})
    tally.verify()


@primary()
@revision(2)
@made_of(sources.TALLY)
def test_launch_throughput(device: KernelDevice, measure: Measure) -> None:
    launches = sized(device, 200, interpreter=10)
    tally = Tally(device, launches)
    measure(
        tally.launch,
        unit="launches/s",
        work=launches,
        clock="host",
        parameters={"launches": launches},
    )
    tally.verify()


@primary()
@revision(2)
def test_allocation(device: KernelDevice, measure: Measure) -> None:
    """Each buffer is also touched, as most drivers commit memory only then."""
    nbytes, read_back = 4 * MIB, list[int]()

    def allocate() -> None:
        buffer = device.allocate(nbytes)
        buffer.write(np.array([len(read_back)], np.uint32), offset=nbytes - 4)
        read_back.extend(buffer.read(np.uint32, offset=nbytes - 4))
        buffer.release()

    measure(allocate, unit="us", clock="host", parameters={"bytes": nbytes})
    assert_exact(np.array(read_back), np.arange(len(read_back)), "the words read back")


@primary()
@revision(2)
def test_queue_creation(device: KernelDevice, measure: Measure) -> None:
    """Each queue is also used once, as most drivers set it up only then."""
    runtime, buffer, created = runtime_of(device), device.allocate(4), 0

    def create() -> None:
        nonlocal created
        created += 1
        with runtime.stream() as stream:
            stream.fill(buffer, np.uint32(created).tobytes(), 0, 4)

    measure(create, unit="us", clock="host", parameters={})
    assert_exact(buffer.read(np.uint32), created, "what the last queue wrote")


@STANDARD
@made_of(sources.arithmetic("uint"))
def test_cpu_while_waiting(device: KernelDevice, measure: Measure) -> None:
    """The CPU time of one wait for a kernel of some milliseconds, which shows a spinning driver."""
    items, rounds = sized(device, (64, 2**15), cpu=(64, 2**13), interpreter=(64, 4))
    kernel = device.kernel(sources.arithmetic("uint"), "arithmetic")
    sums, one = device.allocate(4 * items), np.uint32(1)
    measure(
        lambda: kernel.launch_over(items, sums, one, one, np.uint32(rounds)),
        unit="ms",
        clock="cpu",
        parameters={"items": items, "rounds": rounds},
    )
    assert_exact(sums.read(np.uint32), sources.arithmetic_sums(items, rounds), "the sums")
