"""Reading an OpenCL device's identity and description from its queries."""

import re
from typing import Any

import pyopencl as cl

from gpuconform.backends.opencl import raw
from gpuconform.backends.status import DriverError
from gpuconform.device import DescriptionBuilder, DeviceDescription, Dim3, Identity, pci
from gpuconform.device.identity import DeviceKind

_UUID_KHR = 0x106A
_PCI_BUS_INFO_KHR = 0x410F
# A word of the platform's name, and the driver family that it stands for.
_FAMILIES = {
    "portable computing language": "pocl",
    "oclgrind": "oclgrind",
    "rusticl": "rusticl",
    "clover": "clover",
    "nvidia": "nvidia",
    "amd": "amd",
    "intel": "intel",
}
# Handles and counts that say nothing about the device, and differ from process to process.
_NOT_QUERIED = {"PLATFORM", "PARENT_DEVICE", "REFERENCE_COUNT"}


def read_queries(device: cl.Device) -> dict[str, Any]:
    """Return each query of pyopencl's list that the driver answers with a plain value."""
    answers = {"PLATFORM_NAME": device.platform.name, "PLATFORM_VERSION": device.platform.version}
    for name in filter(str.isupper, dir(cl.device_info)):
        if name not in _NOT_QUERIED and (value := ask(device, name)) is not None:
            answers[name] = value
    return answers


def identify(device: cl.Device) -> Identity:
    family = _family(device.platform.name)
    uuid = _extension_query(device, "cl_khr_device_uuid", _UUID_KHR)
    partition = re.search(r"MIG (\S+)", device.name)
    return Identity(
        backend="opencl",
        family=family,
        kind=_kind(device.type),
        name=device.name.strip(),
        model=_model(device.name.strip(), family),
        driver_version=release(device.driver_version.strip(), device.version),
        driver_details={"api": device.version.strip(), "platform": device.platform.version.strip()},
        uuid=uuid.hex() if any(uuid) else None,
        pci_address=_pci_address(device),
        partition=partition[1] if partition else None,
    )


def release(driver_text: str, device_text: str) -> str:
    """Return a driver's version text so that its first number is that of the release.

    Mali's and Adreno's begin with the version of the API, which stays the same for years.
    """
    if mali := re.search(r"\bv\d+\.[a-z](\d+)p(\d+)", device_text):
        return f"{mali[1]}.{mali[2]} ({driver_text})"
    adreno = re.search(r"QUALCOMM (?:build: |.*?Compiler [A-Z]*)(\d+(?:\.\d+)+)", driver_text)
    return f"{adreno[1]} ({driver_text})" if adreno else driver_text


def describe(device: cl.Device, identity: Identity) -> DeviceDescription:
    builder = DescriptionBuilder().set(
        device_vendor=device.vendor.strip(),
        platform_version=device.version.strip(),
        driver_version=identity.driver_version,
        runtime_version=device.platform.version.strip(),
        name=identity.name,
        pci_bus_id=identity.pci_address,
        numa_node=pci.numa_node(identity.pci_address),
        thread_dim_limit=Dim3(*device.max_work_item_sizes[:3]),
        threads_per_block_limit=device.max_work_group_size,
        device_address_bits=device.address_bits,
        device_memory_size=device.global_mem_size,
        shared_memory_per_block=device.local_mem_size,
        clock_rate_ghz=device.max_clock_frequency / 1000 or None,
        core_count=device.max_compute_units,
        ecc_enabled=bool(device.error_correction_support),
        constant_memory_size=device.max_constant_buffer_size,
        parameter_bytes_limit=device.max_parameter_size,
        allocation_size_limit=device.max_mem_alloc_size,
        cache_size=device.global_mem_cache_size or None,
    )
    if "cl_nv_device_attribute_query" in device.extensions:
        builder.set(
            threads_per_warp=device.warp_size_nv,
            registers_per_block_limit=device.registers_per_block_nv,
            cuda_compute_capability=(
                device.compute_capability_major_nv,
                device.compute_capability_minor_nv,
            ),
        )
    if "cl_amd_device_attribute_query" in device.extensions:
        builder.set(
            threads_per_warp=ask(device, "WAVEFRONT_WIDTH_AMD"),
            shared_memory_per_core=ask(device, "LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD"),
        )
    isa = re.search(r"\bgfx([0-9a-f]+)", device.name)
    return builder.set(rocm_amdgpu_isa_version=isa[1] if isa else None).build()


