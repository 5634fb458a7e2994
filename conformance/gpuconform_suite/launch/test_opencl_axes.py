"""OpenCL's work-item functions past the last axis, and those that count along all axes."""

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    made_of,
    skip_for,
    sub_case,
)
from gpuconform.loader import Source

SOURCE = Source.from_fixture("launch/any_axis.ocl")
FUNCTIONS = {
    **dict.fromkeys(("global_id", "local_id", "group_id"), 0),
    **dict.fromkeys(("global_size", "local_size", "num_groups"), 1),
    "global_offset": 0,
}

pytestmark = [STANDARD, clause("OpenCL C, Work-Item Functions"), made_of(SOURCE)]


@pytest.mark.parametrize("form", ["constant", "variable"])
def test_axis_past_the_last_has_one_work_item(opencl: OpenCLDevice, form: str) -> None:
    api, kernel = opencl.api, opencl.kernel(SOURCE, "past_the_last")
    for axis in (1, 2, 3, 4, 7) if form == "variable" else (1,):
        out = Guarded(opencl, np.uint32, (2, len(FUNCTIONS)))
        api.set_arguments(kernel, out.buffer, np.uint32(axis))
        api.run("clEnqueueNDRangeKernel", kernel, 1, (5,), (6,), (2,))
        what = f"axis {axis if form == 'variable' else 3} of a launch along one"
        got = out.read()[int(form == "variable")]
        for (name, expected), value in zip(FUNCTIONS.items(), got, strict=True):
            label = f"get_{name}, {what}"
            sub_case(label, assert_exact, np.array([value]), expected, label)


def test_linear_ids_count_along_every_axis(opencl: OpenCLDevice) -> None:
    source = opencl.in_newer_language(SOURCE) or skip_for("OpenCL C 2.0")
    kernel, size, group = opencl.kernel(source, "linear"), (6, 4, 4), (3, 2, 2)
    out = Guarded(opencl, np.uint32, (*size[::-1], 5))
    opencl.api.set_arguments(kernel, out.buffer)
    opencl.api.run("clEnqueueNDRangeKernel", kernel, 3, (5, 1, 9), size, group)
    ids, told = np.indices(size[::-1]), out.read()
    assert_exact(told[..., 0], np.ravel_multi_index(tuple(ids), size[::-1]), "the global ids")
    within = np.ravel_multi_index(tuple(ids), group[::-1], mode="wrap")
    assert_exact(told[..., 1], within, "the local ids")
    assert_exact(told[..., 2:], group, "the enqueued local size")
