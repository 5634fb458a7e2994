"""Calls to NVML, NVIDIA's management library. It loads the driver: child processes only."""

from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import UUID

import pynvml


def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return NVML's answer, or ``None`` where it, or one of the arguments, is missing."""
    if not _started() or any(argument is None for argument in arguments):
        return None
    try:
        answer = function(*arguments)
    except pynvml.NVMLError:
        return None
    # Which functions give text as bytes differs between releases of the bindings.
    return answer.decode(errors="replace") if isinstance(answer, bytes) else answer


def find(uuid: str | None) -> Any:
    """Return the handle of a GPU or a MIG instance, or ``None``."""
    if not uuid:
        return None
    names = (f"{kind}-{UUID(uuid)}" for kind in ("GPU", "MIG"))
    handles = (ask(pynvml.nvmlDeviceGetHandleByUUID, name) for name in names)
    return next((handle for handle in handles if handle is not None), None)


def whole_gpu(device: Any) -> Any:
    """Return the GPU of a MIG instance, to which clocks, firmware and errors belong."""
    parent = ask(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device)
    return device if parent is None else parent


@cache
def _started() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    return True
