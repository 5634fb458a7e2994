"""Parts of images travel to and from the host, buffers and other images, at any pitch."""

import ctypes
from collections.abc import Callable, Iterator

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl import raw
from gpuconform.checks import STANDARD, OpenCLDevice, assert_exact, clause, needs, pick, sub_case
from gpuconform_suite.images.opencl_formats import Bytes, Format
from gpuconform_suite.images.opencl_images import (
    GEOMETRIES,
    Geometry,
    Image,
    Triple,
    descriptor,
    geometries,
    padded,
    supported,
)

pytestmark = [needs("images"), clause("OpenCL API, Image Objects")]


class Box:
    """A part of an image, with the arguments and the NumPy index that name it."""

    def __init__(self, origin: Triple, region: Triple) -> None:
        self.origin, self.region = padded(origin, 0), padded(region, 1)
        self.index = tuple(map(slice, origin, np.add(origin, region)))[::-1]


def boxes(size: Triple) -> Iterator[Box]:
    yield Box((0,) * len(size), size)
    rng = np.random.default_rng(len(size))
    for _ in range(pick(2, 3, 30)):
        origin = rng.integers(1, size)
        region = rng.integers(0, size - origin) + 1
        yield Box(tuple(origin.tolist()), tuple(region.tolist()))


def pitched(texels: Bytes, geometry: Geometry) -> tuple[Bytes, tuple[slice, ...], Triple]:
    """Return room for texels with gaps after rows and slices, its used part, and its pitches."""
    room = np.full([*(size + 2 for size in texels.shape[:-1]), texels.shape[-1]], 0xA5, np.uint8)
    row = room.shape[-2] * room.shape[-1]
    # The layers of a 1D array lie a slice apart. Some drivers take the row's pitch for that.
    is_sliced = geometry.is_array or geometry.axes == 3
    return room, tuple(map(slice, texels.shape)), (row, room.strides[0] if is_sliced else 0)


def read(image: Image, box: Box) -> None:
    room, used, pitches = pitched(image.texels[box.index], image.geometry)
    wanted = room.copy()
    wanted[used] = image.texels[box.index]
    image.api.run("clEnqueueReadImage", image.handle, False, box.origin, box.region, *pitches, room)
    assert_exact(room, wanted, f"the host's bytes, from {box.region} at {box.origin}")


def write(image: Image, box: Box) -> None:
    room, used, pitches = pitched(image.texels[box.index], image.geometry)
    room[used] = change(image, box)
    place = box.origin, box.region
    image.api.run("clEnqueueWriteImage", image.handle, False, *place, *pitches, room)


def to_buffer(image: Image, box: Box) -> None:
    part, offset = image.texels[box.index], 3 * image.format.size
    wanted = np.full(part.size + 2 * offset, 0xA5, np.uint8)
    buffer = image.api.buffer(wanted)
    wanted[offset:-offset] = part.ravel()
    place = box.origin, box.region
    image.api.run("clEnqueueCopyImageToBuffer", image.handle, buffer, *place, offset)
    assert_exact(image.api.read(buffer, np.uint8, wanted.size), wanted, "the buffer")


def from_buffer(image: Image, box: Box) -> None:
    offset = 3 * image.format.size
    buffer = image.api.buffer(np.pad(change(image, box).ravel(), offset))
    place = box.origin, box.region
    image.api.run("clEnqueueCopyBufferToImage", buffer, image.handle, offset, *place)


