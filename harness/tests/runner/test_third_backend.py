"""A backend is added by an entry point, with no change to any file of gpuconform."""

import json

RECORD = """
from enum import IntEnum
from gpuconform.target import BackendRecord

class Status(IntEnum):
    BEADS_STUCK = 1

RECORD = BackendRecord(
    name="abacus", package="abacus", kinds=("accelerator",), one_family=True,
    statuses=Status, status_prefix="ABACUS_",
)
"""
DRIVER = """
from dataclasses import replace
from gpuconform.backends import Listing
from gpuconform.backends.host.driver import HostDevice

def list_devices():
    return Listing(1)

def open_device(index):
    device = HostDevice()
    names = {"backend": "abacus", "family": "beads", "name": "Abacus 9", "driver_version": "1.2"}
    device.identity = replace(device.identity, kind="accelerator", **names)
    return device
"""
CHECKS = """
    from gpuconform.backends import DriverError

    @backends("abacus")
    def test_stuck(device): raise DriverError("slide", 1, backend="abacus")
"""


def test_it_is_discovered_run_and_reported(shell):
    site = shell.folder / "site"
    files = {
        "abacus/__init__.py": RECORD,
        "abacus/driver.py": DRIVER,
        "abacus-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: abacus\nVersion: 1\n",
        "abacus-1.dist-info/entry_points.txt": "[gpuconform.backends]\nabacus = abacus:RECORD\n",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    installed = {"PYTHONPATH": str(site)}

    devices = json.loads(shell("devices", "--json", **installed).stdout)["devices"]
    assert "abacus-accelerator0" in [device["id"] for device in devices]
    arguments = shell.own_checks(CHECKS, device="abacus")
    both = "--only", "description", "-k", "test_own.py or description"
    assert shell(*arguments, *both, **installed).returncode == 1
    assert shell.results()["description_is_plausible"].outcome == "pass"
    assert shell.results()["stuck"].signature.status == "ABACUS_BEADS_STUCK"
    assert "Abacus 9" in (shell.folder / "run" / "index.html").read_text()
    assert "Abacus 9" in shell("compare", "run").stdout  # Also where it is not installed.
