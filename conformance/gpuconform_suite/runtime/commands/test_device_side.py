"""Kernels pass packets through pipes, and launch kernels of their own."""

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
)
from gpuconform.loader import Source
from gpuconform_suite.shared.opencl import newer

PIPES = Source.from_fixture("runtime/pipes.ocl")
CHILDREN = Source.from_fixture("runtime/children.ocl")
WAYS = ("alone", "reserved", "reserved_by_group")
COUNT = 32

pytestmark = STANDARD


@clause("OpenCL C, Pipe Functions")
@pytest.mark.parametrize("way", WAYS)
@made_of(PIPES)
def test_pipe_delivers_each_packet_once(opencl: OpenCLDevice, way: str) -> None:
    api, source = opencl.api, newer(opencl, PIPES, "__opencl_c_pipes")
    pipe = api.create("clCreatePipe", api.context, 0, 4, 2 * COUNT, None)
    asked = cl.PIPE_PACKET_SIZE, cl.PIPE_MAX_PACKETS
    told = [api.number("clGetPipeInfo", pipe, parameter) for parameter in asked]
    assert_equal(told, [4, 2 * COUNT], "the size and the number of packets")
    code, group = np.uint32(WAYS.index(way)), 8 if way == "reserved_by_group" else 1
    counts, packets = Guarded(opencl, np.uint32, 2), Guarded(opencl, np.uint32, COUNT)
    # A device need only allow one reservation at a time for each work-item.
    api.execute(opencl.kernel(source, "send"), COUNT, pipe, code, group=group)
    api.execute(opencl.kernel(source, "count"), 1, pipe, counts.buffer)
    api.execute(opencl.kernel(source, "receive"), COUNT, pipe, code, packets.buffer, group=group)
    assert_exact(counts.read(), [COUNT, 2 * COUNT], "the packets in the pipe, and its room")
    assert_exact(np.sort(packets.read()), 3 * np.arange(COUNT) + 1, "the packets")


@clause("OpenCL C, Enqueuing Kernels")
@made_of(CHILDREN)
def test_kernel_launches_children_in_order(opencl: OpenCLDevice) -> None:
    api, source = opencl.api, newer(opencl, CHILDREN, "__opencl_c_device_enqueue")
    bits = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl.QUEUE_ON_DEVICE | cl.QUEUE_ON_DEVICE_DEFAULT
    properties = np.array([cl.QUEUE_PROPERTIES, bits, 0], np.uint64)
    queue = api.create("clCreateCommandQueueWithProperties", api.context, api.device, properties)
    is_3_0 = opencl.version >= (3, 0)
    if (
        is_3_0
        and api.limit(cl.DEVICE_DEVICE_ENQUEUE_CAPABILITIES) & cl.DEVICE_QUEUE_REPLACEABLE_DEFAULT
    ):
        api.clSetDefaultDeviceCommandQueue(api.context, api.device, queue)
    before = np.arange(COUNT, dtype=np.uint32)
    values, status = Guarded.holding(opencl, before), Guarded(opencl, np.int32, 4)
    api.execute(opencl.kernel(source, "parent"), 1, values.buffer, status.buffer, np.uint32(COUNT))
    assert_exact(status.read(), 0, "the statuses of the kernel's calls")
    assert_exact(values.read(), 3 * before + 7, "the children's results")
