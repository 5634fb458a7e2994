"""Finding and describing CUDA devices, and telling an absent driver from a broken one."""

import dataclasses
import json
import sys

import pytest

from gpuconform.backends import DriverError, DriverUnavailableError, Listing
from gpuconform.backends.cuda import libcuda
from support.cuda_standin import RELEASE


def listing(driver):
    try:
        return driver.list_devices()
    except (DriverError, DriverUnavailableError) as error:
        return f"{type(error).__name__}: {error}"


def listing_without_bindings(driver):
    sys.modules["cuda.bindings"] = None
    return listing(driver)


def identities(driver):
    return [driver.open_device(index).identity for index in range(driver.list_devices().devices)]


def facts(driver):
    device = driver.open_device(0)
    return device.description, device.capabilities, device.queries(), device.toolchain()


def test_no_library_is_no_device(monkeypatch):
    from gpuconform.backends.cuda import driver

    monkeypatch.setattr(libcuda, "_NAME", "libabsent.so.1")
    assert driver.list_devices() == Listing(0)


def test_library_that_cannot_load_is_a_broken_driver(monkeypatch, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    monkeypatch.setattr(libcuda, "_NAME", str(tmp_path / "libcuda.so.1"))
    with pytest.raises(DriverUnavailableError, match="file too short"):
        libcuda.load()


def test_driver_without_gpus_is_a_note(over_standin):
    assert over_standin(listing, devices=0) == (
        0,
        ("the CUDA driver is installed, but sees no GPU",),
    )


def test_mismatched_driver_keeps_its_status(over_standin):
    message = over_standin(listing, init=803)
    assert "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)" in message
    assert "reboot after an upgrade" in message


@pytest.mark.parametrize(("version", "extra"), [(12080, "cuda12"), (13000, "cuda13")])
def test_missing_bindings_name_the_extra(over_standin, version, extra):
    assert f"gpuconform[{extra}]" in over_standin(listing_without_bindings, api_version=version)


def test_gpus_are_identified_without_making_a_context(over_standin):
    first, second = over_standin(identities, devices=2, context=46)
    assert (first.uuid, first.pci_address) == ("a0" * 16, "0000:1a:00.0")
    assert (second.uuid, second.pci_address) == ("a1" * 16, "0000:1b:00.0")
    assert (first.family, first.kind, first.partition) == ("nvidia", "gpu", None)
    assert first.driver_details["library"] == RELEASE
    assert first.driver_details["api"] == "CUDA 13.0"
    assert first.driver_version == first.driver_details.get("kernel_module", RELEASE)


def test_mig_instances_share_an_address_but_no_uuid(over_standin):
    first, second = over_standin(identities, devices=2, mig="1g.10gb")
    assert first.partition == second.partition == "1g.10gb"
    assert first.pci_address == second.pci_address
    assert first.uuid != second.uuid


def test_description_is_complete(over_standin):
    description, capabilities, queries, toolchain = over_standin(facts)
    unknown = {name for name, value in dataclasses.asdict(description).items() if value is None}
    assert unknown <= {"rocm_amdgpu_isa_version", "numa_node"}
    assert description.thread_dim_limit == (1024, 1024, 64)
    assert description.block_dim_limit == (2**31 - 1, 65535, 65535)
    assert description.memory_bandwidth == 2 * 2_619_000_000 * 5120 // 8
    assert description.clock_rate_ghz == 1.98
    assert description.parameter_bytes_limit == 32764
    assert {"fp64", "fp16", "int64", "bf16", "tensor_cores", "memory_pools"} <= capabilities
    assert queries["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"] == 232448
    assert {"cuda-bindings", "nvrtc"} <= toolchain.keys()


def test_older_gpu_and_driver_offer_less(over_standin):
    description, capabilities, _, _ = over_standin(facts, architecture=75, api_version=12000)
    assert description.cuda_compute_capability == (7, 5)
    assert description.parameter_bytes_limit == 4096
    assert "tensor_cores" in capabilities
    assert "bf16" not in capabilities


def test_ids_do_not_depend_on_the_visible_order(shell):
    def ids_by_uuid(order):
        listed = shell("devices", "--json", STANDIN_DEVICES="2", CUDA_VISIBLE_DEVICES=order)
        devices = json.loads(listed.stdout)["devices"]
        return {device["uuid"]: device["id"] for device in devices if device["backend"] == "cuda"}

    both = ids_by_uuid("0,1")
    assert len(set(both.values())) == 2
    assert ids_by_uuid("1") == {"a1" * 16: both["a1" * 16]}
