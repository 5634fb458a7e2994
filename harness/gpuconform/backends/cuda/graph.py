"""CUDA graphs, captured from streams."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from gpuconform.backends.cuda import raw
from gpuconform.backends.status import DriverError

if TYPE_CHECKING:
    from gpuconform.backends.cuda.stream import CudaStream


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
