import json
import subprocess
from pathlib import Path

import pytest

from gpuconform.device import pci
from gpuconform.runner import visibility
from gpuconform.runner.discovery import devices
from gpuconform.runner.discovery.devices import introduce_peers
from gpuconform.runner.job import Target
from support.drivers import EMBEDDED, POCL


@pytest.fixture
def vendors(tmp_path):
    folder = tmp_path / "vendors"
    folder.mkdir()
    return folder


def listing(shell, **variables):
    process = shell("devices", "--json", **variables)
    return process.returncode, json.loads(process.stdout)


def ids(found):
    return [device["id"] for device in found["devices"]]


def add_driver(vendors, name, code):
    library = vendors / f"lib{name}.so"
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=code, text=True, check=True)
    (vendors / f"{name}.icd").write_text(str(library))


def test_broken_drivers_are_reported_and_cost_no_other(shell, vendors):
    crash = "void abort(void); __attribute__((constructor)) void load(void) { abort(); }"
    add_driver(vendors, "crashing", crash)
    (vendors / "missing.icd").write_text("libnowhere.so")
    library = POCL if POCL == EMBEDDED else Path(POCL).read_text().strip()
    variables = {"OCL_ICD_VENDORS": str(vendors), "OCL_ICD_FILENAMES": library}

    status, found = listing(shell, **variables)

    assert (status, len(ids(found))) == (3, 2)
    crashing, missing = (failure["message"] for failure in found["failures"])
    assert "SIGABRT" in crashing
    assert "libnowhere.so" in missing
    passing = "def test_passes(): pass"
    assert shell(*shell.own_checks(passing, "opencl"), **variables).returncode == 3
    assert shell(*shell.own_checks(passing, ids(found)[0], "by-id"), **variables).returncode == 0


def test_a_driver_without_devices_is_only_a_note(shell, vendors):
    add_driver(vendors, "empty", "void *clGetExtensionFunctionAddress(char *name) { return 0; }")
    status, found = listing(shell, OCL_ICD_VENDORS=str(vendors / "empty.icd"))
    assert (status, ids(found)) == (0, ["host"])
    assert "no platform" in found["notes"][0]["message"]


@pytest.mark.parametrize(
    ("selectors", "visible", "reported"),
    [([], None, True), (["host"], None, False), ([], "", False)],
)
def test_an_nvidia_node_without_a_cuda_device(monkeypatch, selectors, visible, reported):
    monkeypatch.setattr(visibility, "accessible_device_nodes", lambda: ["/dev/nvidia0"])
    monkeypatch.setattr(devices.Prober, "ask", lambda *_: devices.Discovery())
    for name in ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    failures = devices.discover(selectors).failures
    assert any("/dev/nvidia0" in failure.message for failure in failures) == reported


def test_an_untested_gpu_on_the_bus_is_a_prominent_note(monkeypatch):
    monkeypatch.setattr(pci, "gpus_on_bus", lambda: [pci.PciGpu("0000:03:00.0", "AMD")])
    (note,) = devices.discover(["host"]).notes
    assert note.prominent
    assert "AMD GPU at 0000:03:00.0" in note.message


@pytest.mark.parametrize(("indices", "peers"), [([], []), ([2], [None]), ([0, 2, 5], [2, 5, 0])])
def test_a_peer_is_another_selected_device(indices, peers):
    targets = [Target(backend="cuda", index=index) for index in indices]
    introduce_peers(targets)
    assert [target.peer for target in targets] == peers


@pytest.mark.skipif(POCL == EMBEDDED, reason="the embedded PoCL has no .icd file")
def test_a_driver_under_two_names_is_tested_once(shell, vendors):
    library = Path(POCL).read_text().strip()
    (vendors / "pocl.icd").write_text(library)
    other_name = library.partition(".so")[0] + ".so.2"
    assert other_name != library
    status, found = listing(shell, OCL_ICD_VENDORS=str(vendors), OCL_ICD_FILENAMES=other_name)
    assert (status, ids(found)) == (0, ["opencl-pocl-cpu0", "host"])
