"""Writing every OpenCL call of this process into a transcript, as pyopencl or ctypes calls."""

import ctypes
import struct
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import pyopencl as cl

from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.api import Handle
from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.transcribe_api import ApiTranscriber, ThreadState
from gpuconform.backends.transcript import ExportError, Transcript

_FUNCTIONS = ["create_image", *(name for name in dir(cl) if name.startswith("enqueue_"))]
_CLASSES = {
    **dict.fromkeys(
        ("Buffer", "CommandQueue", "Context", "ImageFormat", "Sampler", "UserEvent"), "cl"
    ),
    "_Program": "cl._cl",
}
_METHODS = {
    "Buffer": ("get_sub_region", "release"),
    "CommandQueue": ("finish", "flush"),
    "Device": ("create_sub_devices",),
    "Event": ("wait",),
    "MemoryMap": ("release",),
    "UserEvent": ("set_status",),
}
# Queries whose answers hold addresses or temporary paths.
_PER_PROCESS = (cl.kernel_info.CONTEXT, cl.kernel_info.PROGRAM, cl.program_build_info.LOG)
_WAITS = ("finish", "wait")
_CREATED = {"clCreateBuffer": "Buffer", "clCreateImage": "Image", "clCreateKernel": "Kernel"}
_CREATED |= dict.fromkeys(("clCreateProgramWithIL", "clLinkProgram"), "Program")


class _Class:
    """Takes the place of a class of the bindings, whose constructor cannot be replaced."""

    def __init__(self, original: type, construct: Callable[..., Any]) -> None:
        self._original, self._construct = original, construct

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._construct(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._original)

    def __or__(self, other: Any) -> Any:
        return self._original | other

    def __ror__(self, other: Any) -> Any:
        return other | self._original


