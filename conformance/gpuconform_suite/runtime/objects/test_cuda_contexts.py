"""Host threads work side by side, in one context and in one each."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    pick,
    require_memory,
    sized,
)
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_linking import ptx_image
from gpuconform_suite.runtime.cuda_words import NBYTES, SHAPE, Words
from gpuconform_suite.runtime.sharing import require_default_compute_mode
from gpuconform_suite.shared.advance import SOURCE

pytestmark = [clause("CUDA Driver API, Context Management"), made_of(SOURCE)]

_PRINTF_BYTES = 2**21


def test_threads_share_the_primary_context(cuda: CudaDevice) -> None:
    """Each thread makes and destroys streams, events and memory all the while."""
    everyone = [Words(cuda, seed=thread) for thread in range(8)]

    def work(words: Words) -> None:
        for turn in range(sized(cuda, pick(10, 100, 1000), interpreter=3)):
            spare = cuda.allocate(NBYTES)
            with cuda.runtime.stream() as stream:
                words.advance(stream.handle, turn)
                stream.copy(spare, words.buffer, NBYTES)
                stream.fill(words.buffer, b"\0", 0, NBYTES)
                stream.copy(words.buffer, spare, NBYTES)
                stream.mark().wait()
            spare.release()

    with ThreadPoolExecutor(len(everyone)) as pool:
        list(pool.map(work, everyone))
    for words in everyone:
        words.verify("the words of one of eight threads")


def work_in_own_context(cuda: CudaDevice, image: bytes, seed: int) -> None:
    api = cuda.api
    context = api.create_context()
    try:
        assert_equal(int(api.cuCtxPopCurrent()), int(context), "the context that was popped")
        api.cuCtxPushCurrent(context)
        assert_equal(int(api.cuCtxGetDevice()), int(cuda.handle), "the context's device")
        api.cuCtxSetLimit("CU_LIMIT_PRINTF_FIFO_SIZE", _PRINTF_BYTES)
        limit = api.cuCtxGetLimit("CU_LIMIT_PRINTF_FIFO_SIZE")
        assert limit >= _PRINTF_BYTES, f"a limit of {_PRINTF_BYTES} bytes became {limit}"
        kernel = api.cuModuleGetFunction(api.cuModuleLoadData(image), b"advance")
        memory, expected = api.buffer_at(api.cuMemAlloc(NBYTES), NBYTES), cuda_words.start(seed)
        api.cuMemcpyHtoD(memory, expected, NBYTES)
        for turn in range(sized(cuda, 200, interpreter=3)):
            api.launch(kernel, SHAPE, 0, cuda_words.advance_arguments(cuda, memory, memory, turn))
            expected = cuda_words.advanced(expected, turn)
        found = np.zeros_like(expected)
        api.cuMemcpyDtoH(found, memory, NBYTES)
        assert_exact(found, expected, "the words in a thread's own context")
    finally:
        api.cuCtxDestroy(context)


@STANDARD
def test_threads_each_have_a_context(cuda: CudaDevice) -> None:
    require_default_compute_mode(cuda)
    require_memory(cuda, sized(cuda, 2**31, interpreter=2**20))
    words = Words(cuda)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(work_in_own_context, cuda, ptx_image(cuda, SOURCE)), (1, 2)))
    words.advance(cuda.stream, 1)
    words.verify("the primary context's words, after the others were destroyed")
