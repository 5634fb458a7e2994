"""What a case's text may name: objects that are made on first use, constants and functions."""

import ast
import ctypes
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any, Self

import numpy as np

from gpuconform.backends import DriverError
from gpuconform.backends.cuda import fatbin
from gpuconform.backends.cuda.table import abi, declared
from gpuconform.backends.optional import MissingLibraryError
from gpuconform.checks import NonconformanceError, skip_for
from gpuconform_fixtures import ROOT
from gpuconform_suite.runtime.cuda_table.cases import (
    constants,
    default_of,
    outputs_of,
    rows,
    spelt,
    table,
)
from gpuconform_suite.shared.cuda_features import require_function

PTX = ROOT / "kernels" / "runtime" / "cuda_table.ptx"
_LARGEST_SHOWN = 2**32


def _packed(capability: int, image: str | bytes) -> bytes:
    try:
        if isinstance(image, str):
            return fatbin.pack({(5, 0): image}, {})
        return fatbin.pack({}, {divmod(capability, 10): image})
    except MissingLibraryError as error:
        skip_for(error.name)


def _name_of(status: int) -> str:
    codes = declared().value["CUresult"]
    return next((name for name in codes if codes[name] == status), str(status))


def status_of(call: Any, *arguments: Any, **named: Any) -> str:
    """Return the name of a call's status, without its prefix. A lost context is still raised."""
    try:
        call(*arguments, **named)
    except DriverError as error:
        if error.sticky:
            raise
        return _name_of(error.status).removeprefix("CUDA_ERROR_")
    return "SUCCESS"


_HELPERS: dict[str, Any] = {
    "np": np,
    "Path": Path,
    "ptx": PTX.read_text(encoding="utf-8"),
    "status": status_of,
    "packed": _packed,
    "name_of": _name_of,
    "text": lambda held: ctypes.string_at(held if isinstance(held, int) else held.ctypes.data),
    "bytes_at": ctypes.string_at,
    "signed": lambda word: ctypes.c_int32(word).value,
    "needs": lambda condition: bool(condition) or skip_for("what the case needs"),
    "c_function": lambda name: ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value,
    "close": ctypes.CDLL(None).close,
}


@cache
def _statements(text: str) -> list[ast.stmt]:
    return ast.parse(text.strip().replace("\n", " ")).body


@cache
def _compiled(node: ast.expr) -> CodeType:
    return compile(ast.fix_missing_locations(ast.Expression(node)), "cases.toml", "eval")


@cache
def _expression(text: str) -> ast.expr:
    return ast.parse(f"({text})", mode="eval").body


class Names(dict[str, Any]):
    def value(self, node: ast.expr | str) -> Any:
        return eval(_compiled(_expression(node) if isinstance(node, str) else node), self)


class Scene(Names):
    """It undoes what was made in it. The objects that are slow to make belong to its parent."""

    def __init__(self, version: tuple[int, int], ordinal: int, parent: Self | None = None) -> None:
        super().__init__(_HELPERS, version=version, ordinal=ordinal)
        self._parent, self._stack = parent, ExitStack()
        self.arguments = abi.Arguments()
        self.undone: list[tuple[str, list[Any]]] = []
        self.update(file=self._file, given_up=self._given_up, thread=self._thread)
        self["context"] = self["CtxGetCurrent"]()

    def child(self) -> Self:
        return type(self)(self["version"], self["ordinal"], self)

    def __missing__(self, name: str) -> Any:
        if name in table().lasting and self._parent is not None:
            return self._parent[name]
        if recipe := table().scene.get(name, table().lasting.get(name)):
            self[name] = self.value(recipe)
            return self[name]
        if name in constants():
            self._require(constants()[name][0])
            return constants()[name][1]
        if function := declared().function.get(f"cu{name}"):
            self._require(function.symbol)
            require_function(f"cu{name}")
            return partial(self._call, f"cu{name}")
        raise KeyError(name)

    def _require(self, name: str) -> None:
        if declared().version_of(name) > self["version"]:
            skip_for(name)

    def _file(self, contents: str | bytes = b"") -> str:
        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "file")
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return str(path)

    def _given_up(self, handle: int) -> int:
        self.undone = [each for each in self.undone if each[1][0] != handle]
        return handle

    def _thread(self, context: int) -> ThreadPoolExecutor:
        thread = self._stack.enter_context(ThreadPoolExecutor(1))
        thread.submit(self["CtxSetCurrent"], context).result()
        return thread

    def _call(self, function: str, /, *given: Any, **named: Any) -> Any:
        parameters = declared().function[function].parameters
        inputs = [spelt(name) for name in parameters if name not in outputs_of(function)]
        call = Call(self, function, dict(zip(inputs, given, strict=False)) | named)
        call.prepare()
        return call.make()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """A capture has to end before the device is waited for, and the rest after."""
        self._undo([each for each in self.undone if each[0] == "StreamEndCapture"])
        while self["CtxGetCurrent"]() not in (0, self["context"]):
            self["CtxPopCurrent"]()
        self["CtxSetCurrent"](self["context"])
        self["CtxSynchronize"]()
        while self.undone:
            self._undo(self.undone[-1:])
        self._stack.close()

    def _undo(self, calls: list[tuple[str, list[Any]]]) -> None:
        for name, arguments in calls:
            count = self.undone.count((name, arguments))
            with suppress(DriverError):  # The case may have ended the object by another way.
                self[name](*arguments)
            if self.undone.count((name, arguments)) == count:
                self.undone.remove((name, arguments))


