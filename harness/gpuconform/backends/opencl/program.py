"""OpenCL programs and kernels."""

import ctypes
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyopencl as cl

from gpuconform.backends.interface import Buffer, Kernel, Program
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.memory import OpenCLBuffer
from gpuconform.backends.status import DriverError
from gpuconform.device import Launch
from gpuconform.kernel import LocalMemory
from gpuconform.loader import Format

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice

_HANDLE_SIZE = ctypes.sizeof(ctypes.c_void_p)


class OpenCLProgram(Program):
    """Built by a raw call, since pyopencl adds options, a cache and warnings of its own."""

    @driver_errors()
    def __init__(
        self, device: "OpenCLDevice", kind: Format, image: bytes, options: Sequence[str]
    ) -> None:
        self.device = device
        if kind is Format.OPENCL_BINARY:
            self.handle = cl._cl._Program(device.context, [device.handle], [image])
        else:
            self.handle = cl._cl._Program(device.context, image.decode(errors="replace"))
        joined = " ".join(options).encode()
        try:
            raw.call("clBuildProgram", self.handle.int_ptr, 0, None, joined, None, None)
        except DriverError as error:
            raise DriverError(error.call, error.status, self._build_log()) from None
        self.log = self._build_log()

    def kernel(self, name: str) -> "OpenCLKernel":
        return OpenCLKernel(self, name)

    @driver_errors()
    def binary(self) -> bytes:
        return bytes(self.handle.get_info(cl.program_info.BINARIES)[0])

    def _build_log(self) -> str:
        handles = self.handle.int_ptr, self.device.handle.int_ptr
        try:
            return raw.as_text(
                raw.query("clGetProgramBuildInfo", *handles, cl.program_build_info.LOG)
            )
        except DriverError as error:
            return f"(no build log: {error})"


class OpenCLKernel(Kernel):
    device: "OpenCLDevice"

    @driver_errors()
    def __init__(self, program: OpenCLProgram, name: str) -> None:
        self.program = program
        self.device = program.device
        self.name = name
        pointer = raw.create("clCreateKernel", program.handle.int_ptr, name.encode())
        self.handle = cl.Kernel.from_int_ptr(pointer, retain=False)
        self.arity = self.handle.num_args
        self.group_size_limit = int.from_bytes(
            self.work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE), "little"
        )
        # A kernel does not retain its buffers, so we do.
        self._buffers: dict[int, object] = {}

    def work_group_info(self, parameter: int) -> bytes:
        handles = self.handle.int_ptr, self.device.handle.int_ptr
        return raw.query("clGetKernelWorkGroupInfo", *handles, parameter)

    def _set_argument(self, index: int, argument: Buffer | LocalMemory | bytes | None) -> None:
        size, value = _HANDLE_SIZE, None
        if isinstance(argument, OpenCLBuffer):
            value = bytes(ctypes.c_void_p(argument.handle.int_ptr))
        elif isinstance(argument, LocalMemory):
            size = argument.nbytes
        elif isinstance(argument, bytes):
            size, value = len(argument), argument
        raw.call("clSetKernelArg", self.handle.int_ptr, index, size, value)
        self._buffers[index] = argument

    @driver_errors()
    def _enqueue(self, launch: Launch) -> None:
        queue = self.device.queue
        queue.track(
            cl.enqueue_nd_range_kernel(
                queue.handle, self.handle, launch.global_size, launch.threads
            )
        )
