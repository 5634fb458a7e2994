"""Calls into the CUDA driver API that keep its error codes. Every call goes through here."""

import re
import threading
import weakref
from contextlib import suppress
from functools import cache
from typing import Any

from cuda.bindings import driver as api

from gpuconform.backends.status import DriverError
from gpuconform.target.statuses import CuStatus

__all__ = ["api", "api_version", "as_text", "call", "destroy_with", "select", "unlisted_status"]

# Describing a GPU makes no context, which would take memory from the GPU's other users.
_NEED_NO_CONTEXT = ("cuDevice", "cuDriver")
_selected = 0
_thread = threading.local()


def call(name: str, *arguments: Any) -> Any:
    """Call a function of cuda-bindings, in the primary context of the selected device.

    Return what it gives after its status: nothing, one value or a tuple. Raise ``DriverError``
    unless it succeeds, with ``NOT_SUPPORTED`` where the driver is too old to have the function.
    """
    if getattr(_thread, "device", None) != _selected and not name.startswith(_NEED_NO_CONTEXT):
        _invoke("cuCtxSetCurrent", _primary_context(_selected))
        _thread.device = _selected
    return _invoke(name, *arguments)


def destroy_with(owner: object, name: str, handle: Any) -> "weakref.finalize[..., object]":
    """Call the driver function ``name`` on a handle once nothing refers to its owner."""
    finalizer = weakref.finalize(owner, _destroy, name, handle)
    finalizer.atexit = False
    return finalizer


def select(ordinal: int) -> None:
    """Make later calls, from any thread, act on this device."""
    global _selected
    _selected = ordinal


def api_version() -> tuple[int, int]:
    """Return the newest CUDA version that the driver supports, such as ``(13, 0)``."""
    version = call("cuDriverGetVersion")
    return version // 1000, version % 1000 // 10


def as_text(value: bytes | bytearray) -> str:
    return value.partition(b"\0")[0].decode(errors="replace").strip()


def unlisted_status(error: KeyError | ValueError) -> int:
    """Return the status that was too new for the bindings' list, or raise any other error."""
    if found := re.fullmatch(r"(\d+)( is not a valid CUresult)?", str(error)):
        return int(found[1])
    raise error


def _destroy(name: str, handle: Any) -> None:
    with suppress(DriverError):  # A finalizer cannot raise; the next call reports a lost context.
        call(name, handle)


@cache
def _primary_context(ordinal: int) -> Any:
    # The primary context is the one that CuPy and cuBLAS use too.
    return _invoke("cuDevicePrimaryCtxRetain", _invoke("cuDeviceGet", ordinal))


def _invoke(name: str, *arguments: Any) -> Any:
    try:
        status, *results = getattr(api, name)(*arguments)
    except (KeyError, ValueError) as error:
        raise DriverError(name, unlisted_status(error), backend="cuda") from None
    except RuntimeError as error:
        if not str(error).endswith("not found"):
            raise
        raise DriverError(name, CuStatus.NOT_SUPPORTED, str(error)) from None
    if status:
        raise DriverError(name, status)
    return tuple(results) if len(results) > 1 else next(iter(results), None)
