"""What is created and released gives its memory back."""

from collections.abc import Callable

import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    CudaDevice,
    backends,
    clause,
    disruptive,
    made_of,
    pick,
    revision,
    sized,
)
from gpuconform.checks.requirements import require_sole_use
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.stability import cycles
from gpuconform_suite.stability.growth import host_gauges, require_no_growth

pytestmark = [
    clause(
        "OpenCL API, clReleaseMemObject and the other releases",
        cuda="CUDA Driver API, cuMemFree and the other releases",
    ),
    made_of(SOURCE),
]

Life = Callable[[KernelDevice], cycles.Cycle]
OPENCL = backends("opencl")
ALLOWANCE = 24
"""Bytes a cycle: less than the smallest block that glibc's allocator hands out."""


@pytest.mark.parametrize(
    "life",
    [
        cycles.buffer,
        cycles.pinned_memory,
        cycles.transfer,
        cycles.launch,
        cycles.stream_and_event,
        pytest.param(cycles.kernel, marks=OPENCL),
        pytest.param(cycles.sub_buffer, marks=OPENCL),
        pytest.param(cycles.mapping, marks=OPENCL),
    ],
)
def test_host_memory_is_returned(device: KernelDevice, life: Life) -> None:
    window = sized(device, pick(128, 256, 4096), interpreter=50)
    require_no_growth(life(device), host_gauges(), window=window, allowance=ALLOWANCE)


@revision(1, cuda=2)
def test_host_memory_of_a_program_is_returned(device: KernelDevice) -> None:
    require_no_growth(
        cycles.program(device), host_gauges(), window=pick(4, 12, 100), allowance=1024
    )


@pytest.mark.parametrize(
    "life",
    [
        cycles.buffer,
        cycles.launch,
        cycles.stream_and_event,
        pytest.param(cycles.program, marks=revision(2)),
    ],
)
def test_device_memory_is_returned(cuda: CudaDevice, life: Life) -> None:
    """Free memory moves in steps of 2 MiB, so this sees a leak of 8 KiB a cycle or more."""
    require_sole_use()
    gauges = {"device memory": lambda: -cuda.free_memory()}
    require_no_growth(life(cuda), gauges, window=pick(256, 256, 4096), allowance=ALLOWANCE)


@OPENCL
@disruptive()
def test_device_memory_can_be_used_twice_over(device: KernelDevice) -> None:
    """OpenCL cannot tell how much is free, so a leak shows only when memory runs out."""
    total = device.description.device_memory_size or 0
    nbytes = min(total // 16, device.description.allocation_size_limit or total, 2**28)
    for _ in range(2 * total // nbytes):
        buffer = device.allocate(nbytes)
        buffer.fill(b"\1")
        device.synchronize()
        buffer.release()
