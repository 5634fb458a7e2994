"""Writing every CUDA call of this process into a transcript, as calls of the driver's C API."""

import ctypes
import re
import struct
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from gpuconform.backends.cuda import libcuda, raw, stream
from gpuconform.backends.cuda.calls import Calls
from gpuconform.backends.cuda.device import CudaDevice
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.cuda.table import abi
from gpuconform.backends.transcript import ExportError, Transcript

# Questions, context handling and most clean-up, none of which a fault needs.
_LEFT_OUT = (
    "Get|Elapsed|cuLink|cuCtx(?!Sync)|cuDevice|^cu(?!Stream|Event|Graph).*Destroy|Unload"
    "|cuTensorMap"  # A tensor map goes as bytes.
)
_ALLOCATORS = r"cuMem(Host)?Alloc|cuMemAddressReserve"
# In C these return their handle or address through a first parameter.
_CREATORS = f"{_ALLOCATORS}|Create|Instantiate|cuModule(GetFunction$|Load)|Add.*Node|cuMemRetain"
_HOST_VISIBLE = ("cuMemHostAlloc", "cuMemAllocManaged")
_EXPORTED_AS = {
    "cuGraphInstantiate": "cuGraphInstantiateWithFlags",
    "cuGraphAddNode_v2": "cuGraphAddNode",
}
_LOWEST_HANDLE = 2**20
_LOWEST_ADDRESS = 2**36


