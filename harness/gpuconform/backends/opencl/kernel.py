"""OpenCL kernels, and what a driver tells about them."""

import ctypes
import struct
import weakref
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from gpuconform.backends.interface import Kernel
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.memory import OpenCLObject
from gpuconform.backends.opencl.queue import Queue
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
    LaunchState,
    LocalMemory,
    NDRange,
    Parameter,
    Qualifier,
    Resources,
    Value,
    opencl_parameter,
)
from gpuconform.kernel.argument_rules import RawValue

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice
    from gpuconform.backends.opencl.program import OpenCLProgram

_ARGUMENT = cl.kernel_arg_info
_GROUP = cl.kernel_work_group_info


def create_kernel(program: Any, name: str) -> int:
    return raw.create("clCreateKernel", program.int_ptr, name.encode())


@lru_cache(maxsize=256)
def _sizes_of(launch: Launch) -> tuple[Any, ...]:
    return None, raw.size_array(launch.global_size), raw.size_array(launch.threads)


class OpenCLKernel(Kernel):
    """Made and launched by raw calls, since each of pyopencl's kernels generates Python code."""

    device: "OpenCLDevice"

    def __init__(self, program: "OpenCLProgram", name: str) -> None:
        self.program: OpenCLProgram = program
        self.device = program.device
        self.name = name
        self._pointer = create_kernel(program.handle, name)
        weakref.finalize(self, raw.call, "clReleaseKernel", self._pointer).atexit = False
        if name not in program.signatures:
            count = self.info().argument_count
            program.signatures[name] = tuple(map(self._read_parameter, range(count)))
        self.signature = program.signatures[name]
        self.group_size_limit = raw.as_number(self.work_group_info(_GROUP.WORK_GROUP_SIZE))
        required = struct.unpack("3N", self.work_group_info(_GROUP.COMPILE_WORK_GROUP_SIZE))
        self.required_group = Dim3(*required) if all(required) else None
        self._has_locals = False
        self._objects: dict[int, OpenCLObject] = {}
        self._sizes: tuple[Launch | None, tuple[Any, ...]] = None, ()

    @property
    def pointer(self) -> int:
        self._is_shared = True
        return self._pointer

    @cached_property
    def handle(self) -> cl.Kernel:
        return cl.Kernel.from_int_ptr(self.pointer)

    @property
    def unvalidated(self) -> "RawKernel":
        return RawKernel(self)

    @cached_property
    def arguments(self) -> ArgumentList:
        return ArgumentList(self.name, self.signature, self.device.version)

    def enqueue(self, launch: Launch) -> None:
        if self._has_locals:
            self._require_local_memory()
        Kernel.enqueue(self, launch)

    def resources(self) -> Resources:
        asked = _GROUP.LOCAL_MEM_SIZE, _GROUP.PRIVATE_MEM_SIZE
        answers = map(self.work_group_info, (*asked, _GROUP.PREFERRED_WORK_GROUP_SIZE_MULTIPLE))
        return Resources(self.group_size_limit, self.required_group, *map(raw.as_number, answers))

    def info(self) -> KernelInfo:
        asked = range(cl.kernel_info.FUNCTION_NAME, cl.kernel_info.PROGRAM + 1)
        name, *numbers = (raw.query("clGetKernelInfo", self._pointer, at) for at in asked)
        return KernelInfo(name, *map(raw.as_number, numbers))

    def work_group_info(self, parameter: int) -> bytes:
        handles = self._pointer, self.device.handle.int_ptr
        return raw.query("clGetKernelWorkGroupInfo", *handles, parameter)

    def arg_info(self, index: int) -> ArgInfo:
        def ask(parameter: int) -> bytes:
            return raw.query("clGetKernelArgInfo", self._pointer, index, parameter)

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
        elif isinstance(argument, OpenCLObject):
            value = raw.handle_bytes(argument.handle)
        elif argument is not None:
            raise ArgumentError(f"argument {index} of {self.name} belongs to another API")
        raw.call("clSetKernelArg", self._pointer, index, size, value)
        if isinstance(argument, OpenCLObject):
            self._objects[index] = argument
        elif index in self._objects:
            del self._objects[index]

    def _enqueue(self, launch: Launch) -> None:
        for each in self._objects.values():
            each.require_live()
        last, sizes = self._sizes
        if launch is not last:
            sizes = _sizes_of(launch)
            self._sizes = launch, sizes
        self.device.queue.launch(self._pointer, 3, *sizes)

    def _require_local_memory(self) -> None:
        """Some drivers crash on too much, where they should refuse."""
        asked, limit = self.arguments.local_bytes, self.device.description.shared_memory_per_block
        if limit is not None and asked > limit:
            raise LaunchError(f"{self.name} asks for {asked} bytes of local memory, of {limit}")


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
