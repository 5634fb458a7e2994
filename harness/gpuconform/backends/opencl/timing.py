"""OpenCL's held queue and bare calls."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from ctypes import c_size_t, c_void_p
from functools import partial
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl import _cl

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import Kernel
from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.kernel import OpenCLKernel
from gpuconform.backends.opencl.memory import OpenCLBuffer
from gpuconform.backends.status import DriverError
from gpuconform.backends.timing import Call, Timing
from gpuconform.device import Launch

_BLOCKING = 1
_NO_EVENTS = (0, None, None)


class OpenCLTiming(Timing):
    device: OpenCLDevice

    @driver_errors()
    def held(self, enqueue: Callable[[], object], seconds: float) -> float:
        """A user event holds the queue. A thread ends the hold, should ``enqueue`` wait for it."""
        queue = self.device.queue
        gate, once = cl.UserEvent(self.device.context), threading.Lock()

        def release() -> None:
            if once.acquire(blocking=False):
                gate.set_status(cl.command_execution_status.COMPLETE)

        def enqueue_behind_gate() -> None:
            timer = threading.Timer(seconds, release)
            timer.start()
            try:
                cl.enqueue_marker(queue.handle, wait_for=[gate])
                enqueue()
            finally:
                timer.cancel()
                timer.join()
                release()

        return queue.time(enqueue_behind_gate)

    def launch(self, kernel: Kernel, launch: Launch) -> Call:
        kernel.arguments.require_specified()
        sizes = raw.size_array(launch.global_size), raw.size_array(launch.threads)
        pointer = c_void_p(cast(OpenCLKernel, kernel).pointer)
        return self._bare("clEnqueueNDRangeKernel", pointer, 3, None, *sizes, *_NO_EVENTS)

    def wait(self) -> Call:
        return self._bare("clFinish")

    def upload(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        return [self._copy("clEnqueueWriteBuffer", buffer, host)]

    def download(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        return [self._copy("clEnqueueReadBuffer", buffer, host)]

    def _copy(self, name: str, buffer: Buffer, host: NDArray[np.uint8]) -> Call:
        memory = c_void_p(cast(OpenCLBuffer, buffer).handle.int_ptr)
        span = c_size_t(0), c_size_t(host.nbytes), c_void_p(host.ctypes.data)
        return self._bare(name, memory, _BLOCKING, *span, *_NO_EVENTS)

    def _bare(self, name: str, *arguments: Any) -> Call:
        """Without declared argument types, ctypes converts nothing at the call."""
        function = ctypes.CDLL(_cl.__file__)[name]
        return partial(function, c_void_p(self.device.queue.handle.int_ptr), *arguments)

    def _check(self, calls: Sequence[Any], results: list[Any]) -> None:
        if any(results):
            call, status = next(pair for pair in zip(calls, results, strict=True) if pair[1])
            raise DriverError(call.func.__name__, status)


open_timing = OpenCLTiming
