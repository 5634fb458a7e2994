"""CUDA refuses each launch that the library's launch math refuses."""

from collections.abc import Callable

import pytest

from gpuconform.backends import CuStatus, Kernel, KernelDevice
from gpuconform.checks import backends, clause, invalid_input, made_of, refused_with
from gpuconform.checks.predictions import refused_by_library
from gpuconform.device import Dim3, Launch, LaunchError
from gpuconform_suite.launch.programs import IDS, disarmed

pytestmark = [backends("cuda"), clause("CUDA Driver API, cuLaunchKernel"), made_of(IDS)]

ONE = Dim3(1)
SHAPES: dict[str, Callable[[Kernel], Launch]] = {
    "empty_grid": lambda _: Launch(Dim3(0), ONE),
    "empty_second_axis_of_grid": lambda _: Launch(Dim3(1, 0), ONE),
    "local_size_zero": lambda _: Launch(ONE, Dim3(0)),
    "group_product_above_limit": lambda kernel: Launch(ONE, Dim3(kernel.group_size_limit, 2)),
}


def assert_refused(kernel: Kernel, launch: Launch) -> None:
    with refused_by_library(LaunchError):
        kernel.enqueue(launch)
    with refused_with(CuStatus.INVALID_VALUE, CuStatus.LAUNCH_OUT_OF_RESOURCES):
        kernel.enqueue_unchecked(launch)


@pytest.mark.parametrize("case", SHAPES)
@invalid_input()
def test_invalid_launch_is_refused(device: KernelDevice, case: str) -> None:
    kernel = disarmed(device.kernel(IDS, "idle"))
    assert_refused(kernel, SHAPES[case](kernel))


@invalid_input()
def test_block_above_its_launch_bounds_is_refused(device: KernelDevice) -> None:
    kernel = disarmed(device.kernel(IDS, "idle_in_eights"))
    kernel.enqueue(Launch(ONE, Dim3(8)))
    assert_refused(kernel, Launch(ONE, Dim3(64)))
