"""Pools, and many thousands of live objects."""

import numpy as np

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
from gpuconform_suite.runtime.cuda_linking import ptx_image
from gpuconform_suite.runtime.cuda_words import NBYTES, SHAPE, Words
from gpuconform_suite.shared.advance import SOURCE

pytestmark = clause("CUDA Driver API, Memory Management")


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
