"""What GPU drivers tell, as stand-ins for their devices tell it."""

from types import SimpleNamespace

import pyopencl as cl

from gpuconform.backends.opencl import describe


def gpu(platform, name, extensions, answers=(), **more):
    told = {getattr(cl.device_info, query): value for query, value in dict(answers).items()}
    return SimpleNamespace(
        platform=SimpleNamespace(name=platform, version="OpenCL 3.0"),
        name=name,
        extensions=extensions,
        get_info=told.get,
        type=cl.device_type.GPU,
        vendor="a vendor",
        version="OpenCL 3.0",
        driver_version="1.0",
        max_work_item_sizes=[1024, 1024, 64],
        max_work_group_size=256,
        address_bits=64,
        global_mem_size=2**34,
        local_mem_size=2**16,
        max_clock_frequency=0,
        max_compute_units=8,
        error_correction_support=1,
        max_constant_buffer_size=2**16,
        max_parameter_size=1024,
        max_mem_alloc_size=2**32,
        global_mem_cache_size=0,
        **more,
    )


def described(device):
    return describe.describe(device, describe.identify(device))


def test_amd():
    device = gpu(
        "AMD Accelerated Parallel Processing",
        "gfx90a:sramecc+:xnack-",
        "cl_amd_device_attribute_query",
        {"WAVEFRONT_WIDTH_AMD": 64},
        topology_amd=SimpleNamespace(bus=-63, device=0, function=0),
    )
    told = described(device)
    assert (told.rocm_amdgpu_isa_version, told.threads_per_warp) == ("90a", 64)
    assert (told.pci_bus_id, describe.identify(device).model) == ("0000:c1:00.0", "gfx90a")


def test_nvidia():
    told = described(
        gpu(
            "NVIDIA CUDA",
            "NVIDIA H100",
            "cl_nv_device_attribute_query",
            {"PCI_DOMAIN_ID_NV": 1},
            warp_size_nv=32,
            registers_per_block_nv=65536,
            compute_capability_major_nv=9,
            compute_capability_minor_nv=0,
            pci_bus_id_nv=0x3B,
            pci_slot_id_nv=8,
        )
    )
    assert (told.cuda_compute_capability, told.pci_bus_id) == ((9, 0), "0001:3b:01.0")


def test_what_is_not_told_is_unknown():
    told = described(gpu("Another", "A GPU", ""))
    untold = told.pci_bus_id, told.numa_node, told.clock_rate_ghz, told.memory_bandwidth
    assert untold == (None,) * 4


def test_the_half_of_a_value_that_the_driver_left_unwritten_is_not_recorded(monkeypatch):
    device = gpu("Another", "A GPU", "", {"DEVICE_ENQUEUE_CAPABILITIES": 0x7F26 << 32}, int_ptr=1)
    monkeypatch.setattr(describe.raw, "query", lambda *_: bytes(4))
    assert describe.read_queries(device)["DEVICE_ENQUEUE_CAPABILITIES"] == 0
