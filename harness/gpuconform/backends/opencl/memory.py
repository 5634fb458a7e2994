"""OpenCL buffers."""

from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.queue import Queue
from gpuconform.errors import InputError
from gpuconform.kernel import DeviceObject


class OpenCLObject(DeviceObject):
    """A buffer, image or sampler, behind pyopencl's ``handle``."""

    _handle: Any = None

    @property
    def handle(self) -> Any:
        self.require_live()
        return self._handle

    def require_live(self) -> None:
        """A driver would take the stale handle, and crash or write to another's memory."""
        if self._handle is None:
            raise InputError("the buffer has been released")


class OpenCLBuffer(Buffer, OpenCLObject):
    def __init__(
        self, queue: Queue, handle: cl.Buffer, nbytes: int, within: tuple[Self, int] | None = None
    ) -> None:
        self.queue = queue
        self._handle = handle
        self.nbytes = nbytes
        self._within = within

    @driver_errors()
    def release(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            handle.release()

    @driver_errors()
    def _write(self, data: NDArray[np.uint8], offset: int) -> None:
        self.queue.track(cl.enqueue_copy(self.queue.handle, self.handle, data, dst_offset=offset))
        self.queue.finish()

    @driver_errors()
    def _read(self, data: NDArray[np.uint8], offset: int) -> None:
        self.queue.track(cl.enqueue_copy(self.queue.handle, data, self.handle, src_offset=offset))
        self.queue.finish()

    @driver_errors()
    def _fill(self, pattern: bytes, offset: int, nbytes: int) -> None:
        self.queue.track(
            cl.enqueue_fill_buffer(self.queue.handle, self.handle, pattern, offset, nbytes)
        )

    @driver_errors()
    def _copy(self, source: Self, nbytes: int, offset: int, source_offset: int) -> None:
        event = cl.enqueue_copy(
            self.queue.handle,
            self.handle,
            source.handle,
            byte_count=nbytes,
            dst_offset=offset,
            src_offset=source_offset,
        )
        self.queue.track(event)

    @driver_errors()
    def _view(self, offset: int, nbytes: int) -> Self:
        # OpenCL has no sub-buffer of a sub-buffer, so every view is cut from the whole.
        whole, start = self._within or (self, 0)
        handle = whole.handle.get_sub_region(start + offset, nbytes)
        return type(self)(self.queue, handle, nbytes, (whole, start + offset))
