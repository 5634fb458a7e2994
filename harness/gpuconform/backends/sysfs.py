"""What Linux tells about a GPU: its link for any vendor, and much more for amdgpu."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Self

from gpuconform.device import machine, pci
from gpuconform.device.pci import read_number, read_text

_GENERATIONS = {2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6}
_ECC_KINDS = {"ce": "ecc-corrected", "ue": "ecc-uncorrected"}
_MOST_IDLE_BYTES = 2**30
_LEAST_BUSY_PERCENT = 50
"""Opening the device is work too."""


def facts(address: str) -> dict[str, str]:
    folder = pci.PCI_DEVICES / address
    module, slot = folder / "driver" / "module", pci.card_edge(folder)
    watts = _sensor(folder, "power1_cap", 10**6)
    bad_pages = read_text(folder / "ras" / "gpu_vram_bad_pages")
    return machine.known(
        {
            machine.KERNEL_MODULE: module.resolve().name if module.exists() else None,
            "kernel module version": read_text(module / "version"),
            machine.VBIOS: read_text(folder / "vbios_version"),
            "MEC firmware": read_text(folder / "fw_version" / "mec_fw_version"),
            "SMC firmware": read_text(folder / "fw_version" / "smc_fw_version"),
            machine.POWER_LIMIT: f"{watts} W" if watts else None,
            machine.CLOCK_LOCK: read_text(folder / "power_dpm_force_performance_level"),
            machine.PCIE_GENERATION: _generation(slot / "max_link_speed"),
            machine.PCIE_WIDTH: read_number(slot / "max_link_width") or None,
            "compute partition": read_text(folder / "current_compute_partition"),
            "memory partition": read_text(folder / "current_memory_partition"),
            "retired pages": None if bad_pages is None else len(bad_pages.splitlines()),
        }
    )


def free_memory(address: str, stated_total: int) -> int | None:
    """Return the free VRAM, unless most of what the API offers is the host's memory."""
    folder = pci.PCI_DEVICES / address
    total, used = (read_number(folder / f"mem_info_vram_{part}") for part in ("total", "used"))
    return None if total is None or used is None or total < stated_total / 2 else total - used


def other_use(address: str) -> str | None:
    """Say what shows that another program works on an AMD GPU. A desktop takes memory too."""
    folder = pci.PCI_DEVICES / address
    used = read_number(folder / "mem_info_vram_used") or 0
    if used > _MOST_IDLE_BYTES and not pci.has_connectors(address, pci.PCI_DEVICES):
        return f"{used / 2**30:.1f} GiB of its memory are in use"
    busy = read_number(folder / "gpu_busy_percent") or 0
    return f"it is {busy}% busy" if busy >= _LEAST_BUSY_PERCENT else None


class ErrorLog:
    """The ECC errors that amdgpu has counted since entry."""

    unwatched = None

    def __init__(self, address: str) -> None:
        self._folder = pci.PCI_DEVICES / address / "ras"
        self.counts: Counter[str] = Counter()

    def __enter__(self) -> Self:
        self.take(thorough=True)
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def take(self, thorough: bool) -> list[tuple[str, int]]:
        """Return the new errors. Reading the counters asks the GPU, so it must be wanted."""
        if not thorough:
            return []
        before, now = self.counts, Counter[str]()
        for path in self._folder.glob("*_err_count"):
            for kind, count in re.findall(r"^(ce|ue): (\d+)", read_text(path) or "", re.MULTILINE):
                now[_ECC_KINDS[kind]] += int(count)
        self.counts = now or before
        return list((now - before).items())


class Monitor:
    """Reads a GPU's sensors. Errors count from entry."""

    def __init__(self, address: str) -> None:
        self._folder = pci.PCI_DEVICES / address
        self._log = ErrorLog(address)
        self._errors: Counter[str] = Counter()

    def __enter__(self) -> Self:
        self._log.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def reading(self) -> dict[str, Any]:
        """Return the GPU's fields of the report's telemetry, with ``None`` for the unknown."""
        folder, slot = self._folder, pci.card_edge(self._folder)
        self._errors.update(dict(self._log.take(thorough=True)))
        ecc = {kind: self._errors[kind] for kind in self._log.counts}
        return {
            "sm_clock_mhz": _sensor(folder, "freq1_input", 10**6),
            "memory_clock_mhz": _sensor(folder, "freq2_input", 10**6),
            # Some data-centre GPUs have no sensor at the edge, only the one at the junction.
            "temperature_c": _sensor(folder, "temp[12]_input", 1000),
            "pcie_generation": _generation(slot / "current_link_speed"),
            "pcie_width": read_number(slot / "current_link_width") or None,
            "ecc_corrected": ecc.get("ecc-corrected"),
            "ecc_uncorrected": ecc.get("ecc-uncorrected"),
        }


def _sensor(folder: Path, name: str, per_unit: int) -> int | None:
    values = map(read_number, sorted(folder.glob(f"hwmon/hwmon*/{name}")))
    return next((round(value / per_unit) for value in values if value is not None), None)


def _generation(path: Path) -> int | None:
    speed = re.match(r"(\d+(?:\.\d+)?) GT/s", read_text(path) or "")
    return _GENERATIONS.get(float(speed[1])) if speed else None
