"""Runs on PoCL under a layer that makes it answer as GPUs' drivers do. The values are made up."""

import struct
import subprocess
from pathlib import Path

import pytest

from gpuconform.backends.opencl.describe import release
from gpuconform.report.identity import count_distinct
from gpuconform.runner.discovery.devices import discover
from gpuconform.verdict import Policy, gate
from gpuconform.versions import parse_version
from support.commands import Shell
from support.verdicts import blocking

PLATFORM_NAME, TYPE, WRITABLE_IMAGES, SAMPLERS, EXTENSIONS = 0x902, 0x1000, 0x100F, 0x1018, 0x1030
TOPOLOGY_AMD, FREE_KIB_AMD = 0x4037, 0x4039
ROCM = {PLATFORM_NAME: b"AMD Accelerated Parallel Processing\0", TYPE: struct.pack("Q", 4)}
AMD_QUERIES = {
    EXTENSIONS: b"cl_amd_device_attribute_query\0",
    TOPOLOGY_AMD: struct.pack("I17x3B", 1, 0xEE, 0, 0),
}
RUN = ["run", "--device", "opencl", "--profile", "smoke", "--only"]


def answering(answers):
    return {f"ANSWER_{query:X}": data.hex() for query, data in answers.items()}


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    library = tmp_path_factory.mktemp("layer") / "libgpu.so"
    source = Path(__file__).with_name("gpu_layer.cpp")
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def shell(layer, tmp_path):
    shell = Shell(tmp_path)
    shell.variables |= {"OPENCL_LAYERS": str(layer), **answering(ROCM)}
    return shell


def test_what_khronos_asks_passes_and_less_only_warns(shell):
    few = answering({WRITABLE_IMAGES: struct.pack("I", 8), SAMPLERS: struct.pack("I", 8)})
    chosen = "max_write_image_args or max_samplers"
    finished = shell(*RUN, "description", "-k", chosen, "--out", "run", **few)
    assert finished.returncode == 0, finished.stdout
    assert "1 check passed, 1 only warned" in finished.stdout
    assert b"<failure" not in (shell.folder / "run" / "junit.xml").read_bytes()


def test_failed_allocation_is_blamed_on_the_driver_only_if_the_memory_is_known_to_be_free(shell):
    def run(out, **variables):
        shell(*RUN, "memory", "-k", "large_fill and 1-4MiB", "--out", out, **variables)
        return shell.load(out)

    old, unknown = run("old"), run("unknown", LARGEST_BUFFER="1000000")
    assert set(blocking(gate([old], unknown, Policy()))) <= {"memory-taken", "nothing-tested"}
    assert "memory-taken" in blocking(gate([old], unknown, Policy()))
    ample = answering(AMD_QUERIES | {FREE_KIB_AMD: struct.pack("2Q", 2**30, 2**30)})
    (result,) = run("free", LARGEST_BUFFER="1000000", **ample).devices[0].checks
    assert result.outcome == "fail"


def test_gpus_that_share_an_address_are_two_and_keep_their_indices(shell, monkeypatch):
    variables = shell.variables | answering(AMD_QUERIES) | {"POCL_DEVICES": "pthread pthread"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = discover(["opencl"]).devices
    assert {each.info.pci_address for each in found} == {"0000:ee:00.0"}
    assert count_distinct([each.info for each in found]) == 2
    # This driver ignores ROCm's variables, so its workers must not rely on them.
    assert [(each.target.index, each.target.narrowing) for each in found] == [(0, {}), (1, {})]


@pytest.mark.parametrize(
    ("driver", "device", "version"),
    [
        ("3.0", "OpenCL 3.0 v1.r44p1-01eac0.0123abcd", (44, 1)),
        ("OpenCL 3.0 QUALCOMM build: 0700.12 Compiler E031.45.02.00", "OpenCL 3.0", (700, 12)),
        ("OpenCL 2.0 QUALCOMM build: commit #1 Compiler E031.37.12.01", "", (31, 37, 12, 1)),
        ("3600.0 (HSA1.1,LC)", "OpenCL 2.0 ", (3600, 0)),
    ],
)
def test_version_is_that_of_the_release_and_not_of_the_api(driver, device, version):
    assert parse_version(release(driver, device)) == version
