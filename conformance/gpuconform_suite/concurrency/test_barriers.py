"""Barriers order a group's accesses to local and global memory, however few items take part."""

import numpy as np
import pytest

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.checks import (
    FULL,
    STANDARD,
    Guarded,
    assert_exact,
    backends,
    clause,
    made_of,
    pick,
    sized,
    sub_case,
)
from gpuconform.device import Dim3, Launch, thread_dim_ok
from gpuconform.kernel import LocalMemory
from gpuconform_suite.concurrency import barriers

pytestmark = [
    clause(
        "OpenCL C, Synchronization Functions",
        cuda="CUDA Programming Guide, Synchronization Functions",
    ),
    made_of(barriers.SOURCE),
]

# Each shape of each kernel is another compilation on some drivers.
ODD, CUBE, LARGEST = Dim3(100), Dim3(8, 3, 2), Dim3(barriers.MOST_ITEMS)
SHAPES = [
    pytest.param(ODD, id="100"),
    pytest.param(CUBE, id="8x3x2", marks=STANDARD),
    pytest.param(LARGEST, id="largest", marks=STANDARD),
    *(pytest.param(Dim3(x), id=str(x), marks=FULL) for x in (1, 2, 7, 32, 33, 64, 256)),
    pytest.param(Dim3(16, 16), id="16x16", marks=FULL),
]
ORACLES = [
    barriers.rotate_values,
    barriers.one_cell,
    barriers.reverse_in_global,
    pytest.param(barriers.tree_sum, marks=STANDARD),
    pytest.param(barriers.repeated_scan, marks=STANDARD),
    pytest.param(barriers.branch_by_group, marks=STANDARD),
    pytest.param(barriers.async_copies, marks=[STANDARD, backends("opencl")]),
]


def fitted(kernel: Kernel, shape: Dim3) -> Dim3:
    """Shorten the longest axis until the kernel can run such a group."""
    sides = list(shape)
    while max(sides) > 1 and not thread_dim_ok(
        kernel.device.description, Dim3(*sides), kernel.group_size_limit
    ):
        sides[sides.index(max(sides))] -= 1
    return Dim3(*sides)


def active_counts(items: int) -> list[int]:
    wanted = {1, 2, 3, 31, 32, 33, 64, 65, items // 2, items - 1, items}
    return sorted(count for count in wanted if 0 < count <= items)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("oracle", ORACLES)
def test_barrier(device: KernelDevice, oracle: barriers.Oracle, shape: Dim3) -> None:
    kernel = device.kernel(barriers.SOURCE, oracle.__name__)
    threads = fitted(kernel, shape)
    groups = sized(device, pick(24, 60, 600), interpreter=3)
    scratch = [LocalMemory(4 * threads.volume)] if oracle is barriers.tree_sum else []

    def check(turn: int, active: int) -> None:
        rounds = 1 + turn % sized(device, 6, interpreter=2)
        rows = np.random.default_rng(turn).integers(
            2**32, None, (groups, threads.volume), np.uint32
        )
        data = Guarded.holding(device, rows)
        counts = np.uint32(active), np.uint32(rounds)
        kernel.launch(Launch(Dim3(groups), threads), data.buffer, *counts, *scratch)
        oracle(rows, active, rounds)
        what = f"[group, item] after {rounds} rounds with {active} of {threads.volume} items active"
        assert_exact(data.read(), rows, what)

    for turn, active in enumerate(active_counts(threads.volume)):
        sub_case(f"{active} active", check, turn, active)
