"""The nominal peak rates of a device, where they are published."""

from gpuconform.backends.interface import Device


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