class Transcriber:
    def __init__(self, device: CudaDevice, transcript: Transcript) -> None:
        self._transcript = transcript
        self._handles = {
            int(device.stream): "stream",
            int(device.call("cuCtxGetCurrent")): "context",
        }
        self._allocations: list[tuple[range, str]] = []
        self._parameters, self._parameters_address, self._struct = "", 0, ""
        invoke, address, parameters = raw._invoke, stream._address, CudaKernel.parameters
        pack = Calls.pack

        def following_address(memory: Any) -> int:
            if isinstance(memory, np.ndarray):
                transcript.host(memory)
            return address(memory)

        def noting(packed: Any) -> Any:
            self._parameters_address = packed.address
            values = (self._relocated(copy.raw[:-1]) for copy in packed._copies)
            self._parameters = f"parameters({', '.join(values)})"
            return packed

        raw._invoke = lambda name, *args: self._record(name, lambda: invoke(name, *args), args)
        stream._address = following_address
        libcuda.enqueue_c_function = partial(self._record_c_function, libcuda.enqueue_c_function)
        CudaKernel.parameters = lambda kernel: noting(parameters(kernel))  # type: ignore[assignment, method-assign]
        Calls.pack = lambda *arguments: noting(pack(*arguments))  # type: ignore[method-assign]
        Calls.address = staticmethod(following_address)  # type: ignore[assignment, method-assign]
        abi.invoke = _refuse

    def close(self) -> None:
        """Every call is written before it is made, so nothing is left."""

    def _record(self, name: str, perform: Callable[[], Any], args: tuple[Any, ...]) -> Any:
        if name == "cuModuleGetGlobal":
            variable, call = self._transcript.new_name("memory"), self._c_call(name, args)
            start, size = self._transcript.call(f"{variable} = ", f"create({call})", perform, False)
            self._allocations.append((range(int(start), int(start) + size), variable))
            return start, size
        creates = re.search(_CREATORS, name) and "cuLink" not in name
        allocates = re.match(_ALLOCATORS, name)
        if not creates and re.search(_LEFT_OUT, name):
            return perform()
        if name.endswith("Query"):  # Only a success is one that the check can rely on.
            perform()
            self._transcript.write(f"poll({self._c_call(name, args)})")
            return None
        if name.startswith("cuMemFree"):
            self._transcript.forget(f"{self._c_expression(args[0])}_bytes")
        call = self._c_call(name, args)
        if name.endswith("Destroy"):
            self._handles.pop(int(args[0]), None)
        if not creates:
            return self._transcript.call("", f"call({call})", perform, name.endswith("Synchronize"))
        variable = self._transcript.new_name("memory" if allocates else "handle")
        made = self._transcript.call(f"{variable} = ", f"create({call})", perform, waits=False)
        if allocates:
            self._allocations.append((range(int(made), int(made) + args[0]), variable))
        else:
            self._handles[int(made)] = variable
        if name.startswith("cuGraphAddNode"):
            self._name_bodies(args[-1])
        if name in _HOST_VISIBLE:
            self._transcript.write(f"{variable}_bytes = bytes_at({variable}, {args[0]})")
            memory = (ctypes.c_uint8 * args[0]).from_address(int(made))
            self._transcript.mapped(
                f"{variable}_bytes", np.frombuffer(memory, np.uint8), settled=True
            )
        return made

    def _record_c_function(
        self, enqueue: Callable[[int, str, int], None], queue: int, name: str, argument: int
    ) -> None:
        given = self._c_expression(argument)
        # What the function writes is not the check's doing, whenever it appears.
        self._transcript.forget(f"{given.partition(' ')[0]}_bytes")
        function = f"ctypes.CDLL(None).{name}, {given}"
        call = f"call('cuLaunchHostFunc', {self._c_expression(queue)}, {function})"
        self._transcript.call("", call, lambda: enqueue(queue, name, argument), waits=False)

    def _name_bodies(self, node: Any) -> None:
        """The driver makes a conditional node's graphs, and lists them in its parameters."""
        layout = abi.c_type("CUgraphNodeParams").conditional
        at = layout.offset + abi.c_type("CUDA_CONDITIONAL_NODE_PARAMS").phGraph_out.offset
        is_conditional = node.type.name == "CU_GRAPH_NODE_TYPE_CONDITIONAL"
        for index, body in enumerate(node.conditional.phGraph_out if is_conditional else ()):
            self._handles[int(body)] = variable = self._transcript.new_name("handle")
            listed = f"word_at({self._struct}.ctypes.data + {at})"
            self._transcript.write(f"{variable} = word_at({listed} + {8 * index})")

    def _c_call(self, name: str, args: tuple[Any, ...]) -> str:
        if name == "cuModuleLoadDataEx":  # Its options only ask for a log.
            args = (args[0], 0, None, None)
        if name == "cuLaunchKernel":
            arguments = [*map(self._c_expression, args[:-2]), self._parameters, "None"]
        elif name == "cuModuleGetGlobal":
            arguments = ["ctypes.byref(ctypes.c_size_t())", *map(self._c_expression, args)]
        elif name == "cuLaunchCooperativeKernel":
            arguments = [*map(self._c_expression, args[:-1]), self._parameters]
        elif name == "cuStreamEndCapture":
            raise ExportError("a check that captures a CUDA graph cannot be exported")
        elif name == "cuGraphExecUpdate":
            arguments = [*map(self._c_expression, args), "host_memory(bytes(24))"]
        else:
            arguments = list(map(self._c_expression, args))
        return ", ".join([repr(_EXPORTED_AS.get(name, name)), *arguments])

    def _c_expression(self, value: Any) -> str:
        match value:
            case None:
                return "None"
            case bytes():
                is_text = value.isascii() and b"\0" not in value[:-1]
                text = is_text and f"{self._transcript.text(value.decode())}.encode()"
                return text or self._transcript.literal(value)
            case np.ndarray():
                return self._transcript.host(value)
            case Enum():
                return str(value.value)
            case list():
                items = ", ".join(map(self._c_expression, value))
                return (
                    items if value and _is_struct(value[0]) else f"np.array([{items}], np.uint64)"
                )
            case _ if _is_struct(value):
                size = ctypes.sizeof(abi.c_type(type(value).__name__))
                self._struct = self._transcript.new_name("fields")
                fields = self._relocated(ctypes.string_at(value.getPtr(), size))
                self._transcript.write(f"{self._struct} = host_memory({fields})")
                return self._struct
        number = int(value)
        is_count = isinstance(value, int) and number < _LOWEST_HANDLE
        known = None if is_count else self._handles.get(number)
        known = known or self._address(number)
        if known is None and (number >= _LOWEST_ADDRESS or not isinstance(value, int | np.integer)):
            raise ExportError("a call that uses another context or library cannot be exported")
        return known or str(number)

    def _address(self, number: int) -> str | None:
        for span, variable in reversed(self._allocations):
            if number in span:
                return variable if number == span.start else f"{variable} + {number - span.start}"
        return self._transcript.host_address(number)

    def _pointer(self, word: int) -> str | None:
        if word < _LOWEST_HANDLE:
            return None
        if word == self._parameters_address:
            return f"kept({self._parameters})"
        return self._handles.get(word) or self._address(word)

    def _relocated(self, value: bytes) -> str:
        """Return a value whose addresses the script fills in with its own."""
        words = {at: struct.unpack_from("Q", value, at)[0] for at in range(0, len(value) - 7, 8)}
        moved = [f"{at}: {new}" for at, word in words.items() if (new := self._pointer(word))]
        literal = self._transcript.literal(value)
        return f"relocated({literal}, {{{', '.join(moved)}}})" if moved else literal


def _is_struct(value: Any) -> bool:
    return hasattr(value, "getPtr") and not hasattr(value, "__int__")


def _refuse(name: str, arguments: list[Any]) -> None:
    raise ExportError(f"a check that calls {name} without the bindings cannot be exported")
