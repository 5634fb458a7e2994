"""Examples as JSON, bit for bit and without pickling.

Integers that JSON readers keep exactly, strings, booleans, ``None`` and lists stand for
themselves. Everything else is an object whose ``$`` key names its type.
"""

import dataclasses
import re
import struct
from collections.abc import Callable
from enum import Enum
from typing import Any

from gpuconform.errors import InputError
from gpuconform.report.type_names import stored_name, stored_type

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def encode(value: Any) -> Any:
    """Return a JSON value. What has no encoding is kept as text, and cannot be replayed."""
    if isinstance(value, Enum):
        return _tagged("enum", type=stored_name(type(value)), name=value.name)
    if (fields := _fields(value)) is not None:
        return _tagged("record", type=stored_name(type(value)), fields=_encode_each(fields))
    if hasattr(value, "dtype") and hasattr(value, "tobytes") and not isinstance(value, type):
        return _encode_array(value)
    for kind, encoder in _ENCODERS.items():
        if isinstance(value, kind):
            return encoder(value)
    return _tagged("opaque", text=_ADDRESS.sub("", repr(value)))


def decode(stored: Any) -> Any:
    """Rebuild a value. Only our own enums and records are ever constructed."""
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    try:
        return _DECODERS[stored["$"]](stored)
    except (AttributeError, ImportError, KeyError, TypeError, ValueError, struct.error) as error:
        raise InputError(f"cannot rebuild the stored input {show(stored)}: {error}") from None


def show(stored: Any) -> str:
    """Return an encoded value as a reader would write it, without rebuilding it."""
    if isinstance(stored, list):
        return f"[{', '.join(map(show, stored))}]"
    if not isinstance(stored, dict):
        return repr(stored)
    type_name = str(stored.get("type")).rpartition(":")[2]
    match stored:
        case {"text": str(text)}:
            return text
        case {"$": "enum", "name": name}:
            return f"{type_name}.{name}"
        case {"$": "record", "fields": dict(fields)}:
            return f"{type_name}({show_arguments(fields)})"
        case {"$": "dict", "items": list(items)}:
            return "{" + ", ".join(": ".join(map(show, pair)) for pair in items) + "}"
        case {"items": list(items)}:
            return f"({', '.join(map(show, items))})"
        case {"$": "bytes", "hex": digits}:
            return f"bytes.fromhex({digits!r})"
    return str(stored)


def show_arguments(arguments: dict[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in arguments.items())


def _tagged(tag: str, **content: Any) -> dict[str, Any]:
    return {"$": tag, **content}


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return None


def _encode_each(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: encode(value) for name, value in fields.items()}


def _encode_array(value: Any) -> dict[str, Any]:
    content = {"dtype": value.dtype.name, "shape": list(value.shape), "hex": value.tobytes().hex()}
    return _tagged("array", **content, text=repr(value))


def _decode_array(stored: dict[str, Any]) -> Any:
    import ml_dtypes  # noqa: F401 - registers bfloat16 with NumPy
    import numpy as np

    flat = np.frombuffer(bytearray.fromhex(stored["hex"]), stored["dtype"])
    return flat.reshape(stored["shape"])[()]


def _decode_record(stored: dict[str, Any]) -> Any:
    fields = {name: decode(value) for name, value in stored["fields"].items()}
    return stored_type(stored["type"], fields)(**fields)


def _refuse_opaque(stored: dict[str, Any]) -> Any:
    raise ValueError("it was stored only as text")


_ENCODERS: dict[Any, Callable[[Any], Any]] = {
    type(None) | bool: lambda value: value,
    int: lambda value: value if abs(value) <= 2**53 else _tagged("int", text=str(value)),
    str: lambda value: value if value.isascii() else _encode_text(value),
    float: lambda value: _tagged("float", bits=struct.pack(">d", value).hex(), text=repr(value)),
    complex: lambda value: _tagged("complex", items=encode([value.real, value.imag])),
    bytes | bytearray: lambda value: _tagged("bytes", hex=value.hex()),
    list: lambda value: [encode(item) for item in value],
    tuple: lambda value: _tagged("tuple", items=encode(list(value))),
    set | frozenset: lambda value: _tagged("set", items=sorted(encode(list(value)), key=str)),
    dict: lambda value: _tagged("dict", items=encode([list(pair) for pair in value.items()])),
}
_DECODERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "int": lambda stored: int(stored["text"]),
    "str": lambda stored: bytes.fromhex(stored["hex"]).decode(errors="surrogatepass"),
    "float": lambda stored: struct.unpack(">d", bytes.fromhex(stored["bits"]))[0],
    "complex": lambda stored: complex(*decode(stored["items"])),
    "bytes": lambda stored: bytes.fromhex(stored["hex"]),
    "tuple": lambda stored: tuple(decode(stored["items"])),
    "set": lambda stored: frozenset(decode(stored["items"])),
    "dict": lambda stored: dict(decode(stored["items"])),
    "enum": lambda stored: stored_type(stored["type"], [stored["name"]])[stored["name"]],
    "record": _decode_record,
    "array": _decode_array,
    "opaque": _refuse_opaque,
}


def _encode_text(value: str) -> dict[str, Any]:
    """Keep text that may hold lone surrogates, which JSON cannot."""
    return _tagged("str", hex=value.encode(errors="surrogatepass").hex(), text=ascii(value))
