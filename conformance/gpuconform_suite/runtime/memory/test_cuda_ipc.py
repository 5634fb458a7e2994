"""Another process works on this one's memory, after this one's event."""

from typing import cast

from gpuconform.backends.cuda import libcuda
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    asynchronous,
    clause,
    current_device,
    made_of,
    skip_for,
)
from gpuconform.checks.isolated import Isolated
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_words import NBYTES, SHAPE, Words
from gpuconform_suite.runtime.sharing import second_context
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.shared.cuda_features import require_attribute

_BLOCK_BYTES = 2**21  # A smaller allocation would share its block, and export its neighbours too.
_HOLD_MICROSECONDS = 200_000
_UNTIMED_INTERPROCESS = 2 | 4


def load_the_kernel() -> None:
    cuda_words.advance_function(cast(CudaDevice, current_device()))


def advance_after(event_handle: bytes, memory_handle: bytes) -> None:
    cuda = cast(CudaDevice, current_device())
    api = cuda.api
    event = api.cuIpcOpenEventHandle(api.ipc_handle("CUipcEventHandle", event_handle))
    address = api.cuIpcOpenMemHandle(
        api.ipc_handle("CUipcMemHandle", memory_handle), "CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS"
    )
    memory = api.buffer_at(address, NBYTES)
    api.cuStreamWaitEvent(cuda.stream, event, 0)
    packed = cuda_words.advance_arguments(cuda, memory, memory, 2)
    api.launch(cuda_words.advance_function(cuda), SHAPE, cuda.stream, packed)
    cuda.synchronize()
    api.cuIpcCloseMemHandle(address)
    api.cuEventDestroy(event)


@STANDARD
@asynchronous()
@clause("CUDA Programming Guide, Interprocess Communication")
@made_of(SOURCE)
def test_another_process_shares_memory_and_an_event(cuda: CudaDevice) -> None:
    require_attribute(cuda, "IPC_EVENT_SUPPORTED")
    if cuda.attributes.get("INTEGRATED"):
        skip_for("memory of its own")  # Tegra shares events, but not memory.
    api, memory = cuda.api, cuda.allocate(_BLOCK_BYTES)
    words, event = Words(cuda, memory), api.cuEventCreate(_UNTIMED_INTERPROCESS)
    memory_handle = api.ipc_bytes(api.cuIpcGetMemHandle(memory))
    with Isolated() as other:
        with second_context(cuda):
            other.call(load_the_kernel, seconds=120)
        libcuda.delay(int(cuda.stream), _HOLD_MICROSECONDS)
        words.advance(cuda.stream, 1)
        api.cuEventRecord(event, cuda.stream)
        other.call(advance_after, api.ipc_bytes(api.cuIpcGetEventHandle(event)), memory_handle)
        words.expect(2)
        other.exit()
    api.cuEventDestroy(event)
    words.verify("the words that two processes advanced in turn")
