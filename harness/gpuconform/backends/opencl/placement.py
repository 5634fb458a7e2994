"""Where an OpenCL GPU sits in the machine, and what it shares with other programs."""

import psutil
import pyopencl as cl

from gpuconform.backends import telemetry
from gpuconform.backends.opencl.describe import ask
from gpuconform.device import Identity, pci

# An MI300A shares the host's memory too, with 228 units. A laptop's GPU has at most 128.
_MOST_UNITS_OF_AN_INTEGRATED_GPU = 200


def is_watched(device: cl.Device, identity: Identity) -> bool:
    """Tell whether a GPU can serve a display, so that its driver ends long kernels."""
    if (stated := ask(device, "KERNEL_EXEC_TIMEOUT_NV")) is not None:
        return bool(stated)
    is_small = device.max_compute_units <= _MOST_UNITS_OF_AN_INTEGRATED_GPU
    is_integrated = is_small and bool(ask(device, "HOST_UNIFIED_MEMORY"))
    return is_integrated or pci.has_connectors(identity.pci_address)


def measured_free_memory(device: cl.Device, identity: Identity) -> int | None:
    """Return what NVML, sysfs or AMD's query says is free. OpenCL itself has no such query."""
    figures = [telemetry.free_memory(identity, device.global_mem_size)]
    if "cl_amd_device_attribute_query" in device.extensions:
        figures += [1024 * kib for kib in (ask(device, "GLOBAL_FREE_MEMORY_AMD") or [])[:1]]
    return min((figure for figure in figures if figure is not None), default=None)


def free_memory(device: cl.Device, identity: Identity) -> int:
    """Return an upper bound on the free memory. CPUs and integrated GPUs share the host's."""
    bounds = [device.global_mem_size, measured_free_memory(device, identity)]
    if identity.kind == "cpu" or ask(device, "HOST_UNIFIED_MEMORY"):
        bounds.append(psutil.virtual_memory().available)
    return int(min(bound for bound in bounds if bound is not None))
