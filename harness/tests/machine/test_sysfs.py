"""What is read of a GPU from a folder in the form of amdgpu's."""

import pytest

from gpuconform.backends import sysfs
from gpuconform.device import pci
from gpuconform.report.model import Telemetry

ADDRESS = "0002:01:00.0"
FILES = {
    "vendor": "0x1002",
    "class": "0x120000",
    "vbios_version": "113-EXAMPLE-001",
    "power_dpm_force_performance_level": "auto",
    "max_link_speed": "32.0 GT/s PCIe",
    "max_link_width": "16",
    "current_link_speed": "2.5 GT/s PCIe",
    "current_link_width": "8",
    "mem_info_vram_total": "1000",
    "mem_info_vram_used": "300",
    "hwmon/hwmon4/power1_cap": "550000000",
    "hwmon/hwmon4/temp2_input": "47000",
    "hwmon/hwmon4/freq1_input": "2100000000",
    "ras/umc_err_count": "ue: 0\nce: 5",
}


@pytest.fixture
def put(tmp_path, monkeypatch):
    def put(address, files):
        for name, text in files.items():
            path = tmp_path / address / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")

    monkeypatch.setattr(pci, "PCI_DEVICES", tmp_path)
    put(ADDRESS, FILES)
    return put


def test_facts_are_those_that_the_kernel_offers(put):
    assert sysfs.facts(ADDRESS) == {
        "VBIOS": "113-EXAMPLE-001",
        "power limit": "550 W",
        "clock lock": "auto",
        "PCIe generation": "5",
        "PCIe width": "16",
    }
    put("0000:00:02.0", {"max_link_speed": "Unknown", "max_link_width": "0"})
    assert sysfs.facts("0000:00:02.0") == {}


def test_errors_count_from_entry(put):
    with sysfs.Monitor(ADDRESS) as monitor:
        put(ADDRESS, {"ras/umc_err_count": "ue: 1\nce: 5"})
        assert Telemetry(**monitor.reading()) == Telemetry(
            sm_clock_mhz=2100,
            temperature_c=47,
            pcie_generation=1,
            pcie_width=8,
            ecc_corrected=0,
            ecc_uncorrected=1,
        )


def test_small_carve_out_is_not_the_memory_of_an_integrated_gpu(put):
    assert sysfs.free_memory(ADDRESS, stated_total=1000) == 700
    assert sysfs.free_memory(ADDRESS, stated_total=16_000) is None


def test_missing_domain_is_found_only_where_one_gpu_fits(put, tmp_path):
    assert pci.completed_address("0000:01:00.0", "AMD", tmp_path) == ADDRESS
    put("0003:01:00.0", FILES)
    assert pci.completed_address("0000:01:00.0", "AMD", tmp_path) is None


def test_only_a_real_connector_means_a_display(put, tmp_path):
    put(ADDRESS, {"drm/card1/card1-Virtual-1/status": "connected"})
    assert not pci.has_connectors(ADDRESS, tmp_path)
    put(ADDRESS, {"drm/card1/card1-DP-1/status": "disconnected"})
    assert pci.has_connectors(ADDRESS, tmp_path)


@pytest.mark.parametrize(
    ("vendors", "link"),
    [
        (["0x1022", "0x1002", "0x1002", "0x1002"], (3, 8)),
        (["0x8086", "0x8086", "0x8086", "0x8086"], (3, 8)),
        (["0x1022", "0x1000", "0x1000", "0x1002"], (4, 16)),
        (["0x8086", "0x8086"], (4, 16)),
    ],
    ids=["AMD's switch", "Intel's switch", "the mainboard's switch", "a root port"],
)
def test_the_link_is_the_slots(put, tmp_path, vendors, link):
    path = "devices"
    for bus, vendor in enumerate(vendors):
        address, is_last = f"0000:0{bus}:00.0", bus >= min(2, len(vendors) - 1)
        path += f"/{address}"
        speed, width = ("16.0", "16") if is_last else ("8.0", "8")
        files = {"current_link_speed": f"{speed} GT/s PCIe", "current_link_width": width}
        put(path, files | {"vendor": vendor})
    (tmp_path / address).symlink_to(tmp_path / path)
    reading = sysfs.Monitor(address).reading()
    assert (reading["pcie_generation"], reading["pcie_width"]) == link


def test_a_neighbours_gpu_is_withheld(put, tmp_path):
    put(ADDRESS, {"drm/renderD129/dev": "226:129"})
    assert pci.is_withheld(ADDRESS, tmp_path, tmp_path)
    put("dri", {"renderD129": ""})
    assert not pci.is_withheld(ADDRESS, tmp_path, tmp_path)
