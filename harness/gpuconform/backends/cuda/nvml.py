"""What NVML tells about a GPU at work. It loads the driver: child processes only."""

import os
import time
from collections import Counter
from typing import Any, Self

import pynvml

from gpuconform.backends.cuda.management import ask, find, whole_gpu

# Idling and the clocks that an administrator chose are states, not throttling.
_THROTTLE_BITS = {
    0x04: "power-cap",
    0x08: "hardware-slowdown",
    0x10: "sync-boost",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power-brake",
}
# Field ids of counters in nanoseconds. Older bindings have no names for the last three.
_THROTTLE_FIELDS = {
    74: "power-cap",
    75: "thermal",
    76: "sync-boost",
    269: "thermal",
    270: "thermal",
    271: "power-brake",
}
_POWER_CAP_FIELD, _SOFTWARE_THERMAL_FIELD = 74, 269
_LEAST_THROTTLED_SHARE = 0.02
_ECC_KINDS = {
    "ecc-corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
    "ecc-uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
}
_XID = pynvml.nvmlEventTypeXidCriticalError
_DOUBLE_BIT = pynvml.nvmlEventTypeDoubleBitEccError
_MOST_EVENTS = 100
_LEAST_BUSY_PERCENT = 10
_BUSY_SECONDS = 2
_MOST_IDLE_SHARE, _MOST_IDLE_BYTES = 0.05, 2**30
"""Of its memory, an idle GPU's driver and firmware take up to the larger of these."""
_MPS_SERVER = "nvidia-cuda-mps-server"


def driver_version() -> str | None:
    version: str | None = ask(pynvml.nvmlSystemGetDriverVersion)
    return version


def free_memory(uuid: str | None) -> int | None:
    memory = ask(pynvml.nvmlDeviceGetMemoryInfo, find(uuid))
    return None if memory is None else int(memory.free)


def slices() -> dict[str, list[str]]:
    """Return each GPU's MIG instances, all by the UUIDs that ``CUDA_VISIBLE_DEVICES`` takes."""
    found = {}
    for index in range(ask(pynvml.nvmlDeviceGetCount) or 0):
        gpu = ask(pynvml.nvmlDeviceGetHandleByIndex, index)
        places = range(ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, gpu) or 0)
        instances = (ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, gpu, at) for at in places)
        names = [ask(pynvml.nvmlDeviceGetUUID, instance) for instance in instances]
        if name := ask(pynvml.nvmlDeviceGetUUID, gpu):
            found[name] = list(filter(None, names))
    return found


def other_clients(uuid: str | None, own_contexts: int = 0) -> int | None:
    """Count the processes, this one apart, that use a GPU or MIG instance; ``None`` if unknown.

    In a container NVML gives the host's process ids, among which this process cannot find
    itself. So the caller says whether it holds a context there: ``own_contexts`` is 0 or 1.
    """
    return _count_others(find(uuid), own_contexts)


def other_use(uuid: str | None, own_contexts: int = 0) -> str | None:
    """Say what shows that another program is at work on a GPU, on which we have run nothing.

    In a container NVML may list no process of another, and then memory and load tell.
    """
    device = find(uuid)
    if count := _count_others(device, own_contexts, busy_since=time.time() - _BUSY_SECONDS):
        return f"{count} other {'processes use' if count > 1 else 'process uses'} it"
    if _ids(pynvml.nvmlDeviceGetGraphicsRunningProcesses, device):
        return None  # An idle desktop.
    memory = ask(pynvml.nvmlDeviceGetMemoryInfo, device)
    idle = (
        max(_MOST_IDLE_SHARE * memory.total, _MOST_IDLE_BYTES) * (1 + own_contexts) if memory else 0
    )
    if memory and memory.total - memory.free > idle:
        return f"{(memory.total - memory.free) / 2**30:.1f} GiB of its memory are in use"
    load = ask(pynvml.nvmlDeviceGetUtilizationRates, device)
    is_busy = load and load.gpu >= _LEAST_BUSY_PERCENT and not own_contexts
    return f"it is {load.gpu}% busy" if is_busy else None


class ErrorLog:
    """The Xid and ECC errors of a GPU or MIG instance since entry. It needs no context."""

    def __init__(self, uuid: str | None) -> None:
        self._device = find(uuid)
        self._gpu = whole_gpu(self._device)
        self._events: Any = None
        self.counts: dict[str, int] = {}
        """The last totals of those ECC counters that the GPU has."""
        self.unwatched: str | None = "NVML does not know the GPU"
        """Why its Xid errors go unseen, if they do."""

    def __enter__(self) -> Self:
        self._new_ecc_errors()
        if self._gpu is not None:
            try:
                self._events = pynvml.nvmlEventSetCreate()
                pynvml.nvmlDeviceRegisterEvents(self._gpu, _XID, self._events)
                self.unwatched = None
            except pynvml.NVMLError as error:
                self.unwatched = f"NVML refused to report them ({error})"
        # Apart, since a GPU without ECC would refuse both.
        ask(pynvml.nvmlDeviceRegisterEvents, self._gpu, _DOUBLE_BIT, self._events)
        return self

    def __exit__(self, *exception: object) -> None:
        ask(pynvml.nvmlEventSetFree, self._events)
        self._events = None

    def take(self, thorough: bool) -> list[tuple[str, int]]:
        """Return the new errors. The counters cost more, so they are read only for a cause."""
        found = []
        for _ in range(_MOST_EVENTS):
            event = ask(pynvml.nvmlEventSetWait_v2, self._events, 0)
            if event is None:
                break
            thorough = True
            if event.eventType == _XID and self._concerns_device(event):
                found.append(("xid", event.eventData))
        return found + self._new_ecc_errors() if thorough else found

    def _new_ecc_errors(self) -> list[tuple[str, int]]:
        before, total = dict(self.counts), pynvml.nvmlDeviceGetTotalEccErrors
        for name, kind in _ECC_KINDS.items():
            if (count := ask(total, self._gpu, kind, pynvml.NVML_VOLATILE_ECC)) is not None:
                self.counts[name] = count
        return [
            (name, self.counts[name] - n) for name, n in before.items() if self.counts[name] > n
        ]

    def _concerns_device(self, event: Any) -> bool:
        """An error in a neighbouring MIG instance is its tenant's, not ours."""
        instance = ask(pynvml.nvmlDeviceGetGpuInstanceId, self._device)
        return instance is None or event.gpuInstanceId in (instance, 0xFFFFFFFF)


