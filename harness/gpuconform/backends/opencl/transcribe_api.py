"""Writing the calls that checks make through ``Api``, whose objects are plain addresses."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import NO_OP, Api, address_of
from gpuconform.backends.opencl.table import FUNCTIONS
from gpuconform.backends.transcript import ExportError, Transcript

_BY_REFERENCE = type(ctypes.byref(ctypes.c_int()))
_NO_ADDRESS = 4096
"""A pointer below this is a mere number, such as a callback's data."""
_M_PERTURB = -6
_HELPERS = {"call": "api", "result": "api_result", "address": "api_address"}
# The script has a `context` and a `queue` already, and names may lose their numbers.
_STEMS = {"Context": "newcontext", "CommandQueue": "newqueue", "MemObject": "memory", "": "address"}


class ThreadState(threading.local):
    is_inside = False
    """Whether a recorded call is in progress, whose own calls are then left out."""
    callback: str | None = None
    """The script's name for the callback that this thread is running."""


class ApiTranscriber:
    def __init__(
        self,
        transcript: Transcript,
        names: dict[int, str],
        thread: ThreadState,
        before_call: Callable[[], None],
    ) -> None:
        """``names`` has the script's expression for each object, by its address."""
        self._transcript, self._names, self._thread = transcript, names, thread
        self._before_call = before_call
        self._mappings: dict[int, str] = {}
        self._callbacks: list[object] = []
        self._is_poisoning = self._may_be_running = False
        for method in _HELPERS:
            self._replace(method)

    def asking(self, function: str, arguments: tuple[Any, ...]) -> None:
        """In a callback, a query is a call like any other. One of a status first gives time."""
        if self._thread.callback:
            words = ", ".join([repr(function), *map(self._word, arguments)])
            self._write(f"api_result({words}, 0, None, host_memory(bytes(8)))")
        elif arguments[-1] == cl.EVENT_COMMAND_EXECUTION_STATUS and self._may_be_running:
            self._may_be_running = False
            self._write("pause()")

    def _replace(self, method: str) -> None:
        original = getattr(Api, method)

        def recorded(api: Api, name: str, *arguments: Any) -> Any:
            self._thread.is_inside = True
            try:
                return self._record(method, name, arguments, lambda *a: original(api, name, *a))
            finally:
                self._thread.is_inside = False

        setattr(Api, method, recorded)

    def _record(
        self, method: str, name: str, arguments: tuple[Any, ...], make: Callable[..., Any]
    ) -> Any:
        function = FUNCTIONS[name]
        given = dict(zip((each.name for each in function.parameters), arguments, strict=False))
        self._prepare(name, given)
        outputs: list[Callable[[], None]] = []
        passed = [
            self._pass(value, each.name, outputs) if each.type == "p" else (value, str(int(value)))
            for value, each in zip(arguments, function.parameters, strict=False)
        ]
        helper = "api_pointer" if (method, function.result) == ("result", "p") else _HELPERS[method]
        call = f"{helper}({', '.join([repr(name), *(text for _, text in passed)])})"
        stem = _STEMS.get(function.makes, function.makes.lower())
        made = self._transcript.new_name(stem) if function.result == "p" else ""
        target, values = f"{made} = " * bool(made), [value for value, _ in passed]
        if self._thread.callback:
            self._write(target + call)
            result = make(*values)
        elif (method, name) == ("result", "clFlush"):  # Nothing forbids it to wait.
            self._write(f"in_thread(lambda: {call})")
            result = make(*values)
        else:
            self._before_call()
            self._may_be_running = name not in ("clFinish", "clWaitForEvents")
            waits = bool(given.get("blocking") or not function.command)
            result = self._transcript.call(target, call, lambda: make(*values), waits)
        for name_output in outputs:
            name_output()
        if made and result:
            self._names[result] = made
            self._follow(name, given, result)
        return result

    def _prepare(self, name: str, given: dict[str, Any]) -> None:
        if name.startswith("clRelease") and not (self._is_poisoning or self._thread.callback):
            self._is_poisoning = True
            ctypes.CDLL(None).mallopt(_M_PERTURB, 165)
            self._write("poison_freed_memory()")
        if name == "clEnqueueUnmapMemObject" and isinstance(given["pointer"], int):
            self._transcript.forget(self._mappings.pop(given["pointer"], ""))

    def _follow(self, name: str, given: dict[str, Any], address: int) -> None:
        """The check may write to a mapping that it has waited for."""
        if name == "clEnqueueMapBuffer" and given["blocking"]:
            mapping = self._mappings[address] = self._transcript.new_name("mapping")
            self._write(f"{mapping} = bytes_at({self._names[address]}, {given['size']})")
            view = np.ctypeslib.as_array((ctypes.c_uint8 * given["size"]).from_address(address))
            self._transcript.mapped(mapping, view, settled=True)

    def _pass(
        self, value: Any, parameter: str, outputs: list[Callable[[], None]]
    ) -> tuple[Any, str]:
        """Return what the driver is given for a pointer, and what the script gives it."""
        if isinstance(value, _BY_REFERENCE):
            cell, name = value._obj, self._transcript.new_name(parameter.replace("_", ""))  # type: ignore[attr-defined]
            self._write(f"{name} = ctypes.c_size_t()")
            if parameter == "event":
                outputs.append(lambda: self._name(cell.value, name))
            return value, f"ctypes.byref({name})"
        if callable(native := getattr(value, "_as_parameter_", None)):
            return self._callback(native)
        if isinstance(value, tuple | list):
            words = ", ".join(map(self._word, value))
            return value, f"words({words})" if value else "None"
        if isinstance(value, np.ndarray) and value.dtype == np.uintp:
            if value.size == 1 and value.item() in self._names:
                return value, f"words({self._names[value.item()]})"
            if parameter in ("devices", "event", "kernels"):
                host = self._word(value)
                outputs.append(lambda: self._name_each(value.tolist(), host))
        text = self._word(value)
        if text.isdigit() and int(text) >= _NO_ADDRESS:
            raise ExportError("a call that takes an address of the host cannot be exported")
        return value, text

    def _word(self, value: Any) -> str:
        match value:
            case None:
                return "None"
            case str():
                return repr(value) if self._thread.callback else self._transcript.text(value)
            case bytes():
                return self._transcript.literal(value)
            case np.ndarray() if self._thread.callback:
                return f"host_memory({self._transcript.literal(value.tobytes())})"
            case np.ndarray():
                return self._transcript.host(value)
            case ctypes.Array():
                return f"words({', '.join(self._word(each or 0) for each in value)})"
            case int() | np.integer():
                known = self._names | {NO_OP: "ctypes.CDLL(None).getpid"}
                return known.get(int(value), str(int(value)))
        if (address := address_of(value)) and address not in self._names:
            raise ExportError(f"a call that takes a {type(value).__name__} cannot be exported")
        return self._names.get(address, "None")

    def _callback(self, native: Any) -> tuple[Any, str]:
        """The script gets a function, which grows by the calls that the callback makes."""
        name, thread = self._transcript.new_name("callback"), self._thread
        self._write(f"def {name}():\n{_ending(name)}")

        def run(*given: Any) -> None:
            outer = thread.is_inside, thread.callback  # A driver may call it within a call.
            thread.is_inside, thread.callback = False, name
            try:
                native(*given)
            finally:
                thread.is_inside, thread.callback = outer

        self._callbacks.append(type(native)(run))
        return self._callbacks[-1], f"as_callback({name})"

    def _name(self, address: int | None, expression: str) -> None:
        if address:
            self._names[address] = expression

    def _name_each(self, addresses: list[int], host: str) -> None:
        for at, address in enumerate(addresses):
            self._name(address, f"{host}.view(np.uintp)[{at}]")

    def _write(self, statement: str) -> None:
        if callback := self._thread.callback:
            self._transcript.insert(f"    {statement}", before=_ending(callback))
        else:
            self._transcript.write(statement)


def _ending(callback: str) -> str:
    return f"    return {callback!r}"
