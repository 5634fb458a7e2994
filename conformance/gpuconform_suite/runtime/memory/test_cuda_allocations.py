"""Pools, pitched memory, the calls that name no stream, and many thousands of live objects."""

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
    pick,
    sized,
)
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_linking import ptx_image
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, SHAPE, Words
from gpuconform_suite.shared.advance import SOURCE

pytestmark = clause("CUDA Driver API, Memory Management")


def test_copies_without_a_stream(cuda: CudaDevice) -> None:
    """The copy that tells the direction from the addresses takes a turn in each."""
    api, sent = cuda.api, cuda_words.start()
    first, second, third = (Guarded(cuda, np.uint32, COUNT) for _ in range(3))
    staged, received = np.zeros_like(sent), np.zeros_like(sent)
    api.cuMemcpyHtoD(first.buffer, sent, NBYTES)
    api.cuMemcpyDtoD(second.buffer, first.buffer, NBYTES)
    api.cuMemcpy(staged.ctypes.data, second.buffer, NBYTES)
    api.cuMemcpy(first.buffer, staged.ctypes.data + 4, NBYTES - 4)
    api.cuMemcpyAsync(third.buffer, first.buffer, NBYTES, cuda.stream)
    api.cuMemcpyDtoH(received, third.buffer, NBYTES)
    assert_exact(received, [*sent[1:], sent[-1]], "the words after six copies")
    assert_exact(second.read(), sent, "the words half way")


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_pitched_memory_is_filled_by_rows(cuda: CudaDevice, bits: int) -> None:
    api, dtype, width, height = cuda.api, np.dtype(f"uint{bits}"), 333, 7
    address, pitch = api.cuMemAllocPitch(width * dtype.itemsize, height, 4)
    memory = api.buffer_at(address, pitch * height).own()
    assert pitch >= width * dtype.itemsize, f"a pitch of {pitch} bytes is shorter than a row"
    expected = np.full((height, pitch // dtype.itemsize), 0x5A, dtype)
    getattr(api, f"cuMemsetD{bits}")(memory, 0x5A, expected.size)
    value = 0x89ABCDEF >> 32 - bits
    corner = memory.pointer + pitch + 3 * dtype.itemsize
    getattr(api, f"cuMemsetD2D{bits}")(corner, pitch, value, width - 3, height - 2)
    expected[1:-1, 3:width] = value
    assert_exact(memory.read(dtype).reshape(expected.shape), expected, "the rows and their padding")


@clause("CUDA Driver API, cuPointerGetAttribute")
def test_pointer_tells_its_allocation(cuda: CudaDevice) -> None:
    api, memory, pinned = cuda.api, cuda.allocate(NBYTES), cuda.runtime.pinned(NBYTES)
    base, nbytes = api.cuMemGetAddressRange(memory.pointer + 1234)
    assert_equal(int(base) - memory.pointer, 0, "the distance to the allocation's start")
    assert nbytes >= NBYTES, f"an allocation of {NBYTES} bytes is said to have {nbytes}"
    for address, kind in ((memory.pointer, "DEVICE"), (pinned.ctypes.data, "HOST")):
        found = api.cuPointerGetAttribute("CU_POINTER_ATTRIBUTE_MEMORY_TYPE", address + 1234)
        expected = api.constant(f"CU_MEMORYTYPE_{kind}")
        assert_equal(found, int(expected), f"the type of {kind.lower()} memory")


@needs("memory_pools")
@clause("CUDA Driver API, Stream Ordered Memory Allocator")
@made_of(SOURCE)
def test_own_pool_counts_and_trims_its_memory(cuda: CudaDevice) -> None:
    api = cuda.api
    location = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": cuda.ordinal}
    kind = "CU_MEM_ALLOCATION_TYPE_PINNED"
    pool = api.cuMemPoolCreate(api.struct("CUmemPoolProps", allocType=kind, location=location))

    def used() -> int:
        cuda.synchronize()
        return int(api.cuMemPoolGetAttribute(pool, "CU_MEMPOOL_ATTR_USED_MEM_CURRENT"))

    freed, kept = (api.cuMemAllocFromPoolAsync(NBYTES, pool, cuda.stream) for _ in range(2))
    assert used() >= 2 * NBYTES, f"the pool counts {used()} of {2 * NBYTES} bytes"
    words = Words(cuda, api.buffer_at(kept, NBYTES))
    api.cuMemFreeAsync(freed, cuda.stream)
    cuda.synchronize()
    api.cuMemPoolTrimTo(pool, 0)
    words.advance(cuda.stream, 1)
    words.verify("memory that was in use while its pool was trimmed")
    api.cuMemFreeAsync(kept, cuda.stream)
    assert_equal(used(), 0, "the bytes in use once all are freed")
    api.cuMemPoolDestroy(pool)


@STANDARD
def test_thousands_of_allocations_stay_apart(cuda: CudaDevice) -> None:
    count = sized(cuda, pick(0, 10_000, 100_000), interpreter=100)
    buffers = [cuda.allocate(4 * (1 + number % 200)) for number in range(count)]
    for number, buffer in enumerate(buffers):
        buffer.fill(np.uint32(number).tobytes())
    ends = Guarded(cuda, np.uint32, (count, 2))
    for number, buffer in enumerate(buffers):
        ends.buffer.copy_from(buffer, 4, 8 * number)
        ends.buffer.copy_from(buffer, 4, 8 * number + 4, buffer.nbytes - 4)
    assert_exact(ends.read(), np.arange(count)[:, None], "each allocation's first and last word")


@STANDARD
@clause("CUDA Driver API, Stream Management")
@made_of(SOURCE)
def test_thousands_of_streams_and_events_form_a_chain(cuda: CudaDevice) -> None:
    """The kernels come from many live modules, too."""
    api, words, image = cuda.api, Words(cuda), ptx_image(cuda, SOURCE)
    events, streams, modules = sized(cuda, (5000, 1000, 100), interpreter=(20, 5, 2))
    queues = [cuda.runtime.stream() for _ in range(streams)]
    loaded = [api.cuModuleLoadData(image) for _ in range(modules)]
    kernels = [api.cuModuleGetFunction(module, b"advance") for module in loaded]
    marks = [queues[0].mark()]
    for turn in range(events):
        stream = queues[turn % streams]
        stream.wait_for(marks[-1])
        api.launch(kernels[turn % modules], SHAPE, stream.handle, words.arguments(turn))
        words.expect(turn)
        marks.append(stream.mark())
    marks[-1].wait()
    for stream in queues:
        stream.release()
    for module in loaded:
        api.cuModuleUnload(module)
    words.verify("the words that every stream advanced in turn")
