"""OpenCL images of each type, and the kernels that read and write them."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import FULL, STANDARD, Guarded, OpenCLDevice, skip_for
from gpuconform.loader import Source
from gpuconform_suite.images.model import Sampling
from gpuconform_suite.images.opencl_formats import ORDERS, RESULTS, TYPES, Bytes, Format
from gpuconform_suite.shared.opencl import api_of

Triple = tuple[int, ...]
ADDRESSING = {
    "none": cl.ADDRESS_NONE,
    "clamp_to_edge": cl.ADDRESS_CLAMP_TO_EDGE,
    "clamp": cl.ADDRESS_CLAMP,
    "repeat": cl.ADDRESS_REPEAT,
    "mirrored_repeat": cl.ADDRESS_MIRRORED_REPEAT,
}
WORDS = Format("RGBA", "unsigned_int32")
_DESCRIPTOR = np.dtype(
    [("type", "u4"), ("sizes", np.uintp, 6), ("levels", "u4", 2), ("memory", np.uintp)], align=True
)


@dataclass(frozen=True)
class Geometry:
    """A type of image, with the size at which it is checked."""

    name: str
    code: int
    size: Triple
    """Width, height and depth as far as it has them, and then its layers."""

    @property
    def is_array(self) -> bool:
        return self.name.endswith("array")

    @property
    def axes(self) -> int:
        return len(self.size) - self.is_array

    def content(self) -> Source:
        """Return the program that reads and writes this type."""
        flags = {"AXES": self.axes, "ARRAY": self.is_array, "BUFFER": self.name == "1d_buffer"}
        defines = {name: int(value) for name, value in flags.items()}
        return Source.from_fixture("images/access.ocl", IMAGE=f"image{self.name}_t", **defines)


GEOMETRIES = {
    geometry.name: geometry
    for geometry in (
        Geometry("2d", cl.MEM_OBJECT_IMAGE2D, (7, 5)),
        Geometry("3d", cl.MEM_OBJECT_IMAGE3D, (5, 4, 3)),
        Geometry("1d", cl.MEM_OBJECT_IMAGE1D, (19,)),
        Geometry("1d_buffer", cl.MEM_OBJECT_IMAGE1D_BUFFER, (19,)),
        Geometry("1d_array", cl.MEM_OBJECT_IMAGE1D_ARRAY, (9, 3)),
        Geometry("2d_array", cl.MEM_OBJECT_IMAGE2D_ARRAY, (5, 3, 4)),
    )
}
FLAT = GEOMETRIES["2d"]


def geometries(*left_out: str) -> pytest.MarkDecorator:
    """Parametrize a check by the type of image. The smoke profile has only two dimensions."""
    each = [
        pytest.param(geometry, id=name, marks=() if geometry is FLAT else STANDARD)
        for name, geometry in GEOMETRIES.items()
        if name not in left_out
    ]
    return pytest.mark.parametrize("geometry", each)


def geometries_and_kinds(standard: str, *left_out: str) -> pytest.MarkDecorator:
    """Parametrize by the kind of colour too. Each pair costs a kernel, so the smoke profile has
    only ``2d-f``, and the standard profile adds those that are named."""
    depths: dict[str, Any] = {"2d-f": (), **dict.fromkeys(standard.split(), STANDARD)}
    each = [
        pytest.param(geometry, kind, id=(pair := f"{name}-{kind}"), marks=depths.get(pair, FULL))
        for name, geometry in GEOMETRIES.items()
        for kind in RESULTS
        if name not in left_out
    ]
    return pytest.mark.parametrize(("geometry", "kind"), each)


@cache
def listed(api: Api, geometry: Geometry, flags: int) -> frozenset[tuple[int, int]]:
    """Return the codes of the formats that the driver supports."""
    count, asked = np.zeros(1, np.uint32), (api.context, flags, geometry.code)
    api.clGetSupportedImageFormats(*asked, 0, None, count)
    codes = np.zeros((count[0], 2), np.uint32)
    if codes.size:
        api.clGetSupportedImageFormats(*asked, len(codes), codes, None)
    return frozenset((order, kind) for order, kind in codes.tolist())


def supported(device: OpenCLDevice, geometry: Geometry, flags: int, kind: str = "") -> list[Format]:
    """Return the supported colour formats, or only those that ``read_image<kind>`` reads."""
    codes = listed(api_of(device), geometry, flags)
    every = (Format(order, name) for name in TYPES for order in ORDERS if order != "DEPTH")
    found = [f for f in every if f.codes in codes and f.is_defined and kind in ("", f.type.kind)]
    return found or skip_for(f"a format for {geometry.name} images")


def padded(values: Triple, filler: int) -> Triple:
    return (*values, *[filler] * (3 - len(values)))


def descriptor(
    geometry: Geometry, size: Triple, pitches: Triple = (0, 0), memory: Handle | None = None
) -> NDArray[Any]:
    """Return a ``cl_image_desc``."""
    sizes = *padded(size[: geometry.axes], 1), size[-1] if geometry.is_array else 1, *pitches
    return np.array((geometry.code, sizes, (0, 0), memory.pointer if memory else 0), _DESCRIPTOR)


def sampler_for(api: Api, sampling: Sampling) -> Handle:
    mode = cl.FILTER_LINEAR if sampling.linear else cl.FILTER_NEAREST
    settings = sampling.normalized, ADDRESSING[sampling.addressing], mode
    return api.create("clCreateSampler", api.context, *settings)


class Image:
    """An image with drawn contents. ``texels`` is indexed by the last axis first, then by byte."""

    def __init__(
        self,
        device: OpenCLDevice,
        geometry: Geometry,
        form: Format = WORDS,
        flags: int = cl.MEM_READ_WRITE,
        size: Triple = (),
        seed: int = 0,
    ) -> None:
        self.device, self.api = device, api_of(device)
        self.geometry, self.format, self.size = geometry, form, size or geometry.size
        self.texels = form.draw(self.size[::-1], seed)
        self.buffer = self.api.buffer(self.texels) if geometry.name == "1d_buffer" else None
        described = np.array(form.codes, "u4"), descriptor(geometry, self.size, memory=self.buffer)
        flags, host = (flags, None) if self.buffer else (flags | cl.MEM_COPY_HOST_PTR, self.texels)
        self.handle = self.api.create("clCreateImage", self.api.context, flags, *described, host)

    @property
    def places(self) -> NDArray[np.int32]:
        """The coordinates of every texel, in the order of ``texels``."""
        indices = np.unravel_index(np.arange(math.prod(self.size)), self.size[::-1])
        return np.stack(indices[::-1], axis=1).astype(np.int32)

    def contents(self) -> Bytes:
        texels = np.zeros(self.texels.shape, np.uint8)
        whole = (0, 0, 0), padded(self.size, 1)
        self.api.run("clEnqueueReadImage", self.handle, True, *whole, 0, 0, texels)
        return texels

    def read(self, points: NDArray[Any], sampling: Sampling | None = None) -> NDArray[Any]:
        """Read in a kernel at integer or floating-point coordinates, with a sampler or without."""
        kind, placed = self.format.type.kind, self.upload(points)
        out = Guarded(self.device, RESULTS[kind], (len(points), 4))
        arguments = [self.handle, placed, out.buffer]
        if sampling:
            arguments += [sampler_for(self.api, sampling), np.int32(points.dtype.kind == "f")]
        self.execute(f"{'sample' if sampling else 'fetch'}_{kind}", len(points), *arguments)
        return out.read()

    def write(self, points: NDArray[np.int32], colours: NDArray[Any]) -> None:
        inputs = self.upload(points), self.api.buffer(colours)
        self.execute(f"store_{self.format.type.kind}", len(points), self.handle, *inputs)

    def execute(self, name: str, items: int, *arguments: Any) -> None:
        self.api.execute(self.device.kernel(self.geometry.content(), name), items, *arguments)

    def upload(self, points: NDArray[Any]) -> Handle:
        """Return a buffer of points, each with four components."""
        return self.api.buffer(np.pad(points, ((0, 0), (0, 4 - points.shape[1]))))
