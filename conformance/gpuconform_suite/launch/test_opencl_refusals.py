"""Each invalid OpenCL launch gets an error that the standard allows at the device's version."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    backends,
    clause,
    invalid_input,
    made_of,
    needs,
    skip_for,
)
from gpuconform.checks.predictions import as_predicted
from gpuconform.checks.typed import OpenCLKernel
from gpuconform.device import divide_ceil
from gpuconform.kernel import LaunchState, NDRange, launch_faults
from gpuconform_suite.launch.programs import IDS, disarmed
from gpuconform_suite.shared.opencl_table.named import require_named

pytestmark = [backends("opencl"), clause("OpenCL API, clEnqueueNDRangeKernel"), made_of(IDS)]

ONE_ITEM = NDRange(1, (1,), (1,))


def idle(device: OpenCLDevice, name: str = "idle") -> OpenCLKernel:
    return disarmed(device.kernel(IDS, name))


def one_group(*axes: int) -> NDRange:
    return NDRange(len(axes), axes, axes)


def above_device_limit(state: LaunchState) -> NDRange:
    """Return a group that is too large although each of its axes is allowed."""
    width = min(state.axis_limits[0], state.device_limit)
    return one_group(width, state.device_limit // width + 1)


def above_kernel_limit(state: LaunchState) -> NDRange:
    items = state.kernel_limit + 1
    rows = divide_ceil(items, state.axis_limits[0])
    return one_group(divide_ceil(items, rows), rows)


SHAPES: dict[str, Callable[[LaunchState], NDRange]] = {
    "no_dimension": lambda _: NDRange(0, (1,), (1,)),
    "too_many_dimensions": lambda state: one_group(*[1] * (len(state.axis_limits) + 1)),
    "local_size_zero": lambda _: NDRange(1, (4,), (0,)),
    "indivisible_grid": lambda _: NDRange(1, (5,), (2,)),
    "indivisible_second_axis": lambda _: NDRange(2, (2, 5), (2, 2)),
    "group_product_above_limit": above_device_limit,
    "group_above_kernel_limit": above_kernel_limit,
    "offset_overflow": lambda state: NDRange(1, (4,), (1,), (2**state.address_bits - 2,)),
}
REQUIRED_SHAPES = {
    "another_shape": one_group(2, 4),
    "too_few_axes": one_group(4),
}


def launch_as_predicted(kernel: OpenCLKernel, shape: NDRange) -> None:
    with as_predicted(launch_faults(kernel.unvalidated.launch_state(), shape)):
        kernel.unvalidated.enqueue(shape)


@pytest.mark.parametrize("case", SHAPES)
@invalid_input()
def test_invalid_shape_is_refused(opencl: OpenCLDevice, case: str) -> None:
    kernel = idle(opencl)
    launch_as_predicted(kernel, SHAPES[case](kernel.unvalidated.launch_state()))


@pytest.mark.parametrize("case", REQUIRED_SHAPES)
@invalid_input()
def test_required_group_is_enforced(opencl: OpenCLDevice, case: str) -> None:
    launch_as_predicted(idle(opencl, "idle_in_eights"), REQUIRED_SHAPES[case])


@pytest.mark.parametrize("size", [None, (0,), (4, 0)], ids=["null", "zero", "zero_second_axis"])
def test_empty_grid_runs_nothing(opencl: OpenCLDevice, size: tuple[int, ...] | None) -> None:
    """From OpenCL 2.1 it succeeds; before, it is refused."""
    out = Guarded.holding(opencl, np.zeros(1, np.uint32))
    kernel = opencl.kernel(IDS, "idle")
    kernel.set_arguments(out.buffer, np.uint32(1))
    launch_as_predicted(kernel, NDRange(len(size or (0,)), size))
    assert_exact(out.read(), 0, "the output of a launch with no work-item")


@STANDARD  # It crashes most drivers, and a new worker is costly.
@invalid_input()
def test_null_kernel_is_refused(opencl: OpenCLDevice) -> None:
    call = idle(opencl).unvalidated
    call.pointer = None
    with as_predicted(launch_faults(replace(call.launch_state(), valid_kernel=False), ONE_ITEM)):
        call.enqueue(ONE_ITEM)


@invalid_input()
def test_unset_argument_is_refused(opencl: OpenCLDevice) -> None:
    kernel = opencl.kernel(IDS, "idle").program.kernel("idle")
    kernel.set_argument(1, np.uint32(0))
    launch_as_predicted(kernel, ONE_ITEM)


@invalid_input()
def test_queue_of_another_context_is_refused(opencl: OpenCLDevice) -> None:
    try:
        other = type(opencl)(opencl.handle)
    except DriverError:
        skip_for("a second context")  # As in NVIDIA's exclusive mode.
    call = idle(opencl).unvalidated
    with as_predicted(launch_faults(replace(call.launch_state(), same_context=False), ONE_ITEM)):
        call.enqueue(ONE_ITEM, other.queue)
        other.synchronize()


@needs("images")
@clause("OpenCL API, clCreateImage")
@invalid_input()
def test_oversized_image_never_reaches_a_launch(opencl: OpenCLDevice) -> None:
    """With one device in the context, the image's creation is what must fail."""
    require_named(opencl, "image_wider_than_the_limit_is_refused")
