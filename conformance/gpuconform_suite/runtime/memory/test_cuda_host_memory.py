"""Memory that both the host and the GPU reach: registered, mapped and managed."""

import mmap
from typing import Any

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
    sized,
)
from gpuconform_suite.runtime.cuda_words import COUNT
from gpuconform_suite.shared.advance import SOURCE, Advance
from gpuconform_suite.shared.cuda_features import require_attribute, require_version

pytestmark = made_of(SOURCE)

_MIB = 2**20


def location(cuda: CudaDevice, where: str) -> Any:
    kind = f"CU_MEM_LOCATION_TYPE_{where.upper()}"
    return cuda.api.struct("CUmemLocation", type=kind, id=cuda.ordinal if where == "device" else 0)


@needs("mapped_host_memory")
@clause("CUDA Driver API, cuMemHostRegister")
@pytest.mark.parametrize("sharing", ["private", "shared"])
def test_registered_memory_is_copied_and_mapped(cuda: CudaDevice, sharing: str) -> None:
    require_attribute(cuda, "HOST_REGISTER_SUPPORTED")
    api, nbytes = cuda.api, sized(cuda, 16 * _MIB, interpreter=_MIB)
    flags = mmap.MAP_PRIVATE if sharing == "private" else mmap.MAP_SHARED
    host = np.frombuffer(mmap.mmap(-1, nbytes, flags), np.uint32)
    host[:] = np.arange(host.size)
    api.cuMemHostRegister(host.ctypes.data, nbytes, "CU_MEMHOSTREGISTER_DEVICEMAP")
    try:
        assert_exact(cuda.upload(host).read(np.uint32), np.arange(host.size), "a copy of it")
        mapped = api.buffer_at(api.cuMemHostGetDevicePointer(host.ctypes.data, 0), nbytes)
        step = Advance(sized(cuda, host.size, interpreter=COUNT))
        expected = step.result(host[: step.length])
        step.run(cuda.kernel(SOURCE, "advance"), mapped, mapped)
        cuda.synchronize()
    finally:
        api.cuMemHostUnregister(host.ctypes.data)
    assert_exact(host[: step.length], expected, "the host's memory, after a kernel wrote to it")


@STANDARD
@needs("concurrent_managed_access")
@clause("CUDA Driver API, Unified Addressing")
@pytest.mark.parametrize(
    ("advice", "where"),
    [
        ("read_mostly", "device"),
        ("preferred_location", "device"),
        ("preferred_location", "host"),
        ("accessed_by", "device"),
    ],
)
def test_managed_memory_is_coherent_under_advice(cuda: CudaDevice, advice: str, where: str) -> None:
    """The host and the GPU write in turn, with the pages prefetched to either side or neither."""
    require_version(cuda, 12, 2)
    api, step = cuda.api, Advance(sized(cuda, 2 * _MIB, interpreter=1024))
    memory, view = cuda.runtime.managed(4 * step.length)
    host, expected = view.view(np.uint32), np.arange(step.length, dtype=np.uint32)
    host[:], extent = expected, (memory, memory.nbytes)
    api.cuMemAdvise(*extent, f"CU_MEM_ADVISE_SET_{advice.upper()}", location(cuda, where))
    is_read_mostly = api.cuMemRangeGetAttribute(4, "CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY", *extent)
    assert_equal(is_read_mostly, int(advice == "read_mostly"), "whether it is read mostly")
    for target in (None, "device", "host", "device", None):
        if target:
            api.cuMemPrefetchAsync(*extent, location(cuda, target), 0, cuda.stream)
        step.run(cuda.kernel(SOURCE, "advance"), memory, memory)
        cuda.synchronize()
        expected = step.result(expected)
        assert_exact(host, expected, f"managed memory after a prefetch to {target or 'nowhere'}")
        for words in (host, expected):
            words[::1500] ^= 1
