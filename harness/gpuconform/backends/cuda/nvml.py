"""What NVIDIA's management library tells about a GPU. It loads the driver: workers only."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Self
from uuid import UUID

import pynvml

# Idling and the clocks that an administrator chose are states, not throttling.
_THROTTLE_BITS = {
    0x04: "power-cap",
    0x08: "hardware-slowdown",
    0x10: "sync-boost",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power-brake",
}
_ECC_KINDS = {
    "ecc_corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
    "ecc_uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
}
_MOST_EVENTS = 100


def driver_version() -> str | None:
    version: str | None = _ask(pynvml.nvmlSystemGetDriverVersion)
    return version


def other_clients(uuid: str | None, own_contexts: int = 0) -> int | None:
    """Count the processes, this one apart, that use a GPU or MIG instance; ``None`` if unknown.

    In a container NVML gives the host's process ids, among which this process cannot find
    itself. So the caller says whether it holds a context there: ``own_contexts`` is 0 or 1.
    """
    return _count_others(_find(uuid), own_contexts)


class Monitor:
    """Watches a GPU on which this process holds a context. Errors count from entry."""

    def __init__(self, uuid: str | None) -> None:
        self._device = _find(uuid)
        # Clocks, temperature and errors belong to the whole GPU, not to a MIG instance.
        parent = _ask(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, self._device)
        self._gpu = self._device if parent is None else parent
        self._events: Any = None
        self._xids: list[int] = []
        self._ecc_at_entry: dict[str, int | None] = {}

    def __enter__(self) -> Self:
        self._ecc_at_entry = self._ecc_counts()
        if self._gpu is not None:
            self._events = _ask(pynvml.nvmlEventSetCreate)
        xid = pynvml.nvmlEventTypeXidCriticalError
        _ask(pynvml.nvmlDeviceRegisterEvents, self._gpu, xid, self._events)
        return self

    def __exit__(self, *exception: object) -> None:
        self._collect_xids()
        _ask(pynvml.nvmlEventSetFree, self._events)
        self._events = None

    def reading(self) -> dict[str, Any]:
        """Return the GPU's fields of the report's telemetry, with ``None`` for the unknown."""
        self._collect_xids()
        clock, gpu = pynvml.nvmlDeviceGetClockInfo, self._gpu
        reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu) or 0
        return {
            "sm_clock_mhz": _ask(clock, gpu, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": _ask(clock, gpu, pynvml.NVML_CLOCK_MEM),
            "temperature_c": _ask(
                pynvml.nvmlDeviceGetTemperature, gpu, pynvml.NVML_TEMPERATURE_GPU
            ),
            "throttling": sorted({name for bit, name in _THROTTLE_BITS.items() if reasons & bit}),
            **self._new_ecc_errors(),
            "xid_errors": list(self._xids),
            "other_processes": _count_others(self._device, own_contexts=1),
        }

    def _ecc_counts(self) -> dict[str, int | None]:
        total = pynvml.nvmlDeviceGetTotalEccErrors
        return {
            name: _ask(total, self._gpu, kind, pynvml.NVML_VOLATILE_ECC)
            for name, kind in _ECC_KINDS.items()
        }

    def _new_ecc_errors(self) -> dict[str, int | None]:
        new: dict[str, int | None] = {}
        for name, now in self._ecc_counts().items():
            before = self._ecc_at_entry.get(name)
            new[name] = None if now is None or before is None else max(now - before, 0)
        return new

    def _collect_xids(self) -> None:
        for _ in range(_MOST_EVENTS):
            event = _ask(pynvml.nvmlEventSetWait_v2, self._events, 0)
            if event is None:
                return
            if self._concerns_device(event):
                self._xids.append(event.eventData)

    def _concerns_device(self, event: Any) -> bool:
        """An error in a neighbouring MIG instance is its tenant's, not ours."""
        instance = _ask(pynvml.nvmlDeviceGetGpuInstanceId, self._device)
        return instance is None or event.gpuInstanceId in (instance, 0xFFFFFFFF)


def _count_others(device: Any, own_contexts: int) -> int | None:
    compute = _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, device)
    if compute is None:
        return None
    graphics = _ask(pynvml.nvmlDeviceGetGraphicsRunningProcesses, device) or []
    # Some sandboxes give every process the same id, so entries are counted, not ids.
    ids = [process.pid for process in compute]
    ids += [process.pid for process in graphics if process.pid not in ids]
    ours = 1 if os.getpid() in ids else own_contexts
    return max(len(ids) - ours, 0)


def _find(uuid: str | None) -> Any:
    if not uuid:
        return None
    names = (f"{kind}-{UUID(uuid)}" for kind in ("GPU", "MIG"))
    handles = (_ask(pynvml.nvmlDeviceGetHandleByUUID, name) for name in names)
    return next((handle for handle in handles if handle is not None), None)


def _ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return NVML's answer, or ``None`` where it, or one of the arguments, is missing."""
    if not _started() or any(argument is None for argument in arguments):
        return None
    try:
        return function(*arguments)
    except pynvml.NVMLError:
        return None


@cache
def _started() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    return True