class Call(Names):
    """One call, whose parameters hide the scene's names once they are set."""

    def __init__(self, scene: Scene, function: str, given: dict[str, Any] | None = None) -> None:
        super().__init__(given or {})
        self._scene, self._function, self._row = scene, function, rows()[function]
        self._kinds = declared().function[function].parameters
        self._fields: list[tuple[list[str], Any]] = []

    def __missing__(self, name: str) -> Any:
        return self._scene[name]

    def prepare(self, *changes: str) -> None:
        """Do all but the call itself, so that what it alone returns is judged."""
        self._scene[self._function.removeprefix("cu")]
        for text in (self._row.needs, *changes):
            self.run(text)
        self.run(self._row.takes, keeping=True)
        outputs, values = outputs_of(self._function), {}
        if "from_" in self:
            self["from"] = self["from_"]
        for name, kind in self._kinds.items():
            if name not in self and name not in outputs:
                self[name] = self._scene.value(default_of(name, kind) or "0")
        for (name, *path), value in self._fields:
            self[name] = _with_field(self[name], path, value)
        for name, kind in self._kinds.items():
            values[name] = self[name] if name in self else [{} if _is_record(kind[:-1]) else 0]
            if isinstance(values[name], dict | list) and kind.endswith("*"):
                listed = values[name] if isinstance(values[name], list) else [values[name]]
                values[name] = self._scene.arguments.pointee(kind, listed)
        self._values = values
        self._arguments = self._scene.arguments.prepare(self._function, values)

    def make(self) -> Any:
        """Return the output, or all by name if there are several."""
        popped = []
        while "without_context" in self and self["CtxGetCurrent"]():
            popped.append(self["CtxPopCurrent"]())
        try:
            self._invoke()
        finally:
            for context in reversed(popped):
                self["CtxPushCurrent"](context)
            held = {n: v for n, v in self._values.items() if isinstance(v, ctypes.Array)}
            self["after"] = SimpleNamespace(
                **{name: each[0] if len(each) == 1 else list(each) for name, each in held.items()}
            )
        outputs = {n: getattr(self["after"], n, None) for n in outputs_of(self._function)}
        self.update(outputs, out=next(iter(outputs.values()), None))
        self._settle(bool(outputs) and self["out"] is None)
        return SimpleNamespace(**outputs) if len(outputs) > 1 else self["out"]

    def _invoke(self) -> None:
        if "in_thread" in self:
            self["in_thread"].submit(abi.invoke, self._function, self._arguments).result()
        else:
            abi.invoke(self._function, self._arguments)

    def _settle(self, lacks_output: bool) -> None:
        """Strike out what this call has undone, and note what undoes it."""
        undone, first = self._scene.undone, self.get(next(iter(self._kinds), ""))
        for each in reversed(undone):
            if f"cu{each[0]}" == self._function and each[1][0] == first:
                undone.remove(each)
                break
        if self._row.undo and not lacks_output:
            undo = _expression(self._row.undo)
            assert isinstance(undo, ast.Call)
            undone.append((ast.unparse(undo.func), [self.value(each) for each in undo.args]))

    def run(self, text: str, keeping: bool = False) -> None:
        """Carry out assignments and calls, and require each comparison to hold."""
        for statement in _statements(text):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    if not (keeping and name in self):
                        self[name] = self.value(value)
                case ast.Assign(targets=[target], value=value):
                    self._fields.append((ast.unparse(target).split("."), self.value(value)))
                case ast.Expr(value=ast.Compare() as comparison):
                    self._require(comparison)
                case ast.Expr(value=value):
                    self.value(value)

    def _require(self, comparison: ast.Compare) -> None:
        self["_found"] = found = self.value(comparison.left)
        if not self.value(_of_found(comparison)):
            is_address = isinstance(found, int) and found > _LARGEST_SHOWN  # It differs by run.
            shown, rule = "an address" if is_address else f"{found!r:.300}", ast.unparse(comparison)
            message = f"{rule} does not hold: the left side is {shown}"
            raise NonconformanceError("wrong-answer", message, expected=rule, actual=shown)


@cache
def _of_found(comparison: ast.Compare) -> ast.Compare:
    return ast.Compare(ast.Name("_found", ast.Load()), comparison.ops, comparison.comparators)


def _is_record(kind: str) -> bool:
    return issubclass(abi.c_type(kind), abi.Record)


def _with_field(fields: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    return (fields or {}) | {path[0]: _with_field((fields or {}).get(path[0]), path[1:], value)}