class Transcriber:
    def __init__(self, device: OpenCLDevice, transcript: Transcript) -> None:
        self._transcript = transcript
        self._handles: dict[int, str] = {}
        self._objects: dict[int, tuple[object, str]] = {}
        self._thread = ThreadState()
        self._last_queries: list[Callable[[], None]] = []
        self._api = ApiTranscriber(
            transcript, self._handles, self._thread, self._last_queries.clear
        )
        self._name(device.handle.platform, "device.platform")
        self._name(device.handle, "device")
        self._name(device.context, "context")
        self._name(device.queue.handle, "queue")
        for name in _FUNCTIONS:
            self._replace(cl, name, self._function)
        for owner, methods in _METHODS.items():
            for name in methods:
                self._replace(getattr(cl, owner), name, self._method)
        for name, module in _CLASSES.items():
            self._replace(cl if module == "cl" else cl._cl, name, self._constructor)
        for name, record in (("call", self._raw), ("create", self._raw), ("query", self._query)):
            self._replace(raw, name, record)

    def close(self) -> None:
        """Queries are many, and only those after the last call can be what a check failed on."""
        for record in self._last_queries:
            record()

    def _replace(self, owner: object, name: str, record: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        def recorded(*args: Any, **kwargs: Any) -> Any:
            if self._thread.is_inside:
                return original(*args, **kwargs)
            self._thread.is_inside = True
            if name != "query":
                self._last_queries.clear()
            try:
                return record(name, lambda: original(*args, **kwargs), *args, **kwargs)
            finally:
                self._thread.is_inside = False

        setattr(owner, name, _Class(original, recorded) if isinstance(original, type) else recorded)

    def _function(self, name: str, perform: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
        blocks = name in ("enqueue_copy", "enqueue_map_buffer") and kwargs.get("is_blocking", True)
        call = f"cl.{name}({self._arguments(args, kwargs)})"
        if name != "enqueue_map_buffer":
            return self._make("event" if "enqueue" in name else "image", call, perform, blocks)
        mapping, event = self._transcript.new_name("mapping"), self._transcript.new_name("event")

        def map_and_follow() -> Any:
            view, mapped = perform()
            self._transcript.mapped(mapping, view)
            self._name(view.base, f"{mapping}.base")
            self._name(mapped, event)
            return view, mapped

        return self._transcript.call(f"{mapping}, {event} = ", call, map_and_follow, blocks)

    def _constructor(self, name: str, perform: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
        call = f"{_CLASSES[name]}.{name}({self._arguments(args, kwargs)})"
        return self._make(name.strip("_").lower(), call, perform, waits="hostbuf" in kwargs)

    def _method(self, name: str, perform: Callable[[], Any], owner: Any, *args: Any) -> Any:
        subject = self._expression(owner)
        if isinstance(owner, cl.MemoryMap):
            self._transcript.forget(subject.removesuffix(".base"))
        call = f"{subject}.{name}({self._arguments(args, {})})"
        if name.startswith(("get", "create")) or isinstance(owner, cl.MemoryMap):
            return self._make("result", call, perform, waits=False)
        return self._transcript.call("", call, perform, waits=name in _WAITS)

    def _raw(self, _: str, perform: Callable[[], Any], function: str, *args: Any) -> Any:
        arguments = ", ".join([repr(function), *map(self._c_expression, args)])
        if function in _CREATED:
            kind = _CREATED[function]
            return self._make(kind.lower(), f"create(cl.{kind}, {arguments})", perform, waits=False)
        return self._transcript.call("", f"call({arguments})", perform, waits=False)

    def _query(self, _: str, perform: Callable[[], bytes], function: str, *args: Any) -> bytes:
        def record() -> None:
            arguments = ", ".join([repr(function), *map(self._c_expression, args)])
            self._transcript.question(answer, f"expect_answer({answer!r}, {arguments})")

        self._api.asking(function, args)
        answer = perform()
        if args[-1] not in _PER_PROCESS and not self._thread.callback:
            self._last_queries.append(record)
        return answer

    def _make(self, stem: str, call: str, perform: Callable[[], Any], waits: bool) -> Any:
        name = self._transcript.new_name(stem)
        made = self._transcript.call(f"{name} = ", call, perform, waits)
        self._name(made, name)
        return made

    def _name(self, made: Any, name: str) -> None:
        if isinstance(made, list):
            for index, item in enumerate(made):
                self._name(item, f"{name}[{index}]")
        elif isinstance(made, int) or hasattr(made, "int_ptr"):
            self._handles[getattr(made, "int_ptr", made)] = name
        else:
            self._objects[id(made)] = made, name

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        named = (f"{name}={self._expression(value)}" for name, value in kwargs.items())
        return ", ".join([*map(self._expression, args), *named])

    def _expression(self, value: Any) -> str:
        if id(value) in self._objects:
            return self._objects[id(value)][1]
        match value:
            case None | bool():
                return repr(value)
            case str():
                return self._transcript.text(value)
            case int() | np.integer():
                return str(int(value))
            case bytes():
                return self._transcript.literal(value)
            case np.ndarray():
                return self._transcript.host(value)
            case list() | tuple():
                return f"[{', '.join(map(self._expression, value))}]"
            case type() | np.dtype():
                return repr(np.dtype(value).name)
        if getattr(value, "int_ptr", None) in self._handles:
            return self._handles[value.int_ptr]
        raise ExportError(f"a call that takes a {type(value).__name__} cannot be exported")

    def _c_expression(self, value: Any) -> str:
        if isinstance(value, Handle):
            value = value.pointer
        if isinstance(value, ctypes.Array):
            if value._type_ is ctypes.c_size_t:
                return f"sizes{tuple(value)}"
            value = bytes(value)
        if isinstance(value, int) and value in self._handles:
            return self._handles[value]
        if isinstance(value, bytes) and len(value) >= struct.calcsize("P"):
            pointers = struct.unpack_from(f"{len(value) // struct.calcsize('P')}P", value)
            if names := [*takewhile(bool, map(self._handles.get, pointers))]:
                return " + ".join(f"pointer_to({name})" for name in names)
        is_output = type(value) is type(ctypes.byref(ctypes.c_int()))
        return "None" if is_output else self._expression(value)
