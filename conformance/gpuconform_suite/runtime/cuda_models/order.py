"""Commands on several streams, whose objects are replaced while they are in use.

Vector clocks tell which commands CUDA orders. A wait is added only where two would race, so every
other order rests on the waits that were drawn, and on their being transitive.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from gpuconform.backends import CuStatus, DriverError
from gpuconform.backends.cuda import libcuda
from gpuconform.checks import CudaDevice, assert_equal, assert_exact
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_linking import ptx_image
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, SHAPE
from gpuconform_suite.shared.advance import SOURCE

Step = tuple[str, int, int, int]
"""An action, its stream, and two numbers that choose buffers or events."""

_EACH = 3
_HOLD_MICROSECONDS = 1000
_EVENT_FLAGS = (0, 1, 2)  # Plain, blocking, and without timing.
_COMMON = ("kernel", "hold", "copy", "fill", "record", "wait")
ACTIONS = {
    "events": ("await_event", "await_stream", "query_event", "query_stream"),
    "host_functions": ("host_function", "query_event"),
    "callbacks": ("callback", "host_function", "await_event"),
    "new_streams_and_events": ("new_stream", "new_event", "await_event"),
    "new_memory_and_modules": ("new_memory", "new_module", "new_stream"),
    "stream_ordered_memory": ("move", "move", "new_stream", "await_event"),
}
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


def histories(having: str) -> st.SearchStrategy[list[Step]]:
    index = st.integers(0, _EACH - 1)
    step = st.tuples(st.sampled_from(_COMMON + ACTIONS[having]), index, index, index)
    # Hypothesis favours short lists, in which nothing is left pending.
    return st.lists(step, min_size=1, max_size=10) | st.lists(step, min_size=20, max_size=50)


class Streams:
    def __init__(self, cuda: CudaDevice) -> None:
        self._cuda, self._api = cuda, cuda.api
        self._streams = [self._api.cuStreamCreate(n % 2) for n in range(_EACH)]
        self._events = [self._api.cuEventCreate(flags) for flags in _EVENT_FLAGS]
        self._expected = [cuda_words.start(seed) for seed in range(_EACH)]
        self._buffers = [cuda.upload(words) for words in self._expected]
        self._staged = cuda.runtime.pinned(_EACH * NBYTES).view(np.uint32).reshape(_EACH, COUNT)
        self._function, self._module = cuda_words.advance_function(cuda), None
        self._pooled: set[int] = set()
        self._first_buffers = list(self._buffers)  # They must outlive the work that is pending.
        # A clock holds the number of each stream's commands that are known to come before.
        self._stream_clocks = np.zeros((_EACH, _EACH), int)
        self._event_clocks = np.zeros((_EACH, _EACH), int)
        self._host_clock = np.zeros(_EACH, int)
        self._last_use = [(0, 0)] * _EACH
        self._callbacks: list[int] = []
        self._callback_count = 0
        self._c_callback = _Callback(self._called_back)

    def follow(self, steps: Sequence[Step]) -> None:
        try:
            for action, stream, first, second in steps:
                getattr(self, f"_{action}")(stream, first, second)
            for stream in range(_EACH):
                self._await_stream(stream, 0, 0)
        finally:
            self._api.cuCtxSynchronize()  # Nothing may be left to use what is freed with us.
            self._release()
        assert_equal(self._callbacks, [0] * self._callback_count, "the callbacks' statuses")

    def _release(self) -> None:
        for buffer in self._pooled:
            self._api.cuMemFreeAsync(self._buffers[buffer], self._cuda.stream)
        for stream, event in zip(self._streams, self._events, strict=True):
            self._api.cuStreamDestroy(stream)
            self._api.cuEventDestroy(event)
        if self._module:
            self._api.cuModuleUnload(self._module)

    def _using(self, stream: int, *buffers: int) -> Any:
        """Order the stream after the last use of each buffer, and return its handle."""
        for buffer in buffers:
            user, count = self._last_use[buffer]
            if max(self._stream_clocks[stream, user], self._host_clock[user]) < count:
                self._record(user, buffer, 0)
                self._wait(stream, buffer, 0)
        self._stream_clocks[stream, stream] += 1
        for buffer in buffers:
            self._last_use[buffer] = stream, self._stream_clocks[stream, stream]
        return self._streams[stream]

    def _kernel(self, stream: int, target: int, source: int) -> None:
        handle = self._using(stream, target, source)
        buffers = self._buffers[target], self._buffers[source]
        arguments = cuda_words.advance_arguments(self._cuda, *buffers, stream + 1)
        self._api.launch(self._function, SHAPE, handle, arguments)
        self._expected[target] = cuda_words.advanced(self._expected[source], stream + 1)

    def _copy(self, stream: int, target: int, source: int) -> None:
        """Copy one half over the other, which hides no earlier fault in the first."""
        handle, half = self._using(stream, target, source), NBYTES // 2
        addresses = self._buffers[target].view(half, half), self._buffers[source]
        self._api.cuMemcpyDtoDAsync(*addresses, half, handle)
        self._expected[target][COUNT // 2 :] = self._expected[source][: COUNT // 2]

    def _fill(self, stream: int, target: int, value: int) -> None:
        self._api.cuMemsetD32Async(self._buffers[target], value, 7, self._using(stream, target))
        self._expected[target][:7] = value

    def _hold(self, stream: int, *_: int) -> None:
        libcuda.delay(int(self._streams[stream]), _HOLD_MICROSECONDS)

    def _host_function(self, stream: int, buffer: int, _: int, is_callback: bool = False) -> None:
        handle, staged = self._using(stream, buffer), self._staged[buffer].ctypes.data
        self._api.cuMemcpyDtoHAsync(staged, self._buffers[buffer], NBYTES, handle)
        if is_callback:
            address = ctypes.cast(self._c_callback, ctypes.c_void_p).value
            self._api.cuStreamAddCallback(handle, address, buffer + 1, 0)
            self._callback_count += 1
        else:
            libcuda.enqueue_c_function(int(handle), "rand_r", staged)
        self._api.cuMemcpyHtoDAsync(self._buffers[buffer], staged, NBYTES, handle)
        cuda_words.stir(self._expected[buffer])

    def _callback(self, stream: int, buffer: int, _: int) -> None:
        self._host_function(stream, buffer, 0, is_callback=True)

    def _called_back(self, _stream: int, status: int, number: int) -> None:
        self._callbacks.append(status)
        cuda_words.stir(self._staged[number - 1])

    def _record(self, stream: int, event: int, _: int) -> None:
        self._api.cuEventRecord(self._events[event], self._streams[stream])
        self._event_clocks[event] = self._stream_clocks[stream]

    def _wait(self, stream: int, event: int, _: int) -> None:
        self._api.cuStreamWaitEvent(self._streams[stream], self._events[event], 0)
        clock = self._stream_clocks[stream]
        np.maximum(clock, self._event_clocks[event], out=clock)

    def _await_event(self, _: int, event: int, __: int, call: str = "Synchronize") -> None:
        self._learn(f"cuEvent{call}", self._events[event], self._event_clocks[event])

    def _await_stream(self, stream: int, _: int, __: int, call: str = "Synchronize") -> None:
        self._learn(f"cuStream{call}", self._streams[stream], self._stream_clocks[stream])

    def _query_event(self, _: int, event: int, __: int) -> None:
        self._await_event(0, event, 0, "Query")

    def _query_stream(self, stream: int, *_: int) -> None:
        self._await_stream(stream, 0, 0, "Query")

    def _learn(self, call: str, handle: Any, clock: Any) -> None:
        """Read each buffer that the call says is finished, by a stream that waits for nothing."""
        try:
            getattr(self._api, call)(handle)
        except DriverError as error:
            if error.status != CuStatus.NOT_READY or not call.endswith("Query"):
                raise
            return
        known, self._host_clock = self._host_clock, np.maximum(self._host_clock, clock)
        for buffer, (user, count) in enumerate(self._last_use):
            if known[user] < count <= self._host_clock[user]:
                found = self._buffers[buffer].read(np.uint32, COUNT)
                assert_exact(found, self._expected[buffer], f"buffer {buffer} after {call}")

    def _new_stream(self, stream: int, event: int, flags: int) -> None:
        self._record(stream, event, 0)
        self._api.cuStreamDestroy(self._streams[stream])
        self._streams[stream] = self._api.cuStreamCreateWithPriority(flags % 2, -flags)
        self._wait(stream, event, 0)

    def _new_event(self, _: int, event: int, flags: int) -> None:
        self._api.cuEventDestroy(self._events[event])
        self._events[event] = self._api.cuEventCreate(_EVENT_FLAGS[flags])
        self._event_clocks[event] = 0

    def _new_memory(self, stream: int, buffer: int, _: int) -> None:
        old, new = self._buffers[buffer], self._cuda.allocate(NBYTES)
        self._api.cuMemcpyDtoDAsync(new, old, NBYTES, self._using(stream, buffer))
        self._buffers[buffer] = new
        self._await_stream(stream, 0, 0)
        old.release()

    def _new_module(self, *_: int) -> None:
        if self._module:
            for stream in range(_EACH):
                self._await_stream(stream, 0, 0)
            self._api.cuModuleUnload(self._module)
        self._module = self._api.cuModuleLoadData(ptx_image(self._cuda, SOURCE))
        self._function = self._api.cuModuleGetFunction(self._module, b"advance")

    def _move(self, stream: int, buffer: int, _: int) -> None:
        """The pool may hand out what another stream has freed, once that stream is done with it."""
        handle, old = self._using(stream, buffer), self._buffers[buffer]
        new = self._api.buffer_at(self._api.cuMemAllocAsync(NBYTES, handle), NBYTES)
        self._api.cuMemcpyDtoDAsync(new, old, NBYTES, handle)
        if buffer in self._pooled:
            self._api.cuMemFreeAsync(old, handle)
        self._buffers[buffer] = new
        self._pooled.add(buffer)
