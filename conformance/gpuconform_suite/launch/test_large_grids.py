"""Grids past 2^16 groups and 2^32 work-items, where a narrow counter in a driver wraps."""

import numpy as np
import pytest

from gpuconform.backends import ClStatus, DriverError, KernelDevice
from gpuconform.backends.status import status_name
from gpuconform.checks import (
    FULL,
    STANDARD,
    Guarded,
    assert_exact,
    backends,
    clause,
    made_of,
    skip_for,
)
from gpuconform.device import Dim3, Launch
from gpuconform.kernel import LocalMemory
from gpuconform.target import DeviceClass
from gpuconform_suite.launch.programs import IDS

pytestmark = [
    clause("OpenCL API, Executing Kernels", cuda="CUDA Driver API, cuLaunchKernel"),
    made_of(IDS),
]

BINS = 65_521  # A prime, so that a group id that wraps at a power of two lands in another bin.
MANY = 2**16 + 3
# OpenCL states no limit on a grid, but lets a driver run out of resources.
NO_RESOURCES = ClStatus.OUT_OF_RESOURCES, ClStatus.OUT_OF_HOST_MEMORY
ON_OPENCL = [backends("opencl"), STANDARD]  # CUDA allows 65,535 groups there.


def assert_all_run(device: KernelDevice, launch: Launch) -> None:
    bins = Guarded.holding(device, np.zeros(BINS, np.uint32))
    scratch = LocalMemory(4 * launch.threads.x)
    try:
        device.kernel(IDS, "tally").launch(launch, bins.buffer, np.uint32(BINS), scratch)
    except DriverError as error:
        # Hardware may count work-items in 32 bits, and Khronos's tests launch no more than that.
        too_wide = (
            error.status == ClStatus.INVALID_GLOBAL_WORK_SIZE and max(launch.global_size) >> 32
        )
        if error.status not in NO_RESOURCES and not too_wide:
            raise
        skip_for(f"resources for a grid of {launch.blocks} ({status_name(error.status)})")
    rounds, rest = divmod(launch.blocks.volume, BINS)
    expected = (rounds + (np.arange(BINS) < rest)) * launch.threads.x
    assert_exact(bins.read(), expected, f"the work-items of the groups, by group id % {BINS}")


@pytest.mark.parametrize(
    "grid",
    [
        pytest.param(Dim3(MANY), id="x"),
        pytest.param(Dim3(1, MANY), id="y", marks=ON_OPENCL),
        pytest.param(Dim3(1, 1, MANY), id="z", marks=ON_OPENCL),
        pytest.param(Dim3(43, 41, 39), id="xyz", marks=STANDARD),
    ],
)
def test_more_than_65536_groups_run(device: KernelDevice, grid: Dim3) -> None:
    assert_all_run(device, Launch(grid, Dim3(1)))


@FULL
@pytest.mark.parametrize("rows", [1, 2**16], ids=["1d", "2d"])
def test_more_than_2_to_the_32_work_items_run(device: KernelDevice, rows: int) -> None:
    if device.device_class is DeviceClass.INTERPRETER:
        skip_for("the speed for 2^32 work-items")
    if device.has_watchdog and device.device_class is DeviceClass.SMALL_GPU:
        skip_for("a GPU without a watchdog, for 2^32 work-items")
    if rows == 1 and device.description.device_address_bits == 32:
        skip_for("64-bit work-item ids")
    group = min(256, device.kernel(IDS, "tally").group_size_limit)
    assert_all_run(device, Launch(Dim3(2**32 // (rows * group) + 1, rows), Dim3(group)))
