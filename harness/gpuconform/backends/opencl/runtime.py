"""OpenCL's further queues, and its buffers that involve host memory."""

from typing import TYPE_CHECKING, cast

import numpy as np
import pyopencl as cl

from gpuconform.backends.interface import Program
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.memory import OpenCLBuffer
from gpuconform.backends.opencl.program import OpenCLProgram
from gpuconform.backends.opencl.queue import Queue
from gpuconform.backends.opencl.stream import OpenCLStream
from gpuconform.backends.runtime import Bytes, Runtime

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice


class OpenCLRuntime(Runtime):
    def __init__(self, device: "OpenCLDevice") -> None:
        self.device = device

    def stream(self) -> OpenCLStream:
        return OpenCLStream(self.device, self._queue())

    def blocking_stream(self) -> OpenCLStream:
        """Create a stream whose reads, writes and maps are blocking calls."""
        return OpenCLStream(self.device, self._queue(), blocking=True)

    @driver_errors()
    def out_of_order_stream(self) -> OpenCLStream | None:
        """Create a stream that only events order, if the device has such queues."""
        out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        if not self.device.handle.queue_properties & out_of_order:
            return None
        return OpenCLStream(self.device, self._queue(out_of_order))

    @driver_errors()
    def pinned(self, nbytes: int) -> Bytes:
        # OpenCL has no call for this. A mapped ALLOC_HOST_PTR buffer is what vendors pin.
        buffer = cl.Buffer(self.device.context, cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        queue = self.device.queue.handle
        view, _ = cl.enqueue_map_buffer(queue, buffer, access, 0, (nbytes,), np.uint8)
        return cast(Bytes, view)

    @driver_errors()
    def buffer_from(self, host: Bytes, *flags: str) -> OpenCLBuffer:
        """Create a buffer from host memory, with flags named as ``USE_HOST_PTR`` is."""
        bits = sum(getattr(cl.mem_flags, flag) for flag in flags)
        handle = cl.Buffer(self.device.context, bits, hostbuf=host)
        return OpenCLBuffer(self.device.queue, handle, host.nbytes)

    def create_and_release_kernel(self, program: Program, name: str) -> None:
        """Go round pyopencl, which keeps some generated code for every kernel it has wrapped."""
        handle = cast(OpenCLProgram, program).handle.int_ptr
        raw.call("clReleaseKernel", raw.create("clCreateKernel", handle, name.encode()))

    def _queue(self, properties: int = 0) -> Queue:
        return Queue(self.device.context, self.device.handle, properties)


open_runtime = OpenCLRuntime