def read_capabilities(device: cl.Device) -> frozenset[str]:
    extensions = set(device.extensions.split())
    features = {entry.split(" ")[0] for entry in ask(device, "OPENCL_C_FEATURES") or ()}
    derived = {
        "fp64": "cl_khr_fp64" in extensions,
        "fp16": "cl_khr_fp16" in extensions,
        "int64": device.profile == "FULL_PROFILE" or "cles_khr_int64" in extensions,
        "images": device.image_support,
        "sub_devices": (ask(device, "PARTITION_MAX_SUB_DEVICES") or 0) > 1
        and cl.device_partition_property.EQUALLY in (ask(device, "PARTITION_PROPERTIES") or ()),
        "non_uniform_groups": device.version.startswith("OpenCL 2.")
        or (device.version >= "OpenCL 3" and ask(device, "NON_UNIFORM_WORK_GROUP_SUPPORT")),
    }
    return frozenset(extensions | features | {name for name, has in derived.items() if has})


def ask(device: cl.Device, name: str) -> Any:
    """Return the plain answer to a query, or ``None`` if the driver has none."""
    parameter = getattr(cl.device_info, name)
    try:
        value = _plain(device.get_info(parameter))
        if isinstance(value, int) and value >= 2**32:
            # Where a driver fills only half of a 64-bit value, pyopencl leaves the rest as it was.
            return raw.as_number(raw.query("clGetDeviceInfo", device.int_ptr, parameter))
        return value
    except (cl.Error, DriverError, UnicodeDecodeError):
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, cl._cl.NameVersion):
        return f"{value.name} {value.version}"
    return value if isinstance(value, int | str) else None


def _family(platform_name: str) -> str:
    name = platform_name.lower()
    known = (family for word, family in _FAMILIES.items() if word in name)
    return next(known, re.sub(r"[^a-z0-9]+", "-", name).strip("-")[:32] or "unknown")


def _kind(device_type: int) -> DeviceKind:
    # A simulator claims every type at once, and runs on the CPU.
    if device_type & cl.device_type.CPU:
        return "cpu"
    return "gpu" if device_type & cl.device_type.GPU else "accelerator"


def _model(name: str, family: str) -> str:
    """Drop PoCL's device-layer prefix, Mesa's bracketed versions and AMD's target features."""
    if family == "pocl":
        name = re.sub(r"^(pthread|basic|cpu-minimal|cpu)-([a-z0-9_]+-)*", "", name)
    return re.sub(r" \([^()]*,[^()]*\)$|(:[a-z]+[+-])+$", "", name)


def _extension_query(device: cl.Device, extension: str, parameter: int) -> bytes:
    if extension not in device.extensions:
        return b""
    try:
        return raw.query("clGetDeviceInfo", device.int_ptr, parameter)
    except DriverError:
        return b""


def _pci_address(device: cl.Device) -> str | None:
    info = _extension_query(device, "cl_khr_pci_bus_info", _PCI_BUS_INFO_KHR)
    if len(info) == 16:
        return pci.format_address(*memoryview(info).cast("I"))
    try:
        if "cl_nv_device_attribute_query" in device.extensions:
            domain, slot = ask(device, "PCI_DOMAIN_ID_NV") or 0, device.pci_slot_id_nv
            return pci.format_address(domain, device.pci_bus_id_nv, slot >> 3, slot & 7)
        if "cl_amd_device_attribute_query" in device.extensions:
            place = device.topology_amd
            address = pci.format_address(0, place.bus & 0xFF, place.device, place.function)
            return pci.completed_address(address, "AMD")
    except cl.Error:
        pass
    return None
