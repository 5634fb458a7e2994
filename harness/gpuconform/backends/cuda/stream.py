"""Further CUDA streams, with their events and stream-ordered allocations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import libcuda, raw
from gpuconform.backends.cuda.kernel import CudaKernel
from gpuconform.backends.cuda.memory import CudaBuffer
from gpuconform.backends.interface import Argument, Kernel
from gpuconform.backends.runtime import Event, Memory, Placement, Stream
from gpuconform.backends.status import DriverError
from gpuconform.device import Dim3, Launch
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_NON_BLOCKING = 1
_HOLD_MICROSECONDS = 10_000


class CudaEvent(Event):
    def __init__(self, device: "CudaDevice") -> None:
        self._device = device
        self.handle = device.call("cuEventCreate", 0)
        raw.destroy_with(self, "cuEventDestroy", self.handle)

    def wait(self) -> None:
        self._device.call("cuEventSynchronize", self.handle)

    def reached(self) -> bool:
        try:
            self._device.call("cuEventQuery", self.handle)
        except DriverError as error:
            if error.status != CuStatus.NOT_READY:
                raise
            return False
        return True

    def seconds_since(self, earlier: Self) -> float:
        return float(self._device.call("cuEventElapsedTime", earlier.handle, self.handle)) * 1e-3


class CudaStream(Stream):
    def __init__(self, device: "CudaDevice") -> None:
        self.device = device
        self.handle = device.call("cuStreamCreate", _NON_BLOCKING)

    def copy(
        self, target: Memory, source: Memory, nbytes: int, offset: int = 0, source_offset: int = 0
    ) -> None:
        to, out_of = _address(target) + offset, _address(source) + source_offset
        if not isinstance(source, CudaBuffer):
            self._enqueue("cuMemcpyHtoDAsync", to, out_of, nbytes)
        elif not isinstance(target, CudaBuffer):
            self._enqueue("cuMemcpyDtoHAsync", to, out_of, nbytes)
        elif target.device is source.device:
            self._enqueue("cuMemcpyDtoDAsync", to, out_of, nbytes)
        else:
            ends = to, context_of(target.device), out_of, context_of(source.device)
            self._enqueue("cuMemcpyPeerAsync", *ends, nbytes)

    def copy_box(
        self, target: Memory, source: Memory, extent: Dim3, to: Placement, out_of: Placement
    ) -> None:
        request = raw.api.CUDA_MEMCPY3D()
        request.WidthInBytes, request.Height, request.Depth = extent
        for side, memory, placement in (("dst", target, to), ("src", source, out_of)):
            for field, value in _box_fields(memory, placement).items():
                setattr(request, side + field, value)
        self._enqueue("cuMemcpy3DAsync", request)

    def fill(self, target: Buffer, pattern: bytes, offset: int, nbytes: int) -> None:
        function = f"cuMemsetD{8 * len(pattern)}Async"
        value = int.from_bytes(pattern, "little")
        self._enqueue(function, _address(target) + offset, value, nbytes // len(pattern))

    def launch(self, kernel: Kernel, launch: Launch, *arguments: Argument) -> None:
        kernel.set_arguments(*arguments)
        cast(CudaKernel, kernel).enqueue_on(self.handle, launch)

    def allocate(self, nbytes: int) -> CudaBuffer:
        """Take memory from the device's pool, for the commands that follow. See ``free``."""
        return CudaBuffer(self.device, self._enqueue("cuMemAllocAsync", nbytes), nbytes)

    def free(self, buffer: CudaBuffer) -> None:
        """Give memory back to the pool once the commands so far have finished."""
        self._enqueue("cuMemFreeAsync", buffer.pointer)
        buffer.release()

    def capture(self, enqueue: Callable[[], object]) -> "Graph":
        return Graph(self, enqueue)

    def mark(self) -> CudaEvent:
        event = CudaEvent(self.device)
        self._enqueue("cuEventRecord", event.handle)
        return event

    def wait_for(self, *events: Event) -> None:
        for event in events:
            self.device.call("cuStreamWaitEvent", self.handle, cast(CudaEvent, event).handle, 0)

    @contextmanager
    def held(self) -> Iterator[CudaEvent]:
        libcuda.delay(int(self.handle), _HOLD_MICROSECONDS)
        yield self.mark()

    def synchronize(self) -> None:
        self._enqueue("cuStreamSynchronize")

    def release(self) -> None:
        self._enqueue("cuStreamDestroy")

    def _enqueue(self, name: str, *arguments: Any) -> Any:
        return self.device.call(name, *arguments, self.handle)


def context_of(device: "CudaDevice") -> Any:
    return device.call("cuCtxGetCurrent")


def _address(memory: Memory) -> int:
    if isinstance(memory, Buffer):
        return cast(CudaBuffer, memory).pointer
    return int(memory.ctypes.data)


def _box_fields(memory: Memory, placement: Placement) -> dict[str, Any]:
    """Return one side's fields of ``CUDA_MEMCPY3D``, without their ``src`` or ``dst``."""
    place = "Device" if isinstance(memory, Buffer) else "Host"
    return {
        "MemoryType": getattr(raw.api.CUmemorytype, f"CU_MEMORYTYPE_{place.upper()}"),
        place: _address(memory),
        "XInBytes": placement.origin.x,
        "Y": placement.origin.y,
        "Z": placement.origin.z,
        "Pitch": placement.pitch,
        "Height": placement.rows,
    }


class Graph:
    """What ``enqueue`` submits to a stream, and to the streams that fork from it and rejoin it."""

    def __init__(self, stream: "CudaStream", enqueue: Callable[[], object]) -> None:
        self._stream = stream
        captured = _Capture(stream, enqueue)
        self._handle = stream.device.call("cuGraphInstantiate", captured.handle, 0)
        raw.destroy_with(self, "cuGraphExecDestroy", self._handle)

    def launch(self) -> None:
        self._stream.device.call("cuGraphLaunch", self._handle, self._stream.handle)

    def bare_launch(self) -> list[Callable[[], Any]]:
        """Return the calls of a launch and its wait, for ``Timing.make``."""
        stream = self._stream.handle
        launch = partial(raw.api.cuGraphLaunch, self._handle, stream)
        return [launch, partial(raw.api.cuStreamSynchronize, stream)]

    def update(self, enqueue: Callable[[], object]) -> None:
        """Take the parameters of another capture, which has the same commands in the same order."""
        captured = _Capture(self._stream, enqueue)
        self._stream.device.call("cuGraphExecUpdate", self._handle, captured.handle)


class _Capture:
    def __init__(self, stream: "CudaStream", enqueue: Callable[[], object]) -> None:
        # In a stricter mode, a buffer that Python happens to free would spoil the capture.
        relaxed = raw.api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        stream.device.call("cuStreamBeginCapture", stream.handle, relaxed)
        try:
            enqueue()
        except BaseException:
            with suppress(DriverError):
                stream.device.call("cuStreamEndCapture", stream.handle)
            raise
        self.handle = stream.device.call("cuStreamEndCapture", stream.handle)
        raw.destroy_with(self, "cuGraphDestroy", self.handle)
