"""Every work-item runs exactly once, and is told the right ids, sizes and offsets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    examples,
    made_of,
    needs,
    note,
    pick,
    skip_for,
    sub_case,
)
from gpuconform.device import Dim3, Launch, calculate_dimensionality, thread_dim_ok
from gpuconform.kernel import NDRange
from gpuconform_suite.launch.programs import IDS
from gpuconform_suite.launch.recording import FACTS, Recording

pytestmark = [
    clause("OpenCL C, Work-Item Functions", cuda="CUDA Programming Guide, Thread Hierarchy"),
    examples(smoke=3, standard=4, full=150),
    made_of(IDS),
]

DIMENSIONS = pytest.mark.parametrize("dimensions", [1, 2, 3], ids="{}d".format)
THREE_DIMENSIONS_FIRST = pytest.mark.parametrize(
    "dimensions",
    [pytest.param(1, marks=STANDARD), pytest.param(2, marks=STANDARD), 3],
    ids="{}d".format,
)
Triple = tuple[int, int, int]
grids = st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3))
groups = st.tuples(st.integers(1, 70), st.integers(1, 5), st.integers(1, 3))
offsets = st.tuples(*[st.sampled_from([1, 0, 7, 65535, 65536, 2**24 + 1, 2**30])] * 3)
# Some drivers compile a kernel again for each group shape, so few shapes are used.
SMALL_GROUP = (3, 2, 2)


def fitted(kernel: Kernel, group: Triple, dimensions: int) -> Dim3:
    """Halve the longest axis of a drawn group until this kernel can have it."""
    axes = list(group[:dimensions])
    description, limit = kernel.device.description, kernel.group_size_limit
    while max(axes) > 1 and not thread_dim_ok(description, Dim3(*axes), limit):
        axes[axes.index(max(axes))] //= 2
    return Dim3(*axes)


@DIMENSIONS
@given(grid=grids, group=pick(st.just((37, 3, 2)), groups, groups))
def test_work_items_run_once_with_their_ids(
    device: KernelDevice, dimensions: int, grid: Triple, group: Triple
) -> None:
    kernel = device.kernel(IDS, "record")
    launch = Launch(Dim3(*grid[:dimensions]), fitted(kernel, group, dimensions))
    recording = Recording(kernel, launch.global_size)
    kernel.enqueue(launch)
    recording.assert_right(launch.threads)


@STANDARD
@given(elements=st.integers(1, 600))
def test_calculated_launch_covers_the_elements(device: KernelDevice, elements: int) -> None:
    kernel = device.kernel(IDS, "record")
    launch = calculate_dimensionality(
        device.description, elements, min(64, kernel.group_size_limit)
    )
    assert 0 <= launch.global_size.x - elements < launch.threads.x
    recording = Recording(kernel, launch.global_size)
    kernel.enqueue(launch)
    recording.assert_right(launch.threads)


@STANDARD
def test_axis_may_be_a_variable(device: KernelDevice) -> None:
    facts = Guarded(device, np.uint64, (6, 3, len(FACTS)))
    launch = Launch(Dim3(3), Dim3(2))
    device.kernel(IDS, "record_in_loop").launch(launch, facts.buffer)
    unused = [0, 0, 0, 1, 1, 1, 0, 3]
    expected = [[[i, i % 2, i // 2, 6, 2, 3, 0, 3], unused, unused] for i in range(6)]
    assert_exact(facts.read(), expected, f"each work-item's {', '.join(FACTS)}")


@THREE_DIMENSIONS_FIRST
@examples(smoke=6, standard=20, full=150)
@given(grid=grids, offset=offsets)
def test_offset_shifts_the_global_ids(
    opencl: OpenCLDevice, dimensions: int, grid: Triple, offset: Triple
) -> None:
    kernel = opencl.kernel(IDS, "record")
    launch = Launch(Dim3(*grid[:dimensions]), fitted(kernel, SMALL_GROUP, dimensions))
    recording = Recording(kernel, launch.global_size)
    sizes = launch.global_size[:dimensions], launch.threads[:dimensions], offset[:dimensions]
    kernel.unvalidated.enqueue(NDRange(dimensions, *sizes))
    recording.assert_right(launch.threads, dimensions, (*offset[:dimensions], 0, 0)[:3])


@STANDARD
@pytest.mark.parametrize("power", [31, 32, 40], ids="2_to_the_{}".format)
def test_ids_pass(opencl: OpenCLDevice, power: int) -> None:
    """The offset puts that power in the middle of the grid, along each axis in turn."""
    if opencl.handle.address_bits <= power:
        skip_for("64-bit addresses")
    kernel = opencl.kernel(IDS, "record")
    launch = Launch(Dim3(2, 2, 2), fitted(kernel, SMALL_GROUP, 3))

    def check(offset: tuple[int, ...]) -> None:
        recording = Recording(kernel, launch.global_size)
        kernel.unvalidated.enqueue(NDRange(3, launch.global_size, launch.threads, offset))
        recording.assert_right(launch.threads, 3, offset)

    for axis in Dim3._fields:
        sub_case(axis, check, Dim3(0, 0, 0)._replace(**{axis: 2**power - 1}))


@clause("OpenCL API, Executing Kernels")
@THREE_DIMENSIONS_FIRST
def test_driver_picks_a_group_that_divides_the_grid(opencl: OpenCLDevice, dimensions: int) -> None:
    kernel, size = opencl.kernel(IDS, "record"), Dim3(*(42, 5, 3)[:dimensions])
    recording = Recording(kernel, size)
    kernel.unvalidated.enqueue(NDRange(dimensions, size[:dimensions]))
    recording.assert_visited_once()
    group = recording.first_group()
    note("group", group)
    uniform = all(part and whole % part == 0 for part, whole in zip(group, size, strict=True))
    assert uniform, f"the driver picked groups of {group} for a grid of {size}"
    recording.assert_right(group, dimensions)


@needs("non_uniform_groups")
@clause("OpenCL API, Executing Kernels: non-uniform work-groups")
@given(size=st.tuples(st.integers(4, 20), st.integers(2, 7), st.integers(2, 5)))
def test_last_group_may_be_smaller(opencl: OpenCLDevice, size: Triple) -> None:
    kernel = opencl.kernel(opencl.in_newer_language(IDS) or skip_for("OpenCL C 2.0"), "record")
    group = fitted(kernel, SMALL_GROUP, 3)
    recording = Recording(kernel, Dim3(*size))
    kernel.unvalidated.enqueue(NDRange(3, size, group))
    recording.assert_right(group)
