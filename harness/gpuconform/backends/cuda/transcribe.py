"""Writing every CUDA call of this process into a transcript, as calls of the driver's C API."""

import ctypes
import struct
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from gpuconform.backends.cuda import libcuda, raw, stream
from gpuconform.backends.cuda.device import CudaDevice
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.transcript import ExportError, Transcript

# Questions, context handling and clean-up, none of which a fault needs.
_LEFT_OUT = ("Get", "Query", "Elapsed", "cuLink", "cuCtx", "cuDevice", "Destroy", "Unload")
# In C these return their handle or address through a first parameter.
_CREATORS = ("Create", "Alloc", "Instantiate", "cuModuleGetFunction", "cuModuleLoad")
_HOST_VISIBLE = ("cuMemHostAlloc", "cuMemAllocManaged")
_MEMCPY3D_BYTES = 200
_LOWEST_ADDRESS = 2**36


class Transcriber:
    def __init__(self, device: CudaDevice, transcript: Transcript) -> None:
        self._transcript = transcript
        self._handles = {int(device.stream): "stream"}
        self._allocations: list[tuple[range, str]] = []
        self._parameters = ""
        invoke, address, parameters = raw._invoke, stream._address, CudaKernel.parameters

        def following_address(memory: Any) -> int:
            if isinstance(memory, np.ndarray):
                transcript.host(memory)
            return address(memory)

        def noting_parameters(kernel: CudaKernel) -> Any:
            packed = parameters(kernel)
            values = (self._relocated(copy.raw[:-1]) for copy in packed._copies)
            self._parameters = f"parameters({', '.join(values)})"
            return packed

        raw._invoke = lambda name, *args: self._record(name, lambda: invoke(name, *args), args)
        stream._address = following_address
        libcuda.delay = partial(self._record_delay, libcuda.delay)
        CudaKernel.parameters = noting_parameters  # type: ignore[assignment, method-assign]

    def close(self) -> None:
        """Every call is written before it is made, so nothing is left."""

    def _record(self, name: str, perform: Callable[[], Any], args: tuple[Any, ...]) -> Any:
        if name == "cuModuleGetGlobal":
            variable, call = self._transcript.new_name("memory"), self._c_call(name, args)
            start, size = self._transcript.call(f"{variable} = ", f"create({call})", perform, False)
            self._allocations.append((range(int(start), int(start) + size), variable))
            return start, size
        creates = any(word in name for word in _CREATORS) and "cuLink" not in name
        if not creates and any(word in name for word in _LEFT_OUT):
            return perform()
        if name.startswith("cuMemFree"):
            self._transcript.forget(f"{self._c_expression(args[0])}_bytes")
        call = self._c_call(name, args)
        if not creates:
            return self._transcript.call("", f"call({call})", perform, name.endswith("Synchronize"))
        variable = self._transcript.new_name("memory" if "Alloc" in name else "handle")
        made = self._transcript.call(f"{variable} = ", f"create({call})", perform, waits=False)
        if "Alloc" in name:
            self._allocations.append((range(int(made), int(made) + args[0]), variable))
        else:
            self._handles[int(made)] = variable
        if name in _HOST_VISIBLE:
            self._transcript.write(f"{variable}_bytes = bytes_at({variable}, {args[0]})")
            memory = (ctypes.c_uint8 * args[0]).from_address(int(made))
            self._transcript.mapped(
                f"{variable}_bytes", np.frombuffer(memory, np.uint8), settled=True
            )
        return made

    def _record_delay(
        self, delay: Callable[[int, int], None], queue: int, microseconds: int
    ) -> None:
        sleep = f"ctypes.CDLL(None).usleep, {microseconds}"
        call = f"call('cuLaunchHostFunc', {self._handles[queue]}, {sleep})"
        self._transcript.call("", call, lambda: delay(queue, microseconds), waits=False)

    def _c_call(self, name: str, args: tuple[Any, ...]) -> str:
        if name == "cuModuleLoadDataEx":  # Its options only ask for a log.
            args = (args[0], 0, None, None)
        if name == "cuLaunchKernel":
            arguments = [*map(self._c_expression, args[:-2]), self._parameters, "None"]
        elif name == "cuModuleGetGlobal":
            arguments = ["ctypes.byref(ctypes.c_size_t())", *map(self._c_expression, args)]
        elif name == "cuLaunchCooperativeKernel":
            arguments = [*map(self._c_expression, args[:-1]), self._parameters]
        elif name in ("cuStreamEndCapture", "cuGraphExecUpdate"):
            raise ExportError("a check of CUDA graphs cannot be exported")
        else:
            arguments = list(map(self._c_expression, args))
        return ", ".join([repr(name), *arguments])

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
            case raw.api.CUDA_MEMCPY3D():
                return self._relocated(ctypes.string_at(value.getPtr(), _MEMCPY3D_BYTES))
        number = int(value)
        known = None if isinstance(value, int) else self._handles.get(number)
        known = known or self._address(number)
        if known is None and (number >= _LOWEST_ADDRESS or not isinstance(value, int | np.integer)):
            raise ExportError("a call that uses another context or library cannot be exported")
        return known or str(number)

    def _address(self, number: int) -> str | None:
        for span, variable in reversed(self._allocations):
            if number in span:
                return variable if number == span.start else f"{variable} + {number - span.start}"
        return self._transcript.host_address(number)

    def _relocated(self, value: bytes) -> str:
        """Return a value whose addresses the script fills in with its own."""
        words = {at: struct.unpack_from("Q", value, at)[0] for at in range(0, len(value) - 7, 8)}
        moved = [f"{at}: {new}" for at, word in words.items() if (new := self._address(word))]
        literal = self._transcript.literal(value)
        return f"relocated({literal}, {{{', '.join(moved)}}})" if moved else literal
