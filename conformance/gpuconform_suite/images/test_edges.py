"""Colours and coordinates on the edge of a rule, and images that are smaller than their storage."""

import itertools
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_exact,
    assert_within,
    clause,
    made_of,
    needs,
    sized,
    sub_case,
)
from gpuconform_suite.images import model
from gpuconform_suite.images.model import Sampling
from gpuconform_suite.images.opencl_formats import Format
from gpuconform_suite.images.opencl_images import (
    FLAT,
    GEOMETRIES,
    Geometry,
    Image,
    descriptor,
    padded,
    supported,
)
from gpuconform_suite.shared.samples import filling, ties_beyond, with_neighbours

pytestmark = [STANDARD, needs("images")]

CONVERSION = clause("OpenCL C, Conversion Rules")
FLOATS, HALVES = Format("RGBA", "float"), Format("RGBA", "half_float")
_FLOAT, _HALF = np.finfo(np.float32), np.finfo(np.float16)
_WIDTH = 127


def as_texels(channels: NDArray[Any]) -> NDArray[Any]:
    """Repeat values until they fill rows of four-channel texels."""
    return np.resize(channels, (-(-channels.size // (4 * _WIDTH)), _WIDTH, 4))


def holding(device: OpenCLDevice, form: Format, texels: NDArray[Any]) -> Image:
    image = Image(device, FLAT, form, cl.MEM_READ_ONLY, texels.shape[1::-1])
    whole = (0, 0, 0), padded(image.size, 1)
    image.api.run("clEnqueueWriteImage", image.handle, True, *whole, 0, 0, texels)
    return image


def written(device: OpenCLDevice, form: Format, values: NDArray[np.float32]) -> NDArray[Any]:
    """Return the channels that a kernel makes of these values."""
    colours = as_texels(values)
    image = Image(device, FLAT, form, cl.MEM_WRITE_ONLY, colours.shape[1::-1])
    image.write(image.places, colours)
    return image.contents().view(form.type.dtype).ravel()[: values.size]


def normalized_formats(device: OpenCLDevice, flags: int) -> list[Format]:
    formats = (form for form in supported(device, FLAT, flags, "f") if form.order == "RGBA")
    return [form for form in formats if form.type.is_normalized and not form.type.fields]


@CONVERSION
@made_of(FLAT.content)
def test_every_narrow_channel_is_read(opencl: OpenCLDevice) -> None:
    def read(form: Format, channels: NDArray[Any]) -> NDArray[Any]:
        image = holding(opencl, form, as_texels(channels))
        return image.read(image.places).ravel()[: channels.size]

    def check_normalized(form: Format) -> None:
        limits = np.iinfo(form.type.dtype)
        every = np.arange(limits.min, limits.max + 1)[::stride]
        channels = np.append(every, [0, limits.max, limits.min + 1]).astype(form.type.dtype)
        wanted = np.maximum(channels / limits.max, -1)
        bound = np.where(wanted % 1, np.abs(wanted) * 2.0**-22, 0)  # The ends and 0 are exact.
        assert_within(read(form, channels), wanted, bound, "colours", {"channel": channels})

    def check_halves(chosen: NDArray[np.float16]) -> None:
        assert_exact(read(HALVES, chosen), chosen.astype(np.float32), "colours")

    stride = sized(opencl, 1, emulator=7, interpreter=61)
    for form in normalized_formats(opencl, cl.MEM_READ_ONLY):
        sub_case(form.type_name, check_normalized, form)
    halves = np.append(np.arange(0, 2**16, stride), [0x7C00, 0xFC00]).astype("u2").view(np.float16)
    is_subnormal = (halves != 0) & (np.abs(halves) < _HALF.tiny)
    with np.errstate(invalid="ignore"):
        sub_case("half_float", check_halves, halves[~is_subnormal])
        sub_case("subnormal half_float", check_halves, halves[is_subnormal])


@CONVERSION
@made_of(FLAT.content)
def test_extreme_colours_are_written(opencl: OpenCLDevice) -> None:
    def check_saturation(form: Format) -> None:
        limits = np.iinfo(form.type.dtype)
        sizes = np.array([1 + _FLOAT.eps, 2, 2.0**16, 2.0**31, 2.0**32, _FLOAT.max, np.inf], "f4")
        values = np.concatenate([sizes, -sizes])
        # A signed channel has two codes for -1.
        got = np.maximum(written(opencl, form, values), max(limits.min, -limits.max))
        wanted = np.where(values > 0, limits.max, max(limits.min, -limits.max))
        assert_exact(got, wanted, "channels", {"written": values})

    def check_halves(values: NDArray[np.float32]) -> None:
        nearest = values.astype(np.float16)
        is_rounded_away = np.abs(nearest) > np.abs(values)
        cut = np.where(is_rounded_away, np.nextafter(nearest, np.float16(0)), nearest)
        got = written(opencl, HALVES, values)
        what = "halves, rounded to nearest even or towards zero"
        assert_exact(got, np.where(got == cut, cut, nearest), what, {"written": values})

    def check_floats() -> None:
        scaled = np.ldexp(filling("float", 250), np.arange(-147, 103))
        values = np.append(scaled, [0, -0.0, _FLOAT.tiny, -_FLOAT.max, np.inf, -np.inf, np.nan])
        assert_exact(written(opencl, FLOATS, values.astype(np.float32)), values, "floats")

    for form in normalized_formats(opencl, cl.MEM_WRITE_ONLY):
        sub_case(form.type_name, check_saturation, form)
    halves = np.arange(0x0401, 0x7BFF, 97, dtype=np.uint16).view(np.float16)
    ties = with_neighbours(ties_beyond(np.append(halves, -halves)).astype(np.float32))
    beyond = np.array([65519, 65520, 65536, -70000, 1e30, -_FLOAT.max], np.float32)
    with np.errstate(over="ignore"):
        sub_case("half_float at ties", check_halves, ties)
        sub_case("half_float out of range", check_halves, beyond)
    sub_case("half_float not finite", check_halves, np.array([np.inf, -np.inf, np.nan], "f4"))
    sub_case("float", check_floats)


@clause("OpenCL C, Image Addressing and Filtering; Selecting an Image from an Image Array")
@pytest.mark.parametrize(
    "geometry", [GEOMETRIES["3d"], GEOMETRIES["2d_array"]], ids=["3d", "2d_array"]
)
def test_point_on_a_tie_selects_its_texel(opencl: OpenCLDevice, geometry: Geometry) -> None:
    """With no filter and no normalization, the standard allows a coordinate no error at all."""
    image = Image(opencl, geometry, FLOATS, cl.MEM_READ_ONLY)
    sample = model.sample_layers if geometry.is_array else model.sample

    def check(sampling: Sampling, axis: int, coordinates: NDArray[np.float32]) -> None:
        points = np.full((coordinates.size, 3), 1.25, np.float32)
        points[:, axis] = coordinates
        wanted = sample(FLOATS.colours(image.texels), points, sampling, FLOATS.border)
        assert_exact(image.read(points, sampling), wanted, "colours", {"at": points[:, [axis]]})

    for addressing, axis in itertools.product(("clamp_to_edge", "clamp"), range(3)):
        is_layer = axis >= geometry.axes
        ties = np.arange(-2, geometry.size[axis] + 2, dtype=np.float32) + 0.5 * is_layer
        near = with_neighbours(ties[ties != 0])  # The neighbours of 0 are subnormal.
        where = "layers" if is_layer else "texels"
        sub_case(f"between {where}", check, Sampling(addressing), axis, ties)
        sub_case(f"almost between {where}", check, Sampling(addressing), axis, near)


@clause("OpenCL API, Image Descriptor")
@pytest.mark.parametrize(
    "geometry",
    [GEOMETRIES["1d_buffer"], pytest.param(FLAT, marks=needs("cl_khr_image2d_from_buffer"))],
    ids=["1d_buffer", "2d"],
)
def test_image_views_a_part_of_its_buffer(opencl: OpenCLDevice, geometry: Geometry) -> None:
    """The buffer goes on after the image, and in two dimensions after each of its rows."""
    api, width, rows = opencl.api, geometry.size[0], padded(geometry.size, 1)[1]
    step = max(api.limit(cl.DEVICE_IMAGE_PITCH_ALIGNMENT), 1) if geometry is FLAT else 1
    stored = FLOATS.draw((rows + 2, (width // step + 2) * step), seed=2)
    pitches = (stored.strides[0] if geometry is FLAT else 0), 0

    def view() -> tuple[Image, NDArray[np.uint8]]:
        image, whole = Image(opencl, geometry, FLOATS), stored.copy()
        image.texels, image.buffer = (
            whole[:rows, :width].reshape(image.texels.shape),
            api.buffer(whole),
        )
        described = descriptor(geometry, image.size, pitches, image.buffer)
        codes = np.array(FLOATS.codes, "u4")
        image.handle = api.create("clCreateImage", api.context, 0, codes, described, None)
        return image, whole

    def check_kernel() -> None:
        image, _ = view()
        assert_exact(image.read(image.places), image.texels.view("f4").reshape(-1, 4), "colours")

    def check_read() -> None:
        image, _ = view()
        assert_exact(image.contents(), image.texels, "the texels")

    def check_write() -> None:
        image, whole = view()
        whole[:rows, :width] = texels = FLOATS.draw((rows, width), seed=3)
        box = (0, 0, 0), padded(image.size, 1)
        api.run("clEnqueueWriteImage", image.handle, True, *box, 0, 0, texels)
        assert image.buffer
        assert_exact(api.read(image.buffer, np.uint8, whole.size), whole.ravel(), "the buffer")

    sub_case("read by a kernel", check_kernel)
    sub_case("read by the host", check_read)
    sub_case("written by the host", check_write)
