"""CUDA's held stream and bare calls."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import libcuda, raw
from gpuconform.backends.cuda.device import CudaDevice
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.interface import Kernel
from gpuconform.backends.status import DriverError
from gpuconform.backends.timing import Call, Timing
from gpuconform.device import Launch

_SUCCESS = (raw.api.CUresult.CUDA_SUCCESS,)


class CudaTiming(Timing):
    device: CudaDevice

    def __init__(self, device: CudaDevice) -> None:
        super().__init__(device)
        self._start, self._end = (device.call("cuEventCreate", 0) for _ in range(2))

    def held(self, enqueue: Callable[[], object], seconds: float) -> float:
        """The hold always lasts its time, and so cannot deadlock with a call that waits."""
        device = self.device
        device.synchronize()
        libcuda.delay(int(device.stream), round(seconds * 1e6))
        device.enqueue("cuEventRecord", self._start)
        enqueue()
        device.enqueue("cuEventRecord", self._end)
        device.synchronize()
        return float(device.call("cuEventElapsedTime", self._start, self._end)) * 1e-3

    def launch(self, kernel: Kernel, launch: Launch) -> Call:
        own = cast(CudaKernel, kernel)
        packed = own.parameters()
        shape = (*launch.blocks, *launch.threads, packed.shared_bytes)
        stream = self.device.stream
        return partial(raw.api.cuLaunchKernel, own.handle, *shape, stream, packed.address, 0)

    def wait(self) -> Call:
        return partial(raw.api.cuStreamSynchronize, self.device.stream)

    def upload(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        ends = _pointer(buffer), host.ctypes.data
        copy = partial(raw.api.cuMemcpyHtoDAsync, *ends, host.nbytes, self.device.stream)
        return [copy, self.wait()]

    def download(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        ends = host.ctypes.data, _pointer(buffer)
        copy = partial(raw.api.cuMemcpyDtoHAsync, *ends, host.nbytes, self.device.stream)
        return [copy, self.wait()]

    def make(self, calls: Sequence[Call]) -> None:
        try:
            super().make(calls)
        except (KeyError, ValueError) as error:
            raise DriverError("a timed call", raw.unlisted_status(error), backend="cuda") from None

    def _check(self, calls: Sequence[Any], results: list[Any]) -> None:
        if results.count(_SUCCESS) != len(results):
            call, (status,) = next(p for p in zip(calls, results, strict=True) if p[1] != _SUCCESS)
            raise DriverError(call.func.__name__, status)


def _pointer(buffer: Buffer) -> Any:
    return raw.api.CUdeviceptr(cast(CudaBuffer, buffer).pointer)


open_timing = CudaTiming
