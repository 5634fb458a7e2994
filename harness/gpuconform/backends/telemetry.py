"""Choosing what watches a GPU, whichever API reaches it: NVML for NVIDIA's, and else sysfs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gpuconform.backends import sysfs
from gpuconform.device.identity import Identity


def monitor(identity: Identity) -> AbstractContextManager[Any]:
    """Return a context that gives ``None``, or an object whose ``reading()`` is telemetry."""
    if _has_nvml(identity):
        from gpuconform.backends.cuda.nvml import Monitor

        return Monitor(identity.uuid)
    return sysfs.Monitor(address) if (address := _address(identity)) else nullcontext()


def error_log(identity: Identity) -> AbstractContextManager[Any]:
    """Return a context that gives ``None``, or an object from which to ``take`` new errors."""
    if _has_nvml(identity):
        from gpuconform.backends.cuda.nvml import ErrorLog

        return ErrorLog(identity.uuid)
    return sysfs.ErrorLog(address) if (address := _address(identity)) else nullcontext()


def facts(identity: Identity) -> dict[str, str]:
    """Return what is known of the GPU's firmware, settings and links."""
    if _has_nvml(identity):
        from gpuconform.backends.cuda import nvml_facts

        return nvml_facts.facts(identity.uuid)
    return sysfs.facts(address) if (address := _address(identity)) else {}


def free_memory(identity: Identity, stated_total: int) -> int | None:
    """Return the bytes of the GPU's own memory that no process holds, if that is known."""
    if _has_nvml(identity):
        from gpuconform.backends.cuda import nvml

        return nvml.free_memory(identity.uuid)
    return sysfs.free_memory(address, stated_total) if (address := _address(identity)) else None


def clients(identity: Identity) -> int | None:
    """Count the other processes on a device that this one has just opened, if that is known."""
    if not _has_nvml(identity):
        return None
    from gpuconform.backends.cuda.nvml import other_clients

    return other_clients(identity.uuid, _own_contexts(identity))


def other_use(identity: Identity) -> str | None:
    """Say what shows that another program works on a device that this one has just opened."""
    if _has_nvml(identity):
        from gpuconform.backends.cuda import nvml

        return nvml.other_use(identity.uuid, _own_contexts(identity))
    return sysfs.other_use(address) if (address := _address(identity)) else None


def slices() -> dict[str, list[str]]:
    """Return the MIG instances of each NVIDIA GPU, by UUID."""
    from gpuconform.backends.cuda import nvml

    return nvml.slices()


def _own_contexts(identity: Identity) -> int:
    """Opening an OpenCL device makes a context at once, and a CUDA device at the first call."""
    return int(identity.backend == "opencl")


def _has_nvml(identity: Identity) -> bool:
    return identity.family == "nvidia" and bool(identity.uuid)


def _address(identity: Identity) -> str | None:
    return None if identity.kind == "cpu" else identity.pci_address