def through_map(image: Image, box: Box) -> None:
    row, layer = ctypes.c_size_t(), ctypes.c_size_t()
    what = (
        image.handle,
        True,
        cl.MAP_READ | cl.MAP_WRITE,
        *map(raw.size_array, (box.origin, box.region)),
    )
    answers = ctypes.byref(row), ctypes.byref(layer)
    address = raw.create("clEnqueueMapImage", image.api.queue, *what, *answers, 0, None, None)
    part = image.texels[box.index]
    outer = (layer.value,) if image.geometry.name == "1d_array" else (layer.value, row.value)
    strides = (*outer, image.format.size, 1)[-part.ndim :]
    span = int(np.dot(np.subtract(part.shape, 1), strides)) + 1
    memory = (ctypes.c_uint8 * span).from_address(address)
    mapped: Bytes = np.ndarray(part.shape, np.uint8, memoryview(memory), strides=strides)
    seen, wanted = mapped.copy(), part.copy()
    mapped[:] = change(image, box)
    image.api.run("clEnqueueUnmapMemObject", image.handle, address)
    assert_exact(seen, wanted, f"the map of {box.region} at {box.origin}")


def change(image: Image, box: Box) -> Bytes:
    """Return other texels for a box, and expect them of the image from now on."""
    texels = image.format.draw(image.texels[box.index].shape[:-1], seed=1 + sum(box.region))
    image.texels[box.index] = texels
    return texels


ROUTES: dict[str, Callable[[Image, Box], None]] = {
    route.__name__: route for route in (read, write, to_buffer, from_buffer, through_map)
}


def by_size(device: OpenCLDevice, geometry: Geometry) -> list[Format]:
    """Return a format of each texel size."""
    formats = supported(device, geometry, cl.MEM_READ_WRITE, "ui")
    return list({form.size: form for form in formats}.values())


@pytest.mark.parametrize("route", ROUTES)
@geometries()
def test_transfer_of_a_box(opencl: OpenCLDevice, geometry: Geometry, route: str) -> None:
    for form in by_size(opencl, geometry):
        image = Image(opencl, geometry, form)
        for box in boxes(image.size):
            ROUTES[route](image, box)
            assert_exact(image.contents(), image.texels, f"after {box.region} at {box.origin}")


@STANDARD
@pytest.mark.parametrize("route", ROUTES)
@geometries("1d", "1d_buffer", "1d_array")
def test_transfer_of_a_large_box(opencl: OpenCLDevice, geometry: Geometry, route: str) -> None:
    """The image spans many of the tiles in which a GPU stores it."""
    size = (517, 259) if len(geometry.size) == 2 else (131, 67, 9)
    image = Image(opencl, geometry, Format("RGBA", "unsigned_int8"), size=size)
    for box in boxes(size):
        ROUTES[route](image, box)
    assert_exact(image.contents(), image.texels, "the image")


@geometries()
def test_copy_to_each_type_of_image(opencl: OpenCLDevice, geometry: Geometry) -> None:
    def check(other: Geometry) -> None:
        source, target = Image(opencl, geometry, seed=1), Image(opencl, other)
        both = min(geometry.axes, other.axes) if other is not geometry else len(other.size)
        origins = [(2, 1, 1)[: len(source.size)], (1, 0, 0)[: len(target.size)]]
        here, there = (Box(at, padded((3, 2, 2)[:both], 1)[: len(at)]) for at in origins)
        places = here.origin, there.origin, here.region
        source.api.run("clEnqueueCopyImage", source.handle, target.handle, *places)
        target.texels[there.index].flat[:] = source.texels[here.index].ravel()
        assert_exact(target.contents(), target.texels, "the target")

    for name, other in GEOMETRIES.items():
        sub_case(f"to {name}", check, other)


@pytest.mark.parametrize("use", ["copied", "used"])
@geometries("1d_buffer")
def test_image_starts_from_pitched_host_memory(
    opencl: OpenCLDevice, geometry: Geometry, use: str
) -> None:
    image = Image(opencl, geometry)
    room, used, pitches = pitched(image.texels, geometry)
    room[used] = image.texels
    flags = cl.MEM_COPY_HOST_PTR if use == "copied" else cl.MEM_USE_HOST_PTR
    described = np.array(image.format.codes, "u4"), descriptor(geometry, image.size, pitches)
    image.handle = image.api.create("clCreateImage", image.api.context, flags, *described, room)
    if use == "copied":
        room[:] = 0
    contents = image.contents()
    image.handle.release()
    assert_exact(contents, image.texels, "the image")
