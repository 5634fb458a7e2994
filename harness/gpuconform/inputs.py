"""Checking the types of a caller's arguments, so that a wrong one is an ``InputError``."""

import operator
import os
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any

from gpuconform.errors import InputError

Refusal = Callable[[str], InputError]


def require_type(
    name: str, value: object, kind: type | UnionType, refusal: Refusal = InputError
) -> None:
    if not isinstance(value, kind):
        wanted = " or ".join(each.__name__ for each in getattr(kind, "__args__", [kind]))
        raise refusal(f"{name} must be of type {wanted}, not {type(value).__name__}")


def whole_number(name: str, value: Any, refusal: Refusal = InputError) -> int:
    """Return any kind of integer as a Python ``int``, whose arithmetic cannot overflow."""
    try:
        return operator.index(value)
    except TypeError:
        raise refusal(f"{name} must be a whole number, not {type(value).__name__}") from None


def as_path(name: str, value: Any, refusal: Refusal = InputError) -> Path:
    require_type(name, value, str | os.PathLike, refusal)
    return Path(value)


def require_plain(name: str, dtype: Any, refusal: Refusal = InputError) -> None:
    """Refuse a NumPy type whose bytes would mean something else to a device."""
    if dtype.hasobject or not dtype.isnative:
        raise refusal(f"{name} must hold numbers in this machine's byte order, not {dtype.str}")
