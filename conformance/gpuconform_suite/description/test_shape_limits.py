"""Each limit on groups and grids works at its value, and is refused beyond it."""

import numpy as np
import pytest

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.checks import (
    FULL,
    Guarded,
    assert_exact,
    backends,
    clause,
    invalid_input,
    made_of,
    refused_with,
    skip_for,
)
from gpuconform.device import Dim3, Launch
from gpuconform_suite.description.programs import LIMITS
from gpuconform_suite.description.stated import stated

pytestmark = [
    clause("OpenCL API, clEnqueueNDRangeKernel", cuda="CUDA Driver API, cuLaunchKernel"),
    made_of(LIMITS),
]

ONE = Dim3(1)
EACH_AXIS = pytest.mark.parametrize("axis", Dim3._fields)


@pytest.fixture
def kernel(device: KernelDevice) -> Kernel:
    return device.kernel(LIMITS, "number_items")


def along(axis: str, size: int) -> Dim3:
    return ONE._replace(**{axis: size})


def group_limits(kernel: Kernel) -> Dim3:
    return stated(kernel.device.description.thread_dim_limit, "limits on a group's axes")


def grid_limit(kernel: Kernel, axis: str) -> int:
    return stated(kernel.device.description.block_dim_limit, "grid limits")["xyz".index(axis)]


def assert_runs(kernel: Kernel, launch: Launch) -> None:
    items = launch.threads.volume
    out = Guarded(kernel.device, np.uint32, items)
    kernel.launch(launch, out.buffer, np.uint32(items))
    assert_exact(out.read(), np.arange(items), f"the work-items of a group of {launch.threads}")


def assert_refused(kernel: Kernel, launch: Launch) -> None:
    kernel.set_arguments(kernel.device.allocate(4), np.uint32(0))
    with refused_with(*kernel.device.backend.refusals.oversized_group):
        kernel.enqueue_unchecked(launch)


def test_group_size_works_at_the_limit(kernel: Kernel) -> None:
    """The group is spread over two axes where it can be. ``launch`` checks one beyond it."""
    items = kernel.group_size_limit
    widths = range(min(group_limits(kernel).x, max(items // 2, 1)), 0, -1)
    width = next(width for width in widths if items % width == 0)
    assert_runs(kernel, Launch(ONE, Dim3(width, min(items // width, group_limits(kernel).y))))


@EACH_AXIS
def test_group_axis_works_at_the_limit(kernel: Kernel, axis: str) -> None:
    size = min(getattr(group_limits(kernel), axis), kernel.group_size_limit)
    assert_runs(kernel, Launch(ONE, along(axis, size)))


@EACH_AXIS
@invalid_input()
def test_group_axis_beyond_the_limit_is_refused(kernel: Kernel, axis: str) -> None:
    assert_refused(kernel, Launch(ONE, along(axis, getattr(group_limits(kernel), axis) + 1)))


@backends("cuda")
@pytest.mark.parametrize("axis", [pytest.param("x", marks=FULL), "y", "z"])
def test_grid_axis_works_at_the_limit(kernel: Kernel, axis: str) -> None:
    if axis == "x" and kernel.device.has_watchdog:
        skip_for("a GPU without a watchdog, for 2^31 blocks")
    assert_runs(kernel, Launch(along(axis, grid_limit(kernel, axis)), ONE))


@backends("cuda")
@EACH_AXIS
@invalid_input()
def test_grid_axis_beyond_the_limit_is_refused(kernel: Kernel, axis: str) -> None:
    assert_refused(kernel, Launch(along(axis, grid_limit(kernel, axis) + 1), ONE))
