"""Properties of gpuconform's own launch math. No driver takes part."""

from hypothesis import given
from hypothesis import strategies as st

from gpuconform.checks import assert_equal, examples, library
from gpuconform.device import (
    DeviceDescription,
    Dim3,
    block_dim_ok,
    calculate_dimensionality,
    divide_ceil,
    thread_dim_ok,
)
from gpuconform.kernel import LaunchState, NDRange, launch_faults

pytestmark = [*library("launch math"), examples(smoke=25, standard=200, full=2000)]

AXES, GRID = Dim3(1024, 1024, 64), Dim3(2**31 - 1, 65535, 65535)
GPU = DeviceDescription(thread_dim_limit=AXES, block_dim_limit=GRID, threads_per_block_limit=1024)
Triple = tuple[int, int, int]
edges = st.sampled_from([1, 0, 2, 16, 64, 65, 1024, 1025, 65535, 65536, 2**31, 2**32, 2**63])
triples = st.tuples(edges, edges, edges)
kernel_limits = st.integers(1, 1024)


@given(dividend=st.integers(0, 2**70), divisor=st.integers(1, 2**70))
def test_library_ceiling_is_exact(dividend: int, divisor: int) -> None:
    parts = divide_ceil(dividend, divisor)
    assert (parts - 1) * divisor < dividend <= parts * divisor


@given(elements=st.integers(1, 2**30), kernel_limit=kernel_limits)
def test_library_dimensionality_covers_with_no_spare_group(
    elements: int, kernel_limit: int
) -> None:
    blocks, threads = calculate_dimensionality(GPU, elements, kernel_limit)
    assert_equal(threads, Dim3(min(elements, kernel_limit)), "the group")
    assert (blocks.volume - 1) * threads.x < elements <= blocks.volume * threads.x


@given(group=triples, kernel_limit=kernel_limits)
def test_library_group_validation_agrees_with_the_standard(
    group: Triple, kernel_limit: int
) -> None:
    state = LaunchState(
        version=(3, 1), axis_limits=AXES, device_limit=1024, kernel_limit=kernel_limit
    )
    allowed = not launch_faults(state, NDRange(3, group, group))
    assert_equal(thread_dim_ok(GPU, Dim3(*group), kernel_limit), allowed, "whether the group fits")
    assert not thread_dim_ok(DeviceDescription(), Dim3(*group)), "unknown limits accept a group"


@given(grid=triples)
def test_library_grid_validation_holds_each_axis(grid: Triple) -> None:
    x, y, z = grid
    allowed = 0 < x < 2**31 and 0 < y < 2**16 and 0 < z < 2**16
    assert_equal(block_dim_ok(GPU, Dim3(*grid)), allowed, "whether the grid fits")
