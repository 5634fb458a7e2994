"""Sub-group, warp and work-group functions give every lane its result."""

import numpy as np
import pytest

from gpuconform.backends import Kernel
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    made_of,
    needs,
    pick,
    skip_for,
    sub_case,
)
from gpuconform.device import Dim3, Launch
from gpuconform_suite.concurrency.collectives import RESULTS, ROWS, WARPS, Values, source_of

GROUPS = 6
VOTES = ["any", "all"]
REDUCTIONS = ["reduce_add", "reduce_min", "reduce_max"]
SCANS = [name for name in RESULTS if name.startswith("scan")]
SHUFFLES = [name for name in RESULTS if "shuffle" in name]
SHUFFLE, BALLOT = "cl_khr_subgroup_shuffle", "cl_khr_subgroup_ballot"
FIRST_CAPABILITY = {"match_any": (7, 0), **dict.fromkeys(REDUCTIONS, (8, 0))}


def draw_values(group: int) -> Values:
    """Return a row for each group. The first three give each vote both of its outcomes."""
    values = np.random.default_rng(group).integers(-(2**20), 2**20, (GROUPS, group), np.int32)
    values[0] *= 16
    values[1:3] |= 1
    values[2, -1] = 32
    return values


def check_collective(kernel: Kernel, name: str, group: int) -> None:
    sub_case(f"groups of {group}", check_group_size, kernel, name, group)


def check_group_size(kernel: Kernel, name: str, group: int) -> None:
    device, group = kernel.device, min(group, kernel.group_size_limit)
    values = draw_values(group)
    out = Guarded(device, np.int32, (len(ROWS), GROUPS, group))
    kernel.launch(Launch(Dim3(GROUPS), Dim3(group)), out.buffer, device.upload(values))
    for own_values, rows in zip(values, out.read().swapaxes(0, 1), strict=True):
        sub_groups, lanes = rows[ROWS["sub_group"]], rows[ROWS["lane"]]
        for sub_group in np.unique(sub_groups):
            members = np.flatnonzero(sub_groups == sub_group)
            members = members[np.argsort(lanes[members])]
            where = f"sub-group {sub_group} of a group of {group}"
            assert_exact(lanes[members], np.arange(members.size), f"the lanes of {where}")
            inputs = own_values[members]
            expected = RESULTS[name](inputs)
            assert_exact(rows[ROWS[name], members], expected, f"{name} in {where}", {"x": inputs})


@clause("OpenCL C, Sub-Group Functions")
@pytest.mark.parametrize(
    "name",
    [
        *("size", "broadcast", "barrier", *VOTES, *REDUCTIONS, *SCANS),
        pytest.param("shuffle", marks=needs(SHUFFLE)),
        pytest.param("ballot", marks=needs(BALLOT)),
    ],
)
@made_of(source_of("sub_groups.kernel"))
def test_sub_group_function(opencl: OpenCLDevice, name: str) -> None:
    optional = {"HAS_SHUFFLE": SHUFFLE, "HAS_BALLOT": BALLOT}
    defines = {macro: int(name in opencl.capabilities) for macro, name in optional.items()}
    features = "cl_khr_subgroups", "__opencl_c_subgroups"
    source = opencl.in_newer_language(source_of("sub_groups.kernel", **defines), *features)
    kernel = opencl.kernel(source or skip_for(features[0]), "sub_groups")
    for group in pick([64], [64, 100], [64, 100, 1, 7, 256]):
        check_collective(kernel, name, group)


@STANDARD
@clause("OpenCL C, Work-group Collective Functions")
@pytest.mark.parametrize("name", ["broadcast", *VOTES, *REDUCTIONS, *SCANS])
@made_of(source_of("work_groups.kernel"))
def test_work_group_function(opencl: OpenCLDevice, name: str) -> None:
    feature = "__opencl_c_work_group_collective_functions"
    source = opencl.in_newer_language(source_of("work_groups.kernel"), feature) or skip_for(feature)
    for group in pick([100], [100], [100, 1, 7, 256]):
        check_collective(opencl.kernel(source, "work_groups"), name, group)


@clause("CUDA Programming Guide, Warp Vote, Match, Reduce and Shuffle Functions")
@pytest.mark.parametrize(
    "name", ["size", "broadcast", "barrier", "ballot", "match_any", *VOTES, *REDUCTIONS, *SHUFFLES]
)
@made_of(WARPS)
def test_warp_function(cuda: CudaDevice, name: str) -> None:
    first = FIRST_CAPABILITY.get(name, (0, 0))
    if (cuda.description.cuda_compute_capability or first) < first:
        skip_for("compute capability {}.{}".format(*first))
    for group in (32, 96, 512):
        check_collective(cuda.kernel(WARPS, "warps"), name, group)


@clause("CUDA Programming Guide, Synchronization Functions")
@pytest.mark.parametrize("name", ["count", *VOTES])
@made_of(WARPS)
def test_voting_barrier(cuda: CudaDevice, name: str) -> None:
    for group in (1, 33, 100, 512):
        check_collective(cuda.kernel(WARPS, "blocks"), name, group)
