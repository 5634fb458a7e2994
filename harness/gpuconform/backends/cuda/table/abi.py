"""Calls into libcuda by its declarations alone.

The bindings refuse an unknown value and a null pointer before the driver sees them, and their
signatures change between releases.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from gpuconform.backends.cuda import libcuda
from gpuconform.backends.cuda.table import declared, typed
from gpuconform.backends.status import DriverError

_SCALARS: dict[str, Any] = {
    "char": ctypes.c_uint8,
    "unsigned char": ctypes.c_uint8,
    "unsigned short": ctypes.c_uint16,
    "int": ctypes.c_int32,
    "float": ctypes.c_float,
    "long long": ctypes.c_int64,
    **dict.fromkeys(("unsigned", "unsigned int", "uint32_t"), ctypes.c_uint32),
    **dict.fromkeys(("unsigned long long", "uint64_t", "size_t"), ctypes.c_uint64),
    **dict.fromkeys(("void", "callback"), ctypes.c_uint64),
}
_ALIGNMENT = 128  # That of a tensor map, which is the strictest.


class Record:
    """A structure or a union, which equals a dict if it has all of the dict's fields."""

    kinds: dict[str, str]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict):
            return NotImplemented
        return {name: plain(getattr(self, name)) for name in other} == other

    def __repr__(self) -> str:
        shown = (f"{name}={plain(getattr(self, name))!r}" for name in self.kinds)
        return f"({', '.join(each for each in shown if 'reserved' not in each.split('=')[0])})"

    __hash__ = None  # type: ignore[assignment]


@cache
def c_type(kind: str) -> Any:
    """Return the type of ctypes for a declared one. Pointers and handles are integers."""
    kind = kind.removeprefix("const ")
    if kind.endswith("]"):
        element, _, count = kind[:-1].partition("[")
        return c_type(element) * int(count)
    if kind.endswith("*"):
        return ctypes.c_uint64
    if kind not in declared().record:
        return _SCALARS.get(kind) or c_type(declared().type[kind])
    kinds = typed(declared().record[kind])
    base = ctypes.Union if kind.startswith("union") else ctypes.Structure
    fields = [(name, c_type(each)) for name, each in kinds.items()]
    members = {"_anonymous_": ["_"] * ("_" in kinds), "_fields_": fields}
    if "_" in kinds:
        kinds |= c_type(kinds["_"]).kinds
    return type(kind, (Record, base), members | {"kinds": kinds})


def plain(value: Any) -> Any:
    return list(value) if isinstance(value, ctypes.Array) else value


@cache
def entry_point(name: str) -> Any:
    """Return the driver's function, or ``None`` if it exports none."""
    return getattr(libcuda.load(), declared().function[name].symbol, None)


class Arguments:
    """Makes C values of plain ones, and keeps alive what their pointers point to.

    A pointer may be given as an address, an array, text, bytes, a dict of fields or a list.
    """

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def pointee(self, kind: str, values: list[Any]) -> Any:
        """Return an array that holds the values."""
        element = kind[:-1]
        layout = c_type(element) * len(values)
        self._kept.append(room := np.zeros(ctypes.sizeof(layout) + _ALIGNMENT, np.uint8))
        array = layout.from_buffer(room, -room.ctypes.data % _ALIGNMENT)
        for index, value in enumerate(values):
            if isinstance(value, dict):
                self._fill(array[index], value)
            else:
                array[index] = self.scalar(element, value)
        return array

    def scalar(self, kind: str, value: Any) -> Any:
        if isinstance(value, str):
            value = value.encode()
        if isinstance(value, bytes):
            value = np.frombuffer(value + b"\0", np.uint8).copy()
        if isinstance(value, dict | list | Record) and kind.endswith("*"):
            value = self.pointee(kind, value if isinstance(value, list) else [value])
        elif isinstance(value, dict):
            return self.pointee(f"{kind}*", [value])[0]
        elif isinstance(value, list):
            return self.pointee(f"{kind.partition('[')[0]}*", value)
        self._kept.append(value)
        if isinstance(value, np.ndarray):
            return value.ctypes.data
        return ctypes.addressof(value) if isinstance(value, ctypes.Array) else value

    def _fill(self, record: Any, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(record, name, self.scalar(record.kinds[name], value))

    def prepare(self, name: str, values: dict[str, Any]) -> list[Any]:
        """Return a function's arguments. Those that are not given are zero."""
        prepared = []
        for parameter, kind in declared().function[name].parameters.items():
            value = self.scalar(kind, values[parameter]) if parameter in values else None
            if not isinstance(value, Record):
                value = c_type(kind)() if value is None else c_type(kind)(value)
            prepared.append(value)
        return prepared


def invoke(name: str, arguments: list[Any]) -> None:
    if status := entry_point(name)(*arguments):
        raise DriverError(name, status, backend="cuda")
