"""The device offers at least what its standard promises."""

from functools import cache
from typing import Any, NamedTuple

import pytest

from gpuconform.backends import Device
from gpuconform.checks import CudaDevice, NonconformanceError, OpenCLDevice, clause, require
from gpuconform_suite.description.stated import stated

KIB, MIB, GIB = 2**10, 2**20, 2**30
OPENCL = clause("OpenCL API, Device Queries; OpenCL Embedded Profile")


class Minimum(NamedTuple):
    embedded: int
    full: int
    """From OpenCL 1.1. Version 2.0 raised some, but Khronos's conformance tests did not follow."""


GENERAL = {
    "MAX_COMPUTE_UNITS": Minimum(1, 1),
    "MAX_WORK_ITEM_DIMENSIONS": Minimum(3, 3),
    "MAX_WORK_GROUP_SIZE": Minimum(1, 1),
    "MAX_PARAMETER_SIZE": Minimum(256, KIB),
    "MAX_CONSTANT_BUFFER_SIZE": Minimum(KIB, 64 * KIB),
    "MAX_CONSTANT_ARGS": Minimum(4, 8),
    "LOCAL_MEM_SIZE": Minimum(KIB, 32 * KIB),
    "MEM_BASE_ADDR_ALIGN": Minimum(512, 1024),
}
IMAGES = {
    "MAX_READ_IMAGE_ARGS": Minimum(8, 128),
    "MAX_WRITE_IMAGE_ARGS": Minimum(1, 8),
    "MAX_SAMPLERS": Minimum(8, 16),
    "IMAGE2D_MAX_WIDTH": Minimum(2048, 8192),
    "IMAGE2D_MAX_HEIGHT": Minimum(2048, 8192),
    "IMAGE3D_MAX_WIDTH": Minimum(0, 2048),
    "IMAGE3D_MAX_HEIGHT": Minimum(0, 2048),
    "IMAGE3D_MAX_DEPTH": Minimum(0, 2048),
}
# What every compute capability from 5.0 has.
CUDA = {
    "WARP_SIZE": 32,
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_REGISTERS_PER_BLOCK": 32 * KIB,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 * KIB,
    "TOTAL_CONSTANT_MEMORY": 64 * KIB,
}


@cache
def answers(device: Device) -> dict[str, Any]:
    return device.queries()


def assert_at_least(device: Device, query: str, least: int) -> None:
    value = stated(answers(device).get(query), query)
    if value < least:
        message = f"{query} is {value}, below the minimum of {least}"
        raise NonconformanceError("below-minimum", message, expected=f">= {least}", actual=value)


def is_embedded(device: Device) -> bool:
    return answers(device).get("PROFILE") == "EMBEDDED_PROFILE"


@OPENCL
@pytest.mark.parametrize("query", [*GENERAL, *IMAGES], ids=str.lower)
def test_minimum_holds(opencl: OpenCLDevice, query: str) -> None:
    if query in IMAGES:
        require(opencl, "images")
    minimum = (GENERAL | IMAGES)[query]
    assert_at_least(opencl, query, minimum.embedded if is_embedded(opencl) else minimum.full)


@OPENCL
def test_largest_allocation_meets_the_minimum(opencl: OpenCLDevice) -> None:
    """The minimum is that of the latest text, which is the lowest that any version states."""
    quarter = stated(opencl.description.device_memory_size, "memory size") // 4
    least = MIB if is_embedded(opencl) else max(min(GIB, quarter), 32 * MIB)
    assert_at_least(opencl, "MAX_MEM_ALLOC_SIZE", least)


@clause("CUDA Programming Guide, Technical Specifications per Compute Capability")
@pytest.mark.parametrize("query", CUDA, ids=str.lower)
def test_specification_holds(cuda: CudaDevice, query: str) -> None:
    assert_at_least(cuda, query, CUDA[query])
