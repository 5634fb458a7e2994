"""Reading a CUDA device's identity and description from its attributes."""

import re
from contextlib import suppress
from typing import Any

from gpuconform.backends.cuda import libcuda, nvml, raw
from gpuconform.backends.status import DriverError
from gpuconform.device import DescriptionBuilder, DeviceDescription, Dim3, Identity, pci
from gpuconform.target.features import CAPABILITY_OF

_PREFIX = "CU_DEVICE_ATTRIBUTE_"
# Fields of the description that are one attribute as it stands.
_FIELDS = {
    "threads_per_core_limit": "MAX_THREADS_PER_MULTIPROCESSOR",
    "threads_per_block_limit": "MAX_THREADS_PER_BLOCK",
    "threads_per_warp": "WARP_SIZE",
    "registers_per_core_limit": "MAX_REGISTERS_PER_MULTIPROCESSOR",
    "registers_per_block_limit": "MAX_REGISTERS_PER_BLOCK",
    "shared_memory_per_core": "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "shared_memory_per_block": "MAX_SHARED_MEMORY_PER_BLOCK",
    "core_count": "MULTIPROCESSOR_COUNT",
    "constant_memory_size": "TOTAL_CONSTANT_MEMORY",
    "cache_size": "L2_CACHE_SIZE",
}
_FIRST_CAPABILITY_WITH = {
    "int64": (1, 0),
    "fp64": (1, 3),
    "fp16": (5, 3),
    "dp4a": (6, 1),
    "tensor_cores": (7, 0),
    "bf16": (8, 0),
    "tf32": (8, 0),
    "fp8": (8, 9),
}


def read_attributes(handle: Any) -> dict[str, int]:
    """Return each attribute that the driver answers, by its name without the prefix."""
    answers = {}
    names = (name.removeprefix(_PREFIX) for name in raw.api.CUdevice_attribute.__members__)
    for name in names:
        if name != "MAX":
            with suppress(DriverError):
                answers[name] = _attribute(handle, name)
    return answers


def compute_capability(handle: Any) -> tuple[int, int]:
    """Ask apart from the other attributes: without this one, the device is of no use."""
    major, minor = (_attribute(handle, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major, minor


def identify(handle: Any, attributes: dict[str, int]) -> Identity:
    name = raw.as_text(raw.call("cuDeviceGetName", 256, handle))
    partition = re.search(r"MIG (\S+)", name)
    # Before CUDA 13, only the second version tells one MIG instance from another.
    uuid_call = (
        "cuDeviceGetUuid_v2" if hasattr(raw.api, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    )
    uuid = raw.call(uuid_call, handle).bytes
    versions = _driver_versions()
    return Identity(
        backend="cuda",
        family="nvidia",
        kind="gpu",
        name=name,
        model=name,
        driver_version=next(iter(versions.values())),
        driver_details=versions,
        uuid=uuid.hex() if any(uuid) else None,
        pci_address=_pci_address(attributes),
        partition=partition[1] if partition else None,
    )


def describe(handle: Any, identity: Identity, attributes: dict[str, int]) -> DeviceDescription:
    major, minor = capability = compute_capability(handle)
    memory = raw.call("cuDeviceTotalMem", handle)
    bus_bits = attributes.get("GLOBAL_MEMORY_BUS_WIDTH", 0)
    transfers_per_second = 2 * 1000 * attributes.get("MEMORY_CLOCK_RATE", 0)
    takes_large_parameters = capability >= (7, 0) and raw.api_version() >= (12, 1)
    builder = DescriptionBuilder().set(
        device_vendor="NVIDIA Corporation",
        platform_version=f"Compute Capability {major}.{minor}",
        driver_version=identity.driver_version,
        runtime_version=identity.driver_details["api"],
        name=identity.name,
        pci_bus_id=identity.pci_address,
        numa_node=pci.numa_node(identity.pci_address),
        thread_dim_limit=_axes(attributes, "MAX_BLOCK_DIM"),
        block_dim_limit=_axes(attributes, "MAX_GRID_DIM"),
        device_address_bits=64,
        device_memory_size=memory,
        allocation_size_limit=memory,
        memory_bandwidth=transfers_per_second * bus_bits // 8 or None,
        clock_rate_ghz=attributes.get("CLOCK_RATE", 0) / 1e6 or None,
        cuda_compute_capability=capability,
        ecc_enabled=bool(attributes["ECC_ENABLED"]) if "ECC_ENABLED" in attributes else None,
        parameter_bytes_limit=32764 if takes_large_parameters else 4096,
    )
    return builder.set(**{field: attributes.get(name) for field, name in _FIELDS.items()}).build()


def read_capabilities(capability: tuple[int, int], attributes: dict[str, int]) -> frozenset[str]:
    implied = {name for name, first in _FIRST_CAPABILITY_WITH.items() if capability >= first}
    stated = {name for attribute, name in CAPABILITY_OF.items() if attributes.get(attribute)}
    return frozenset(implied | stated)


def _attribute(handle: Any, name: str) -> int:
    attribute = getattr(raw.api.CUdevice_attribute, _PREFIX + name)
    return int(raw.call("cuDeviceGetAttribute", attribute, handle))


def _driver_versions() -> dict[str, str]:
    """Return the versions that are known, with the one that names the driver first."""
    versions = {
        "kernel_module": libcuda.kernel_module_version() or nvml.driver_version(),
        "library": libcuda.loaded_version(),
        "api": "CUDA {}.{}".format(*raw.api_version()),
    }
    return {name: version for name, version in versions.items() if version}


def _axes(attributes: dict[str, int], name: str) -> Dim3 | None:
    try:
        return Dim3(*(attributes[f"{name}_{axis}"] for axis in "XYZ"))
    except KeyError:
        return None


def _pci_address(attributes: dict[str, int]) -> str | None:
    try:
        parts = [attributes[f"PCI_{part}_ID"] for part in ("DOMAIN", "BUS", "DEVICE")]
    except KeyError:
        return None
    return pci.format_address(*parts)
