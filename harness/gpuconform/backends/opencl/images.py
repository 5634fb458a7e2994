"""OpenCL images and samplers, as kernel arguments."""

from typing import TYPE_CHECKING

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.opencl.memory import OpenCLObject
from gpuconform.kernel import Access, Kind

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice

_CHANNELS = 4
_KINDS = {2: Kind.IMAGE_2D, 3: Kind.IMAGE_3D}
_FLAGS = {
    Access.READ_ONLY: cl.mem_flags.READ_ONLY,
    Access.WRITE_ONLY: cl.mem_flags.WRITE_ONLY,
    Access.READ_WRITE: cl.mem_flags.READ_WRITE,
}


class Image(OpenCLObject):
    """Four channels of ``uint32``, a format that every device with images has.

    ``size`` is width, height and perhaps depth; arrays of pixels are indexed the other way round.
    """

    @driver_errors()
    def __init__(
        self, device: "OpenCLDevice", size: tuple[int, ...], access: Access = Access.READ_WRITE
    ) -> None:
        self.kind = _KINDS[len(size)]
        self.access = access
        self._queue = device.queue
        self._region = {"origin": (0,) * len(size), "region": size}
        self._shape = (*reversed(size), _CHANNELS)
        pixel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
        self._handle = cl.create_image(device.context, _FLAGS[access], pixel, shape=size)

    @driver_errors()
    def write(self, pixels: NDArray[np.uint32]) -> None:
        whole = np.ascontiguousarray(pixels, np.uint32).reshape(self._shape)
        self._queue.track(cl.enqueue_copy(self._queue.handle, self.handle, whole, **self._region))
        self._queue.finish()

    @driver_errors()
    def read(self) -> NDArray[np.uint32]:
        pixels = np.empty(self._shape, np.uint32)
        self._queue.track(cl.enqueue_copy(self._queue.handle, pixels, self.handle, **self._region))
        self._queue.finish()
        return pixels


class Sampler(OpenCLObject):
    """Takes the nearest pixel at whole coordinates; outside the image, the edge's or zeros."""

    kind = Kind.SAMPLER

    @driver_errors()
    def __init__(self, device: "OpenCLDevice", clamp_to_edge: bool = True) -> None:
        mode = cl.addressing_mode.CLAMP_TO_EDGE if clamp_to_edge else cl.addressing_mode.CLAMP
        self._handle = cl.Sampler(device.context, False, mode, cl.filter_mode.NEAREST)
