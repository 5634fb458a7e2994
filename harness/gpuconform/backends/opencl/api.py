"""OpenCL's C API by name, for checks of what the common interface does not offer.

Among the arguments of a call, a tuple is an array of ``size_t``, a list is an array of pointers, a
``str`` is a C string, and a NumPy array or an object is its address. Nothing is validated.
"""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import Kernel
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl import raw
from gpuconform.backends.status import DriverError

# A word of the function that creates an object, and the kind by which the object is released.
_KINDS = {
    "Enqueue": "Event",
    "UserEvent": "Event",
    "Context": "Context",
    "CommandQueue": "CommandQueue",
    "Sampler": "Sampler",
    "Program": "Program",
    "Kernel": "Kernel",
    "": "MemObject",
}
NO_OP = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value or 0
"""The address of a callback that needs no interpreter, however late it comes."""


class Handle:
    """An OpenCL object. With a ``kind``, such as ``Event``, it is released when it is dropped."""

    def __init__(self, pointer: int, kind: str = "") -> None:
        self.pointer = self._as_parameter_ = pointer
        self.kind = kind
        if kind:
            self._finalizer = weakref.finalize(self, raw.function(f"clRelease{kind}"), pointer)
            self._finalizer.atexit = False

    def release(self) -> None:
        if status := self._finalizer():
            raise DriverError(f"clRelease{self.kind}", status)


@dataclass(frozen=True)
class Api:
    """Calls that raise ``DriverError``. Commands go to ``queue``."""

    platform: Handle
    device: Handle
    context: Handle
    queue: Handle

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Each function that returns a status is a method, as on CUDA: ``api.clFinish(queue)``."""
        if not name.startswith("cl"):
            raise AttributeError(name)
        return partial(self.call, name)

    def call(self, name: str, *arguments: Any) -> None:
        raw.call(name, *map(to_c, arguments))

    def result(self, name: str, *arguments: Any) -> Any:
        """Return what a function returns, without judging it."""
        return raw.function(name)(*map(to_c, arguments))

    def create(self, name: str, *arguments: Any) -> Handle:
        """Call a function that returns an object, and takes the address of its status last."""
        return owned(name, self.address(name, *arguments))

    def address(self, name: str, *arguments: Any) -> int:
        """The same, for a pointer that is no object, or that the caller will release."""
        return raw.create(name, *map(to_c, arguments))

    def query(self, name: str, *arguments: Any) -> bytes:
        return raw.query(name, *map(to_c, arguments))

    def number(self, name: str, *arguments: Any, signed: bool = False) -> int:
        answer = self.query(name, *arguments)
        value, bits = raw.as_number(answer), 8 * len(answer)
        return value - (1 << bits) if signed and 2 * value >> bits else value

    def text(self, name: str, *arguments: Any) -> str:
        return raw.as_text(self.query(name, *arguments))

    def limit(self, parameter: int) -> int:
        """Return a number that describes the device."""
        return self.number("clGetDeviceInfo", self.device, parameter)

    def enqueue(self, name: str, *arguments: Any, after: Sequence[Handle] = ()) -> Handle:
        """Enqueue a command, given the arguments between its queue and its wait list."""
        event = ctypes.c_void_p()
        self.call(name, self.queue, *arguments, len(after), list(after), ctypes.byref(event))
        return owned(name, event.value)

    def run(self, name: str, *arguments: Any) -> None:
        """Enqueue a command, and wait for it."""
        self.wait(self.enqueue(name, *arguments))

    def wait(self, event: Handle) -> None:
        self.call("clWaitForEvents", 1, [event])
        if (status := self.status(event)) < 0:
            raise DriverError("an enqueued command", status)

    def status(self, event: Handle) -> int:
        return self.number("clGetEventInfo", event, cl.EVENT_COMMAND_EXECUTION_STATUS, signed=True)

    def with_new_queue(self, properties: int = 0) -> Self:
        queue = self.create("clCreateCommandQueue", self.context, self.device, properties)
        return replace(self, queue=queue)

    def with_new_context(self) -> Self:
        properties = cl.CONTEXT_PLATFORM, self.platform.pointer, 0
        context = self.create("clCreateContext", properties, 1, [self.device], None, None)
        return replace(self, context=context).with_new_queue()

    def buffer(self, array: NDArray[Any]) -> Handle:
        whole = np.ascontiguousarray(array)
        flags = cl.MEM_READ_WRITE | cl.MEM_COPY_HOST_PTR
        return self.create("clCreateBuffer", self.context, flags, whole.nbytes, whole)

    def read(self, buffer: Handle, dtype: DTypeLike, count: int) -> NDArray[Any]:
        array = np.zeros(count, dtype)
        self.run("clEnqueueReadBuffer", buffer, True, 0, array.nbytes, array)
        return array

    def program(self, text: str) -> Handle:
        """Return a program that is not yet built."""
        return self.create("clCreateProgramWithSource", self.context, 1, [text], None)

    def build(self, program: Handle, options: str = "") -> Handle:
        try:
            self.call("clBuildProgram", program, 1, [self.device], options, None, None)
        except DriverError as error:
            raise DriverError(error.call, error.status, self.log(program)) from None
        return program

    def log(self, program: Handle) -> str:
        return self.text("clGetProgramBuildInfo", program, self.device, cl.PROGRAM_BUILD_LOG)

    def kernel(self, program: Handle, name: str) -> Handle:
        return self.create("clCreateKernel", program, name)

    def set_arguments(self, kernel: Handle | Kernel, *arguments: Any) -> None:
        """Set NumPy values and objects. A plain ``int`` is an address in shared virtual memory."""
        for index, argument in enumerate(arguments):
            if isinstance(argument, int):
                self.call("clSetKernelArgSVMPointer", kernel, index, argument)
            else:
                is_value = isinstance(argument, np.generic | np.ndarray)
                value = np.array(argument if is_value else np.uintp(address_of(argument)))
                self.call("clSetKernelArg", kernel, index, value.nbytes, value)

    def launch(
        self,
        kernel: Handle | Kernel,
        items: int,
        *arguments: Any,
        group: int = 1,
        after: Sequence[Handle] = (),
    ) -> Handle:
        """Set the leading arguments, and enqueue work-items along one axis."""
        self.set_arguments(kernel, *arguments)
        shape = 1, None, (items,), (group,)
        return self.enqueue("clEnqueueNDRangeKernel", kernel, *shape, after=after)

    def execute(self, kernel: Handle | Kernel, items: int, *arguments: Any, group: int = 1) -> None:
        """Launch a kernel, and wait for it."""
        self.wait(self.launch(kernel, items, *arguments, group=group))


def owned(creator: str, pointer: int | None) -> Handle:
    """Take over the object that a function has returned."""
    if not pointer:
        raise DriverError(creator, 0, "It reported success, and gave no object.", "opencl")
    return Handle(pointer, next(kind for word, kind in _KINDS.items() if word in creator))


def address_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    if isinstance(value, Buffer):
        return int(value.handle.int_ptr)  # type: ignore[attr-defined]
    return int(value if isinstance(value, int | np.integer) else value.pointer)


def to_c(value: Any) -> Any:
    match value:
        case str():
            return value.encode()
        case tuple():
            return raw.size_array([address_of(each) for each in value])
        case list([]):  # From NumPy 2.5 on, a bare sequence pattern takes arrays too.
            return None
        case list([str(), *_]):
            return (ctypes.c_char_p * len(value))(*map(str.encode, value))
        case list():
            return (ctypes.c_void_p * len(value))(*map(address_of, value))
        case np.ndarray() | Buffer() | Kernel():
            return Handle(address_of(value))
    return value
