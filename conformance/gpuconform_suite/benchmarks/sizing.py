"""Problem sizes that follow from the hardware."""

from pathlib import Path

from gpuconform.backends import Device
from gpuconform.checks import sized

MIB = 2**20
GROUP = 256


def beyond_cache(device: Device) -> int:
    """Return a buffer size of at least twice the last cache, up to 512 MiB."""
    twice_cache = 1 << (2 * _cpu_cache_bytes() - 1).bit_length()
    on_cpu = min(max(twice_cache, 64 * MIB), 512 * MIB)
    return sized(device, 512 * MIB, cpu=on_cpu, interpreter=64 * 1024)


def _cpu_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return 1024 * max((int(path.read_text().strip().rstrip("K")) for path in sizes), default=1)
