"""Sub-groups have the sizes that the driver tells, and the functions that extensions add."""

from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
    pick,
    skip_for,
    sub_case,
)
from gpuconform.checks.typed import OpenCLKernel
from gpuconform_suite.concurrency.sub_group_calls import CALLS, FACTS, Call, source_for
from gpuconform_suite.shared.opencl import api_of

pytestmark = [STANDARD, clause("OpenCL C, Sub-Group Functions")]

GROUPS = 3
PLAIN = "cl_khr_subgroups"


def kernel_for(
    device: OpenCLDevice, extension: str, calls: list[Call], attribute: str = ""
) -> OpenCLKernel:
    source = source_for(extension, calls, attribute)
    newer = device.in_newer_language(source, PLAIN, "__opencl_c_subgroups")
    return device.kernel(newer or skip_for(PLAIN), "lanes")


def launch(kernel: OpenCLKernel, group: int, calls: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the values and the rows of results, both by group and then by work-item."""
    device = kernel.device
    values = np.random.default_rng(group).integers(-(2**20), 2**20, (GROUPS, group), np.int32)
    out = Guarded(device, np.int32, (len(FACTS) + calls, GROUPS, group))
    device.api.execute(kernel, values.size, out.buffer, device.upload(values), group=group)
    return values, out.read().swapaxes(0, 1)


def compare(call: Call, row: int, values: NDArray[Any], results: NDArray[Any]) -> None:
    for own_values, rows in zip(values, results, strict=True):
        for sub_group in np.unique(rows[0]):
            members = np.flatnonzero(rows[0] == sub_group)
            members = members[np.argsort(rows[1, members])]
            if members.size != rows[3, 0]:  # Shuffles count by the size of a whole sub-group.
                continue
            if call.is_divergent:
                members = members[own_values[members] & 1 == 1]
            if members.size:
                x, got = own_values[members], rows[row, members]
                wanted = call.model(x)
                defined = np.where(np.ma.getmaskarray(wanted), got, wanted)
                assert_exact(got, defined, call.code, {"x": x})


@pytest.mark.parametrize(
    "extension",
    [
        pytest.param(name, marks=[made_of(source_for(name, calls)), needs(*{name} - {PLAIN})])
        for name, calls in CALLS.items()
    ],
)
def test_sub_group_functions_of(opencl: OpenCLDevice, extension: str) -> None:
    calls = CALLS[extension]
    kernel = kernel_for(opencl, extension, calls)
    values, results = launch(kernel, min(64, kernel.group_size_limit), len(calls))
    if results[0, 3, 0] < 2 and extension != PLAIN:
        skip_for("sub-groups of more than one work-item")
    for row, call in enumerate(calls, len(FACTS)):
        sub_case(call.code, compare, call, row, values, results)


def check_sizes(kernel: OpenCLKernel, group: int) -> int:
    """Hold what work-items are told to each other and to the host's query. Return the size."""
    api, results = kernel.device.api, launch(kernel, group)[1]
    told = []
    for asked in (cl.KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, cl.KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE):
        answer = np.zeros(1, np.uintp)
        sizes = answer.nbytes, (group,), answer.nbytes, answer, None
        api.clGetKernelSubGroupInfo(kernel, api.device, asked, *sizes)
        told.append(int(answer[0]))
    for numbers, _, sizes_told, most, count, enqueued in results:
        assert_exact(most, told[0], "get_max_sub_group_size, against the host's query")
        assert_exact(count, told[1], "get_num_sub_groups, against the host's query")
        assert_exact(enqueued, told[1], "get_enqueued_num_sub_groups")
        assert_exact(np.unique(numbers), np.arange(told[1]), "the sub-groups' ids")
        members = np.bincount(numbers)
        assert_exact(sizes_told, members[numbers], "get_sub_group_size, against the members")
        assert_exact(members[:-1], told[0], "the sizes of all sub-groups but the last")
    return told[0]


@made_of(source_for(PLAIN, []))
def test_sub_group_sizes_are_those_told(opencl: OpenCLDevice) -> None:
    api_of(opencl, (2, 1))
    kernel = kernel_for(opencl, PLAIN, [])
    for group in pick([64], [64, 100], [64, 100, 1, 7, 33, 256]):
        sub_case(f"groups of {group}", check_sizes, kernel, min(group, kernel.group_size_limit))


@needs("cl_intel_required_subgroup_size")
@made_of(source_for(PLAIN, []))
def test_required_sub_group_size_is_kept(opencl: OpenCLDevice) -> None:
    def check(size: int) -> None:
        kernel = kernel_for(
            opencl, PLAIN, [], f"__attribute__((intel_reqd_sub_group_size({size})))"
        )
        assert_equal(check_sizes(kernel, 2 * size), size, "the size of a sub-group")

    api = api_of(opencl, (2, 1))
    answer = api.query("clGetDeviceInfo", api.device, cl.DEVICE_SUB_GROUP_SIZES_INTEL)
    wanted = pick({8}, {8, 16}, {4, 8, 16, 32, 64}) & {*np.frombuffer(answer, np.uintp).tolist()}
    for size in sorted(wanted) or skip_for("sub-groups of 8 or 16"):
        sub_case(f"sub-groups of {size}", check, size)