class Monitor:
    """Watches a GPU on which this process holds a context. Errors count from entry."""

    def __init__(self, uuid: str | None) -> None:
        self._device = find(uuid)
        self._gpu = whole_gpu(self._device)
        self._log = ErrorLog(uuid)
        self._errors: list[tuple[str, int]] = []

    def __enter__(self) -> Self:
        self._log.__enter__()
        self._entered, self._entered_at = time.monotonic(), time.time()
        self._throttled_at_entry = self._throttled_seconds()
        return self

    def __exit__(self, *exception: object) -> None:
        self._log.__exit__()

    def reading(self) -> dict[str, Any]:
        """Return the GPU's fields of the report's telemetry, with ``None`` for the unknown."""
        clock, gpu = pynvml.nvmlDeviceGetClockInfo, self._gpu
        reasons = ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu) or 0
        shares = self._throttled_shares()
        throttling = {name for bit, name in _THROTTLE_BITS.items() if reasons & bit}
        throttling |= {name for name, share in shares.items() if share >= _LEAST_THROTTLED_SHARE}
        self._errors += self._log.take(thorough=True)
        ecc = {
            name: sum(n for kind, n in self._errors if kind == name) for name in self._log.counts
        }
        return {
            "sm_clock_mhz": ask(clock, gpu, pynvml.NVML_CLOCK_SM),
            "memory_clock_mhz": ask(clock, gpu, pynvml.NVML_CLOCK_MEM),
            "temperature_c": ask(pynvml.nvmlDeviceGetTemperature, gpu, pynvml.NVML_TEMPERATURE_GPU),
            "pcie_generation": ask(pynvml.nvmlDeviceGetCurrPcieLinkGeneration, gpu),
            "pcie_width": ask(pynvml.nvmlDeviceGetCurrPcieLinkWidth, gpu),
            "throttling": sorted(throttling),
            "throttled_shares": shares,
            "ecc_corrected": ecc.get("ecc-corrected"),
            "ecc_uncorrected": ecc.get("ecc-uncorrected"),
            "xid_errors": [number for kind, number in self._errors if kind == "xid"],
            "other_processes": _count_others(self._device, 1, busy_since=self._entered_at),
        }

    def _throttled_seconds(self) -> dict[int, float]:
        fields = ask(pynvml.nvmlDeviceGetFieldValues, self._gpu, list(_THROTTLE_FIELDS)) or ()
        seconds = {each.fieldId: each.value.ullVal / 1e9 for each in fields if not each.nvmlReturn}
        # Some drivers answer the thermal field with the power cap's counter.
        if seconds.get(_SOFTWARE_THERMAL_FIELD, -1) == seconds.get(_POWER_CAP_FIELD):
            seconds[_SOFTWARE_THERMAL_FIELD] = 0.0
        return seconds

    def _throttled_shares(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        elapsed = time.monotonic() - self._entered
        for field, seconds in self._throttled_seconds().items():
            name, new = (
                _THROTTLE_FIELDS[field],
                seconds - self._throttled_at_entry.get(field, seconds),
            )
            if new > 0:
                shares[name] = max(shares.get(name, 0), round(min(new / elapsed, 1), 3))
        return shares


def _count_others(device: Any, own_contexts: int, busy_since: float | None = None) -> int | None:
    """With ``busy_since``, a display server or a desktop's program counts only if it did work."""
    compute = _computing(device)
    if compute is None:
        return None
    graphics = _ids(pynvml.nvmlDeviceGetGraphicsRunningProcesses, device)
    # Some sandboxes give every process the same id, so entries are counted, not ids.
    ids = compute | graphics
    if busy_since is not None:
        samples = ask(pynvml.nvmlDeviceGetProcessUtilization, device, int(busy_since * 1e6))
        busy = {sample.pid for sample in samples or () if sample.smUtil >= _LEAST_BUSY_PERCENT}
        for pid in graphics.keys() - busy - (compute.keys() if samples is None else set()):
            del ids[pid]
    ours = 1 if os.getpid() in ids else own_contexts
    return max(ids.total() - ours, 0)


def _computing(device: Any) -> Counter[int] | None:
    """Return the ids of the compute processes, with an MPS server's clients in its place."""
    processes = ask(pynvml.nvmlDeviceGetComputeRunningProcesses, device)
    if processes is None:
        return None
    clients = _ids(pynvml.nvmlDeviceGetMPSComputeRunningProcesses, device)
    direct = Counter(process.pid for process in processes) - clients
    servers = [p for p in direct if _MPS_SERVER in str(ask(pynvml.nvmlSystemGetProcessName, p))]
    if clients and not servers:
        servers = list(direct)[:1]  # A container is not told the names of the host's processes.
    return direct - Counter(servers) + clients


def _ids(listing: Any, device: Any) -> Counter[int]:
    return Counter(process.pid for process in ask(listing, device) or ())
