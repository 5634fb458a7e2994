"""OpenCL refuses ranges that are out of bounds, overlapping or misaligned."""

from gpuconform.checks import OpenCLDevice, clause, invalid_input
from gpuconform_suite.shared.opencl_table.named import each_named, require_named

pytestmark = [clause("OpenCL API, Buffer Objects"), invalid_input()]


@each_named("range_past_the_end_is_refused")
def test_range_past_the_end_is_refused(opencl: OpenCLDevice, name: str) -> None:
    require_named(opencl, name)


def test_overlapping_copy_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "overlapping_copy_is_refused")


def test_fill_of_partial_patterns_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "fill_of_partial_patterns_is_refused")


def test_misaligned_sub_buffer_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "misaligned_sub_buffer_is_refused")
