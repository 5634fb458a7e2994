"""An immutable description of a device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpuconform.device.geometry import Dim3

UNKNOWN = "<undefined>"


@dataclass(frozen=True, kw_only=True)
class DeviceDescription:
    """What a driver tells about a device. ``None`` means that it does not tell."""

    device_vendor: str | None = None
    platform_version: str | None = None
    driver_version: str | None = None
    runtime_version: str | None = None
    name: str | None = None
    pci_bus_id: str | None = None
    thread_dim_limit: Dim3 | None = None
    """Work-items along each axis of a group."""
    block_dim_limit: Dim3 | None = None
    """Groups along each axis of the grid."""
    threads_per_core_limit: int | None = None
    threads_per_block_limit: int | None = None
    threads_per_warp: int | None = None
    registers_per_core_limit: int | None = None
    registers_per_block_limit: int | None = None
    device_address_bits: int | None = None
    device_memory_size: int | None = None
    memory_bandwidth: int | None = None
    """Bytes per second."""
    shared_memory_per_core: int | None = None
    shared_memory_per_block: int | None = None
    clock_rate_ghz: float | None = None
    cuda_compute_capability: tuple[int, int] | None = None
    rocm_amdgpu_isa_version: str | None = None
    """The digits after ``gfx``, which may end in a letter: ``908``, ``90a``."""
    numa_node: int | None = None
    core_count: int | None = None
    ecc_enabled: bool | None = None
    constant_memory_size: int | None = None
    parameter_bytes_limit: int | None = None
    allocation_size_limit: int | None = None
    cache_size: int | None = None
    """Bytes in the last cache before device memory."""

    def to_map(self) -> dict[str, str]:
        """Return the readable form, sorted by key."""
        values = {key: (getattr(self, name), show) for key, (name, show) in _READABLE.items()}
        return {
            key: UNKNOWN if value is None else show(value)
            for key, (value, show) in sorted(values.items())
        }


def format_bytes(count: int) -> str:
    """Show a byte count in binary units: ``512B``, ``48.0K``, ``1.50G``."""
    if count < 1024:
        return f"{count}B"
    unit = 0
    while count >= 1024**2 and unit < 5:
        count //= 1024
        unit += 1
    return f"{count / 1024:.{2 if unit else 1}f}{'KMGTPE'[unit]}"


def _joined(separator: str) -> Callable[[tuple[int, ...]], str]:
    return lambda parts: separator.join(map(str, parts))


_READABLE: dict[str, tuple[str, Callable[[Any], str]]] = {
    "Device Vendor": ("device_vendor", str),
    "Platform Version": ("platform_version", str),
    "Driver Version": ("driver_version", str),
    "Runtime Version": ("runtime_version", str),
    "Device Name": ("name", str),
    "PCI bus ID": ("pci_bus_id", str),
    "ThreadDim Limit": ("thread_dim_limit", _joined(",")),
    "BlockDim Limit": ("block_dim_limit", _joined(",")),
    "Threads Per Core Limit": ("threads_per_core_limit", str),
    "Threads Per Block Limit": ("threads_per_block_limit", str),
    "Registers Per Block Limit": ("registers_per_block_limit", str),
    "Device Address Bits": ("device_address_bits", str),
    "Device Memory Size": ("device_memory_size", format_bytes),
    "Memory Bandwidth": ("memory_bandwidth", lambda rate: f"{format_bytes(rate)}/s"),
    "Shared Memory Per Core": ("shared_memory_per_core", format_bytes),
    "Shared Memory Per Block": ("shared_memory_per_block", format_bytes),
    "Clock Rate GHz": ("clock_rate_ghz", "{:g}".format),
    "CUDA Compute Capability": ("cuda_compute_capability", _joined(".")),
    "NUMA Node": ("numa_node", str),
    "Core Count": ("core_count", str),
    "ECC Enabled": ("ecc_enabled", "{:d}".format),
}
