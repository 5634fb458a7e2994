"""OpenCL refuses ranges that are out of bounds, overlapping or misaligned.

Each range lies within a larger buffer of ours, so a driver that accepts one does no harm.
"""

from collections.abc import Callable

import numpy as np
import pytest

from gpuconform.backends import Buffer, ClStatus, KernelDevice
from gpuconform.backends.runtime import Stream, runtime_of
from gpuconform.checks import OpenCLDevice, backends, clause, invalid_input, refused_with, skip_for
from gpuconform_suite.shared.opencl import abandon, api_of

pytestmark = [backends("opencl"), clause("OpenCL API, Buffer Objects")]

SIZE = 4096
Overrun = Callable[[Stream, Buffer, Buffer], None]
OVERRUNS: dict[str, Overrun] = {
    "write": lambda stream, small, _: stream.copy(small, np.zeros(SIZE, np.uint8), SIZE, 1),
    "read": lambda stream, small, _: stream.copy(np.zeros(SIZE, np.uint8), small, SIZE, 0, 1),
    "copy_to": lambda stream, small, large: stream.copy(small, large, SIZE, 1, 0),
    "copy_from": lambda stream, small, large: stream.copy(large, small, SIZE, 0, 1),
    "fill": lambda stream, small, _: stream.fill(small, b"\0", 1, SIZE),
}


@pytest.mark.parametrize("operation", OVERRUNS)
@invalid_input()
def test_range_past_the_end_is_refused(device: KernelDevice, operation: str) -> None:
    small, large = device.allocate(2 * SIZE).view(0, SIZE), device.allocate(2 * SIZE)
    with runtime_of(device).stream() as stream, refused_with(ClStatus.INVALID_VALUE):
        OVERRUNS[operation](stream, small, large)


@invalid_input()
def test_overlapping_copy_is_refused(device: KernelDevice) -> None:
    buffer = device.allocate(SIZE)
    for offset, source_offset in ((0, 99), (99, 0), (50, 50)):
        with refused_with(ClStatus.MEM_COPY_OVERLAP):
            buffer.copy_from(buffer, 100, offset, source_offset)


@invalid_input()
def test_fill_of_partial_patterns_is_refused(opencl: OpenCLDevice) -> None:
    """A misaligned store may fault a GPU, so a fill that is taken waits for good."""
    api, buffer = api_of(opencl).with_new_queue(), opencl.allocate(SIZE)
    never = api.create("clCreateUserEvent", api.context)
    for offset, nbytes in ((2, 16), (4, 18)):
        with refused_with(ClStatus.INVALID_VALUE):
            fill = api.enqueue(
                "clEnqueueFillBuffer", buffer, b"four", 4, offset, nbytes, after=[never]
            )
            abandon(api, buffer, never, fill)


@invalid_input()
def test_misaligned_sub_buffer_is_refused(device: KernelDevice) -> None:
    if device.view_alignment == 1:
        skip_for("an alignment rule for sub-buffers")
    with refused_with(ClStatus.MISALIGNED_SUB_BUFFER_OFFSET):
        device.allocate(SIZE).view(1, 16)
