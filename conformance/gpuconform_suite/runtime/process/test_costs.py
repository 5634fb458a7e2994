"""What a process pays to start on a driver, and how evenly it launches."""

import subprocess
from functools import cache

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.timing import timing_of
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Measure,
    assert_equal,
    assert_exact,
    backends,
    clause,
    made_of,
    primary,
    revision,
    sized,
)
from gpuconform.checks.context import current_target
from gpuconform.checks.isolated import ProcessLostError
from gpuconform.checks.requirements import require_sole_use
from gpuconform.device import Dim3, Launch
from gpuconform.loader import Format
from gpuconform.process.child import Exited, TimedOut
from gpuconform_suite.runtime.first_kernel import Costs, Request, in_new_process
from gpuconform_suite.runtime.programs import TALLY
from gpuconform_suite.runtime.sharing import second_context

pytestmark = [STANDARD, clause("Every command that is enqueued runs exactly once"), made_of(TALLY)]

_ONE_ITEM = Launch(Dim3(1), Dim3(1))
_MIB = 2**20
_START_SECONDS = 120
# On a CPU driver a tail is mostly the scheduler's, and a gate scales by the host's speed.
gating_on_cuda = pytest.mark.parametrize(
    "api",
    [
        pytest.param("cuda", marks=[backends("cuda"), primary()]),
        pytest.param("opencl", marks=backends("opencl")),
    ],
)


@cache
def start_up(device: KernelDevice) -> tuple[Costs, int]:
    """Return a new process's costs and the device memory that it took. Benchmarks share them."""
    counter = device.upload(np.zeros(1, np.uint32))
    device.kernel(TALLY, "tally").launch(_ONE_ITEM, counter)  # It fills the driver's cache.
    device.synchronize()
    target, spec, free = current_target(), device.spec_for(TALLY, "tally"), device.free_memory()
    program = next(device.candidates(spec))
    request = Request(target.backend, target.index, program.format, program.read(), spec.options)
    try:
        with second_context(device):
            costs = in_new_process(request, _START_SECONDS)
    except subprocess.CalledProcessError as error:
        raise ProcessLostError(Exited(error.returncode)) from None
    except subprocess.TimeoutExpired:
        raise ProcessLostError(TimedOut(_START_SECONDS)) from None
    assert_equal(costs.launches, 1, "the count of the new process's kernel")
    return costs, free - costs.free_device_bytes


def record_memory(measure: Measure, nbytes: float) -> None:
    """The unit makes it a size, whose growth a gate judges in bytes."""
    mebibytes = max(nbytes, 1024) / _MIB  # A figure of zero would count as no measurement.
    measure(
        lambda: mebibytes,
        unit="MiB",
        clock="device",
        parameters={},
        reading=True,
        warm_up=False,
        least_samples=1,
    )


@primary()
def test_time_to_first_kernel(device: KernelDevice, measure: Measure) -> None:
    measure(
        lambda: start_up(device)[0].seconds,
        unit="ms",
        clock="host",
        parameters={},
        reading=True,
        warm_up=False,
        least_samples=1,
    )


@gating_on_cuda
def test_host_memory_of_a_context(device: KernelDevice, measure: Measure, api: str) -> None:
    record_memory(measure, start_up(device)[0].context_bytes)


def test_host_memory_of_a_first_program(device: KernelDevice, measure: Measure) -> None:
    record_memory(measure, start_up(device)[0].program_bytes)


@primary()
def test_device_memory_of_a_context(cuda: CudaDevice, measure: Measure) -> None:
    record_memory(measure, start_up(cuda)[1])


def test_device_memory_of_a_module(cuda: CudaDevice, measure: Measure) -> None:
    """Free memory moves in steps of 2 MiB, so this is the mean of many modules."""
    require_sole_use()
    count, cubin = sized(cuda, 512, interpreter=4), cuda.kernel(TALLY, "tally").program.binary()
    counter = cuda.upload(np.zeros(1, np.uint32))
    free = cuda.free_memory()
    kernels = [cuda.build(Format.CUBIN, cubin).kernel("tally") for _ in range(count)]
    for kernel in kernels:
        kernel.launch(_ONE_ITEM, counter)
    assert_exact(counter.read(np.uint32), count, "the number of launches")
    record_memory(measure, (free - cuda.free_memory()) / count)


@gating_on_cuda
@revision(2)
def test_launch_latency_tail(device: KernelDevice, measure: Measure, api: str) -> None:
    """The 95th percentile of a launch and its wait, which shows a driver that stalls at times."""
    trips, launches = sized(device, 100, interpreter=20), 0
    kernel, counter = device.kernel(TALLY, "tally"), device.upload(np.zeros(1, np.uint32))
    kernel.set_arguments(counter)
    timing = timing_of(device)
    trip = [timing.launch(kernel, _ONE_ITEM), timing.wait()]

    def tail() -> float:
        nonlocal launches
        launches += trips
        return float(np.quantile(timing.each(trip, trips), 0.95))

    measure(tail, unit="us", clock="host", parameters={"trips": trips}, reading=True)
    assert_exact(counter.read(np.uint32), launches, "the number of launches")


@primary()
@revision(2)
def test_graph_launch(cuda: CudaDevice, measure: Measure) -> None:
    """One launch of a chain of kernels, and the wait for it."""
    nodes, launches = sized(cuda, 100, interpreter=5), 0
    kernel, counter = cuda.kernel(TALLY, "tally"), cuda.upload(np.zeros(1, np.uint32))
    with cuda.runtime.stream() as stream:

        def chain() -> None:
            for _ in range(nodes):
                stream.launch(kernel, _ONE_ITEM, counter)

        def launch() -> None:
            nonlocal launches
            timing.make(calls)
            launches += 1

        graph, timing = stream.capture(chain), timing_of(cuda)
        calls = graph.bare_launch()
        measure(launch, unit="us", clock="host", parameters={"nodes": nodes})
    assert_exact(counter.read(np.uint32), launches * nodes, "the number of kernels that ran")
