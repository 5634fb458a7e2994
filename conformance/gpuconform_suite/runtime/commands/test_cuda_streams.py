"""Default streams, priorities, host functions and objects that are destroyed while in use."""

import ctypes
import gc

import numpy as np
import pytest

from gpuconform.backends.cuda import libcuda
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    assert_exact,
    asynchronous,
    clause,
    made_of,
    observe,
)
from gpuconform_suite.runtime.cuda_words import COUNT, HOLD_MICROSECONDS, NBYTES, Words, stir
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.shared.cuda_features import require_attribute

pytestmark = [clause("CUDA Driver API, Stream Management"), made_of(SOURCE)]

_NULL, _LEGACY, _PER_THREAD = 0, 1, 2
_NON_BLOCKING = 1
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


@clause("CUDA Driver API, Stream synchronization behavior")
@pytest.mark.parametrize("default", ["null", "legacy", "per_thread"])
@asynchronous()
def test_default_stream_is_ordered_with_the_others(cuda: CudaDevice, default: str) -> None:
    """The legacy stream and every blocking one, the per-thread one too, wait for each other."""
    streams = {
        "null": (int(cuda.stream), _NULL),
        "legacy": (int(cuda.stream), _LEGACY),
        "per_thread": (_PER_THREAD, _LEGACY),
    }[default]
    words = Words(cuda)
    for held, eager in (streams, streams[::-1]):
        libcuda.delay(held, HOLD_MICROSECONDS)
        words.advance(held, 1)
        words.advance(eager, 2)
        cuda.api.cuCtxSynchronize()
        words.verify("the words after a held stream and one that must wait for it")


def test_stream_priority_is_clamped_and_kept(cuda: CudaDevice) -> None:
    api, words = cuda.api, Words(cuda)
    least, greatest = api.cuCtxGetStreamPriorityRange()
    observe("priorities", [greatest, least])
    for asked in (greatest - 9, *range(greatest, least + 1), least + 9):
        stream = api.cuStreamCreateWithPriority(_NON_BLOCKING, asked)
        expected = min(max(asked, greatest), least)
        assert_equal(api.cuStreamGetPriority(stream), expected, f"the priority for {asked}")
        assert_equal(api.cuStreamGetFlags(stream), _NON_BLOCKING, "the stream's flags")
        words.advance(stream, asked % 2**32)
        api.cuStreamSynchronize(stream)
        api.cuStreamQuery(stream)
        api.cuStreamDestroy(stream)
    words.verify("the words that a stream of each priority advanced")


@clause("CUDA Driver API, cuLaunchHostFunc")
@asynchronous()
def test_host_function_runs_between_its_neighbours(cuda: CudaDevice) -> None:
    words, staged = Words(cuda), cuda.runtime.pinned(NBYTES)
    with cuda.runtime.stream() as stream, stream.held():
        for turn in range(20):
            words.advance(stream.handle, turn)
            stream.copy(staged, words.buffer, NBYTES)
            libcuda.enqueue_c_function(int(stream.handle), "rand_r", staged.ctypes.data)
            stir(words.expected)
            stream.copy(words.buffer, staged, NBYTES)
    words.verify("the words that kernels and host functions changed in turn")


@STANDARD
@clause("CUDA Driver API, cuStreamAddCallback")
@asynchronous()
def test_stream_callback_runs_once_after_the_work(cuda: CudaDevice) -> None:
    words, staged = Words(cuda), cuda.runtime.pinned(NBYTES)
    calls, seen, expected = [], np.zeros((3, COUNT), np.uint32), []

    @_Callback  # type: ignore[untyped-decorator]
    def callback(_stream: int, status: int, turn: int) -> None:
        calls.append((turn, status))
        seen[len(calls) - 1] = staged.view(np.uint32)

    address = ctypes.cast(callback, ctypes.c_void_p).value
    gc.disable()  # A callback must not call the driver, as a buffer's finalizer would.
    try:
        with cuda.runtime.stream() as stream, stream.held():
            for turn in (1, 2, 3):
                words.advance(stream.handle, turn)
                stream.copy(staged, words.buffer, NBYTES)
                cuda.api.cuStreamAddCallback(stream.handle, address, turn, 0)
                expected.append(words.expected)
    finally:
        gc.enable()
    assert_equal(calls, [(1, 0), (2, 0), (3, 0)], "each callback's argument and status")
    assert_exact(seen, expected, "what the callbacks saw")


@clause("CUDA Driver API, cuStreamDestroy and cuEventDestroy")
@asynchronous()
def test_destroyed_stream_and_event_finish_their_work(cuda: CudaDevice) -> None:
    api, words = cuda.api, Words(cuda)
    stream, event = api.cuStreamCreate(_NON_BLOCKING), api.cuEventCreate(0)
    libcuda.delay(int(stream), HOLD_MICROSECONDS)
    words.advance(stream, 1)
    api.cuEventRecord(event, stream)
    api.cuStreamWaitEvent(cuda.stream, event, 0)
    api.cuEventDestroy(event)
    api.cuStreamDestroy(stream)
    words.advance(cuda.stream, 2)
    words.verify("the words after a destroyed stream and its successor")


@STANDARD
@clause("CUDA Driver API, Stream Memory Operations")
@pytest.mark.parametrize("bits", [32, 64])
@asynchronous()
def test_stream_waits_for_a_written_value(cuda: CudaDevice, bits: int) -> None:
    """The write is submitted before the wait, so no order of execution can deadlock."""
    require_attribute(cuda, "CAN_USE_64_BIT_STREAM_MEM_OPS")
    write, wait = (getattr(cuda.api, f"cuStream{verb}Value{bits}") for verb in ("Write", "Wait"))
    words, flag, value = Words(cuda), cuda.upload(np.zeros(1, np.uint64)), 2 ** (bits - 2) + 5
    with cuda.runtime.stream() as second, cuda.runtime.stream() as first, first.held():
        words.advance(first.handle, 1)
        write(first.handle, flag, value, 0)
        wait(second.handle, flag, value, 0)
        words.advance(second.handle, 2)
    words.verify("the words on either side of the wait")
    assert_exact(flag.read(np.uint64), value, "the written value")
