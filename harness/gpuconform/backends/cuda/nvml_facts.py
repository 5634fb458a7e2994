"""An NVIDIA GPU's firmware, settings and links. Only what holds still on an idle GPU is read."""

import ctypes
from pathlib import Path
from typing import Any

import pynvml

from gpuconform.backends.cuda.management import ask, find, whole_gpu
from gpuconform.device import machine
from gpuconform.device.pci import read_text

_MODULE_VERSION = Path("/proc/driver/nvidia/version")
_COMPUTE_MODES = {0: "default", 1: "exclusive thread", 2: "prohibited", 3: "exclusive process"}
_CLOCKS_SET_BY_USER = 0x02


def facts(uuid: str | None) -> dict[str, str]:
    """Return those that NVML gives: none if it does not know the GPU."""
    gpu = whole_gpu(find(uuid))
    if gpu is None:
        return {}
    milliwatts = ask(pynvml.nvmlDeviceGetEnforcedPowerLimit, gpu)
    persists = ask(pynvml.nvmlDeviceGetPersistenceMode, gpu)
    return machine.known(
        {
            machine.KERNEL_MODULE: _flavour(),
            machine.VBIOS: ask(pynvml.nvmlDeviceGetVbiosVersion, gpu),
            "GSP firmware": _gsp_firmware(gpu) or "off",
            "persistence mode": None if persists is None else ("off", "on")[bool(persists)],
            "compute mode": _COMPUTE_MODES.get(ask(pynvml.nvmlDeviceGetComputeMode, gpu)),
            machine.POWER_LIMIT: milliwatts and f"{milliwatts / 1000:g} W",
            machine.CLOCK_LOCK: _clock_lock(gpu),
            machine.PCIE_GENERATION: ask(pynvml.nvmlDeviceGetMaxPcieLinkGeneration, gpu),
            machine.PCIE_WIDTH: ask(pynvml.nvmlDeviceGetMaxPcieLinkWidth, gpu),
            machine.NVLINKS: _active_links(gpu),
            "remapped rows": _remapped_rows(gpu),
        }
    )


def _flavour() -> str | None:
    text = read_text(_MODULE_VERSION)
    return text and ("open" if "Open Kernel Module" in text else "proprietary")


def _gsp_firmware(gpu: Any) -> str:
    """Every release of the bindings fills a buffer. Only the newer ones can do without."""
    version = ctypes.create_string_buffer(pynvml.NVML_GSP_FIRMWARE_VERSION_BUF_SIZE)
    ask(pynvml.nvmlDeviceGetGspFirmwareVersion, gpu, version)
    return version.value.decode(errors="replace")


def _clock_lock(gpu: Any) -> str | None:
    """NVML tells application clocks, but of ``nvidia-smi -lgc`` only that it holds."""
    clocks = pynvml.NVML_CLOCK_GRAPHICS, pynvml.NVML_CLOCK_MEM
    chosen = [ask(pynvml.nvmlDeviceGetApplicationsClock, gpu, clock) for clock in clocks]
    usual = [ask(pynvml.nvmlDeviceGetDefaultApplicationsClock, gpu, clock) for clock in clocks]
    if all(chosen + usual) and chosen != usual:
        return "{} MHz, memory {} MHz".format(*chosen)
    reasons = ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu)
    return None if reasons is None else ("locked" if reasons & _CLOCKS_SET_BY_USER else "none")


def _active_links(gpu: Any) -> int | None:
    links = range(pynvml.NVML_NVLINK_MAX_LINKS)
    states = [ask(pynvml.nvmlDeviceGetNvLinkState, gpu, link) for link in links]
    return None if set(states) == {None} else states.count(pynvml.NVML_FEATURE_ENABLED)


def _remapped_rows(gpu: Any) -> str | None:
    if (rows := ask(pynvml.nvmlDeviceGetRemappedRows, gpu)) is None:
        return None
    corrected, uncorrected, pending, failed = rows
    states = ", a reset is pending" * bool(pending) + ", remapping failed" * bool(failed)
    return f"{corrected} correctable, {uncorrected} uncorrectable{states}"
