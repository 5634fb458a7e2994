"""Problem sizes and nominal peaks.

A size must be the same on both sides of an upgrade, so it follows from the kind of device and
from the hardware, never from a figure that a driver may report differently.
"""

from pathlib import Path
from typing import TypeVar

from gpuconform.backends import Device

T = TypeVar("T")
MIB = 2**20
GROUP = 256


def sized(device: Device, *, simulator: T, cpu: T, gpu: T) -> T:
    if device.is_simulator:
        return simulator
    return cpu if device.identity.kind == "cpu" else gpu


def beyond_cache(device: Device) -> int:
    """Return a buffer size of at least twice the last cache, up to 512 MiB."""
    twice_cache = 1 << (2 * _cpu_cache_bytes() - 1).bit_length()
    on_cpu = min(max(twice_cache, 64 * MIB), 512 * MIB)
    return sized(device, simulator=64 * 1024, cpu=on_cpu, gpu=512 * MIB)


def peak_bandwidth(device: Device) -> float | None:
    """Return GB/s. A partition has only a share of its GPU's, and no query says which."""
    bandwidth = device.description.memory_bandwidth
    return bandwidth / 1e9 if bandwidth and not device.identity.partition else None


def peak_fp32(device: Device) -> float | None:
    """Return GFLOP/s for NVIDIA GPUs, whose lanes per multiprocessor are published."""
    description = device.description
    capability = description.cuda_compute_capability
    if not (capability and description.core_count and description.clock_rate_ghz):
        return None
    if not (5, 0) <= capability < (13, 0):
        return None
    lanes = 64 if capability in ((6, 0), (8, 0)) or capability[0] == 7 else 128
    return 2 * lanes * description.core_count * description.clock_rate_ghz


def _cpu_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(path.read_text().strip().rstrip("K")) for path in sizes), default=1)
