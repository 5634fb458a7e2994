"""OpenCL kernels, and what a driver tells about them."""

import struct
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from gpuconform.backends.interface import Kernel
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.memory import OpenCLObject
from gpuconform.backends.opencl.raw_kernel import RawKernel
from gpuconform.backends.status import DriverError
from gpuconform.device import Dim3, Launch, LaunchError
from gpuconform.kernel import (
    HANDLE_SIZE,
    Access,
    AddressSpace,
    ArgInfo,
    ArgumentError,
    ArgumentList,
    KernelInfo,
    LocalMemory,
    Parameter,
    Qualifier,
    Resources,
    Value,
    opencl_parameter,
)

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice
    from gpuconform.backends.opencl.program import OpenCLProgram

_ARGUMENT = cl.kernel_arg_info
_GROUP = cl.kernel_work_group_info


def create_kernel(program: Any, name: str) -> cl.Kernel:
    pointer = raw.create("clCreateKernel", program.int_ptr, name.encode())
    return cl.Kernel.from_int_ptr(pointer, retain=False)


class OpenCLKernel(Kernel):
    device: "OpenCLDevice"

    @driver_errors()
    def __init__(self, program: "OpenCLProgram", name: str) -> None:
        self.program = program
        self.device = program.device
        self.name = name
        self.handle = create_kernel(program.handle, name)
        self.signature = tuple(map(self._read_parameter, range(self.handle.num_args)))
        self.group_size_limit = raw.as_number(self.work_group_info(_GROUP.WORK_GROUP_SIZE))
        required = struct.unpack("3N", self.work_group_info(_GROUP.COMPILE_WORK_GROUP_SIZE))
        self.required_group = Dim3(*required) if all(required) else None
        self._has_locals = False

    @property
    def unvalidated(self) -> RawKernel:
        return RawKernel(self)

    @cached_property
    def arguments(self) -> ArgumentList:
        return ArgumentList(self.name, self.signature, self.device.version)

    def enqueue(self, launch: Launch) -> None:
        if self._has_locals:
            self._require_local_memory()
        super().enqueue(launch)

    def resources(self) -> Resources:
        asked = _GROUP.LOCAL_MEM_SIZE, _GROUP.PRIVATE_MEM_SIZE
        answers = map(self.work_group_info, (*asked, _GROUP.PREFERRED_WORK_GROUP_SIZE_MULTIPLE))
        return Resources(self.group_size_limit, self.required_group, *map(raw.as_number, answers))

    def info(self) -> KernelInfo:
        asked = range(cl.kernel_info.FUNCTION_NAME, cl.kernel_info.PROGRAM + 1)
        name, *numbers = (raw.query("clGetKernelInfo", self.handle.int_ptr, at) for at in asked)
        return KernelInfo(name, *map(raw.as_number, numbers))

    def work_group_info(self, parameter: int) -> bytes:
        handles = self.handle.int_ptr, self.device.handle.int_ptr
        return raw.query("clGetKernelWorkGroupInfo", *handles, parameter)

    def arg_info(self, index: int) -> ArgInfo:
        def ask(parameter: int) -> bytes:
            return raw.query("clGetKernelArgInfo", self.handle.int_ptr, index, parameter)

        return ArgInfo(
            AddressSpace(raw.as_number(ask(_ARGUMENT.ADDRESS_QUALIFIER))),
            Access(raw.as_number(ask(_ARGUMENT.ACCESS_QUALIFIER))),
            raw.as_text(ask(_ARGUMENT.TYPE_NAME)),
            Qualifier(raw.as_number(ask(_ARGUMENT.TYPE_QUALIFIER))),
            raw.as_text(ask(_ARGUMENT.NAME)),
        )

    def _read_parameter(self, index: int) -> Parameter:
        """A driver that tells nothing, or nonsense, is left to validate the argument itself."""
        try:
            return opencl_parameter(self.arg_info(index))
        except (DriverError, ValueError):
            return Parameter()

    def _set_argument(self, index: int, argument: Value) -> None:
        size, value = HANDLE_SIZE, None
        if isinstance(argument, bytes):
            size, value = len(argument), argument
        elif isinstance(argument, LocalMemory):
            size, self._has_locals = argument.nbytes, True
        elif argument is not None:
            value = self._handle_of(argument)
        raw.call("clSetKernelArg", self.handle.int_ptr, index, size, value)

    def _handle_of(self, argument: object) -> bytes:
        if not isinstance(argument, OpenCLObject) or argument.released:
            raise ArgumentError(f"{self.name} was given an object that is released or not OpenCL's")
        return raw.handle_bytes(argument.handle)

    def _enqueue(self, launch: Launch) -> None:
        queue = self.device.queue
        try:  # driver_errors would cost a tenth of a launch.
            event = cl.enqueue_nd_range_kernel(
                queue.handle, self.handle, launch.global_size, launch.threads
            )
        except cl.Error as error:
            raise DriverError(error.routine, error.code) from None
        queue.track(event)

    def _require_local_memory(self) -> None:
        """Some drivers crash on too much, where they should refuse."""
        asked, limit = self.arguments.local_bytes, self.device.description.shared_memory_per_block
        if limit is not None and asked > limit:
            raise LaunchError(f"{self.name} asks for {asked} bytes of local memory, of {limit}")
