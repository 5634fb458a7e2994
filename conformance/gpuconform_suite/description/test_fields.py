"""The description is whole and steady, and agrees with what a kernel sees."""

from dataclasses import asdict

import numpy as np
import pytest

from gpuconform.backends import Device, KernelDevice
from gpuconform.checks import (
    CudaDevice,
    Guarded,
    assert_equal,
    assert_exact,
    backends,
    clause,
    made_of,
    observe,
)
from gpuconform.device import Dim3, Launch
from gpuconform.target import registry
from gpuconform_suite.description.programs import LIMITS
from gpuconform_suite.description.stated import stated

pytestmark = [
    clause(
        "OpenCL API, Device Queries",
        cuda="CUDA Driver API, Device Management",
        host="gpuconform's own library: device descriptions",
    ),
    made_of(LIMITS),
]

ALWAYS_TOLD = ("name", "driver_version", "device_address_bits", "device_memory_size", "core_count")
MAY_BE_ZERO = ("numa_node", "ecc_enabled", "cuda_compute_capability")


@backends(*registry())
@pytest.mark.library("host")
def test_description_is_plausible(device: Device) -> None:
    fields = asdict(device.description)
    for name in ALWAYS_TOLD:
        assert stated(fields[name], name), f"{name} is empty"
    for name, value in fields.items():
        if name not in MAY_BE_ZERO and isinstance(value, int | float | tuple):
            assert np.all(np.array(value) > 0), f"{name} is {value}"
    observe("unknown_fields", [name for name, value in fields.items() if value is None])


def test_address_bits_match_what_a_kernel_sees(device: KernelDevice) -> None:
    out = Guarded(device, np.uint32, 2)
    device.kernel(LIMITS, "look_around").launch_over(1, out.buffer)
    bits = stated(device.description.device_address_bits, "address bits")
    assert_exact(out.read(), bits, "the bits of a global pointer and of size_t")


def test_warp_size_matches_what_a_kernel_sees(cuda: CudaDevice) -> None:
    warp = stated(cuda.description.threads_per_warp, "warp size")
    out = Guarded(cuda, np.uint32, (3 * warp, 2))
    cuda.kernel(LIMITS, "measure_warp").launch(Launch(Dim3(1), Dim3(3 * warp)), out.buffer)
    sizes, lanes = out.read().T
    assert_exact(sizes, warp, "warpSize")
    assert_exact(lanes, np.arange(3 * warp) % warp, "the lane of each thread")


def test_multiprocessor_holds_a_whole_block(cuda: CudaDevice) -> None:
    fields = asdict(cuda.description)
    for resource in ("threads_per_{}_limit", "registers_per_{}_limit", "shared_memory_per_{}"):
        block, core = (
            stated(fields[name], name) for name in map(resource.format, ("block", "core"))
        )
        assert_equal(min(block, core), block, f"the lesser of {resource.format('block and core')}")
