"""The host as a device."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from gpuconform.backends.interface import Device, Listing
from gpuconform.device import DescriptionBuilder, Identity


class HostDevice(Device):
    """The CPU. Its "driver" is Numba, which compiles the host's kernels."""

    def __init__(self) -> None:
        name = _cpu_info("model name") or platform.machine()
        frequency = psutil.cpu_freq()
        self.identity = Identity(
            backend="host",
            family="numba",
            kind="cpu",
            name=name,
            model=name,
            driver_version=version("numba"),
            driver_details={"llvmlite": version("llvmlite")},
        )
        builder = DescriptionBuilder().set(
            device_vendor=_cpu_info("vendor_id"),
            platform_version=platform.machine(),
            driver_version=self.identity.driver_version,
            runtime_version=f"Python {platform.python_version()}",
            name=name,
            device_address_bits=int(platform.architecture()[0].removesuffix("bit")),
            device_memory_size=psutil.virtual_memory().total,
            clock_rate_ghz=frequency.max / 1000 if frequency and frequency.max else None,
            core_count=len(os.sched_getaffinity(0)),
        )
        self.description = builder.build()
        self.capabilities = frozenset({"fp64", "int64"})

    def queries(self) -> dict[str, Any]:
        return {"CPU_FEATURES": _cpu_info("flags") or _cpu_info("Features") or ""}

    def toolchain(self) -> dict[str, str]:
        return {}

    def free_memory(self) -> int:
        return psutil.virtual_memory().available


def list_devices() -> Listing:
    return Listing(1)


def open_device(index: int) -> HostDevice:
    return HostDevice()


def _cpu_info(key: str) -> str | None:
    text = Path("/proc/cpuinfo").read_text(errors="replace")
    found = re.search(rf"^{key}\s*: (.+)$", text, re.MULTILINE)
    return found[1].strip() if found else None
