"""A kernel's calls with no validation of ours or pyopencl's, for checks of the driver's own."""

import ctypes
from typing import TYPE_CHECKING

from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.memory import OpenCLObject
from gpuconform.backends.opencl.queue import Queue
from gpuconform.kernel import LaunchState, NDRange
from gpuconform.kernel.argument_rules import RawValue

if TYPE_CHECKING:
    from gpuconform.backends.opencl.kernel import OpenCLKernel

# A driver that trusts a wrong size must still read memory that is ours.
_SPARE_BYTES = 256


class RawKernel:
    def __init__(self, kernel: "OpenCLKernel") -> None:
        self._kernel = kernel
        self.pointer: int | None = kernel.pointer

    def set_arg(self, index: int, size: int, value: RawValue) -> None:
        """Call ``clSetKernelArg``, then spoil the value, which the driver must have copied."""
        data = raw.handle_bytes(value.handle) if isinstance(value, OpenCLObject) else value
        copy = None
        if isinstance(data, bytes):
            copy = ctypes.create_string_buffer(data, max(size, len(data)) + _SPARE_BYTES)
        raw.call("clSetKernelArg", self.pointer, index, size, copy)
        if copy is not None:
            ctypes.memset(copy, 0, len(copy))

    def enqueue(self, shape: NDRange, queue: Queue | None = None) -> None:
        """Call ``clEnqueueNDRangeKernel``, by default on the device's own queue."""
        sizes = map(raw.size_array, (shape.offset, shape.global_size, shape.local_size))
        (queue or self._kernel.device.queue).launch(self.pointer, shape.dimensions, *sizes)

    def launch_state(self) -> LaunchState:
        """Return the limits by which to predict a launch of uniform groups."""
        device = self._kernel.device
        return LaunchState(
            version=device.version,
            axis_limits=tuple(device.handle.max_work_item_sizes),
            device_limit=device.handle.max_work_group_size,
            kernel_limit=self._kernel.group_size_limit,
            address_bits=device.handle.address_bits,
            required_group=self._kernel.required_group,
            arguments_specified=self._kernel.arguments.specified,
        )
