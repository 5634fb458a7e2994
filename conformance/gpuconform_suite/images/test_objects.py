"""Images and samplers are created by each call, describe themselves, and keep their limits."""

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    invalid_input,
    needs,
    observe,
    sub_case,
)
from gpuconform_suite.images.model import SAMPLINGS, Sampling
from gpuconform_suite.images.opencl_formats import TYPES, Format
from gpuconform_suite.images.opencl_images import (
    ADDRESSING,
    FLAT,
    GEOMETRIES,
    WORDS,
    Geometry,
    Image,
    descriptor,
    geometries,
    listed,
    padded,
    sampler_for,
    supported,
)
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_table.named import require_named

pytestmark = [needs("images"), clause("OpenCL API, Image Objects")]

SMALL = Format("RGBA", "unorm_int8")
_WIDTH, _HEIGHT = cl.DEVICE_IMAGE2D_MAX_WIDTH, cl.DEVICE_IMAGE2D_MAX_HEIGHT
LIMITS = {
    "1d": (_WIDTH,),
    "1d_array": (_WIDTH, cl.DEVICE_IMAGE_MAX_ARRAY_SIZE),
    "2d": (_WIDTH, _HEIGHT),
    "2d_array": (_WIDTH, _HEIGHT, cl.DEVICE_IMAGE_MAX_ARRAY_SIZE),
    "3d": (cl.DEVICE_IMAGE3D_MAX_WIDTH, cl.DEVICE_IMAGE3D_MAX_HEIGHT, cl.DEVICE_IMAGE3D_MAX_DEPTH),
}


@geometries()
def test_required_formats_are_supported(opencl: OpenCLDevice, geometry: Geometry) -> None:
    """These are required of every version and profile. The rest are observed."""
    names = [name for name, each in TYPES.items() if not each.fields and name[:5] != "snorm"]
    codes = listed(api_of(opencl), geometry, cl.MEM_READ_ONLY)
    formats = supported(opencl, geometry, cl.MEM_READ_ONLY)
    observe("readable formats", [f"{form.order} {form.type_name}" for form in formats])
    missing = [name for name in names if Format("RGBA", name).codes not in codes]
    assert_equal(missing, [], "the required RGBA formats that are missing")


@geometries()
def test_host_is_told_what_an_image_is(opencl: OpenCLDevice, geometry: Geometry) -> None:
    image = Image(opencl, geometry, SMALL)
    width, height, depth = padded(image.size[: geometry.axes], 0)
    answers = {
        "element size": (cl.IMAGE_ELEMENT_SIZE, SMALL.size),
        "width": (cl.IMAGE_WIDTH, width),
        "height": (cl.IMAGE_HEIGHT, height),
        "depth": (cl.IMAGE_DEPTH, depth),
        "layers": (cl.IMAGE_ARRAY_SIZE, image.size[-1] if geometry.is_array else 0),
        "buffer": (cl.IMAGE_BUFFER, image.buffer.pointer if image.buffer else 0),
    }

    def check(name: str, parameter: int, wanted: int) -> None:
        assert_equal(image.api.number("clGetImageInfo", image.handle, parameter), wanted, name)

    for name, answer in answers.items():
        sub_case(name, check, name, *answer)
    codes = image.api.query("clGetImageInfo", image.handle, cl.IMAGE_FORMAT)
    assert_exact(np.frombuffer(codes, np.uint32), SMALL.codes, "the format")
    kind = image.api.number("clGetMemObjectInfo", image.handle, cl.MEM_TYPE)
    assert_equal(kind, geometry.code, "the type")


@clause("OpenCL C, Built-in Image Query Functions")
@STANDARD
@geometries()
def test_kernel_is_told_what_an_image_is(opencl: OpenCLDevice, geometry: Geometry) -> None:
    for form in supported(opencl, geometry, cl.MEM_READ_ONLY)[::5]:
        image, (order, kind) = Image(opencl, geometry, form, cl.MEM_READ_ONLY), form.codes
        as_vector = image.size[: geometry.axes] if geometry.axes > 1 else ()
        wanted = [order - cl.R, kind - cl.SNORM_INT8, *image.size, *as_vector]
        out = Guarded(opencl, np.int32, len(wanted))
        image.execute("describe", 1, image.handle, out.buffer)
        assert_exact(out.read(), wanted, "the order, the type and the sizes")


@STANDARD
@geometries("1d_buffer")
def test_image_may_reach_each_limit(opencl: OpenCLDevice, geometry: Geometry) -> None:
    def check(axis: int, limit: int) -> None:
        size = tuple(limit if at == axis else 2 for at in range(len(geometry.size)))
        image = Image(opencl, geometry, SMALL, cl.MEM_READ_ONLY, size)
        got = np.rint(255 * image.read(image.places[-8:]))
        assert_exact(got, image.texels.reshape(-1, 4)[-8:], f"the last texels of {size}")

    for axis, parameter in enumerate(LIMITS[geometry.name]):
        sub_case(f"axis {axis}", check, axis, opencl.api.limit(parameter))


@pytest.mark.parametrize("call", ["Image2D", "Image3D", "ImageWithProperties"])
def test_image_is_created_by(opencl: OpenCLDevice, call: str) -> None:
    api = api_of(opencl, (3, 0) if call == "ImageWithProperties" else (1, 2))
    image = Image(opencl, GEOMETRIES["3d"] if call == "Image3D" else FLAT)
    common = cl.MEM_COPY_HOST_PTR, np.array(WORDS.codes, "u4")
    arguments = {
        "Image2D": (*common, *image.size, 0),
        "Image3D": (*common, *image.size, 0, 0),
        "ImageWithProperties": (np.zeros(1, np.uint64), *common, descriptor(FLAT, FLAT.size)),
    }
    image.handle = api.create(f"clCreate{call}", api.context, *arguments[call], image.texels)
    assert_exact(image.contents(), image.texels, "the image")


@STANDARD
@pytest.mark.parametrize(
    "geometry",
    [GEOMETRIES["1d_buffer"], pytest.param(FLAT, marks=needs("cl_khr_image2d_from_buffer"))],
    ids=["1d_buffer", "2d"],
)
def test_image_shares_the_bytes_of_its_buffer(opencl: OpenCLDevice, geometry: Geometry) -> None:
    api = api_of(opencl)
    size = (max(api.limit(cl.DEVICE_IMAGE_PITCH_ALIGNMENT), 8), 3) if geometry is FLAT else (19,)
    image = Image(opencl, geometry, size=size)
    buffer = api.buffer(np.zeros_like(image.texels))
    described = np.array(WORDS.codes, "u4"), descriptor(geometry, size, memory=buffer)
    image.handle = api.create("clCreateImage", api.context, cl.MEM_READ_WRITE, *described, None)
    api.run("clEnqueueWriteBuffer", buffer, True, 0, image.texels.nbytes, image.texels)
    words = image.texels.view(np.uint32).reshape(-1, 4)
    assert_exact(image.read(image.places), words, "the image, after a write to the buffer")
    image.write(image.places, ~words)
    assert_exact(api.read(buffer, np.uint32, words.size), ~words.ravel(), "the buffer")


@clause("OpenCL API, Sampler Objects")
@pytest.mark.parametrize("call", ["Sampler", "SamplerWithProperties"])
def test_sampler_tells_its_settings(opencl: OpenCLDevice, call: str) -> None:
    api = api_of(opencl, (1, 2) if call == "Sampler" else (2, 0))

    def check(sampling: Sampling) -> None:
        settings = {
            cl.SAMPLER_NORMALIZED_COORDS: int(sampling.normalized),
            cl.SAMPLER_ADDRESSING_MODE: ADDRESSING[sampling.addressing],
            cl.SAMPLER_FILTER_MODE: cl.FILTER_LINEAR if sampling.linear else cl.FILTER_NEAREST,
        }
        properties = np.array([*settings.items(), (0, 0)], np.uint64)
        if call == "Sampler":
            sampler = sampler_for(api, sampling)
        else:
            sampler = api.create("clCreateSamplerWithProperties", api.context, properties)
        api.clRetainSampler(sampler)
        api.clReleaseSampler(sampler)
        told = {name: api.number("clGetSamplerInfo", sampler, name) for name in settings}
        assert_equal(told, settings, f"the settings of {sampling}")

    for sampling in SAMPLINGS:
        check(sampling)


@invalid_input()
def test_image_wider_than_the_limit_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "image_wider_than_the_limit_is_refused")


@invalid_input()
def test_copy_between_formats_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "copy_between_formats_is_refused")


@invalid_input()
def test_box_past_the_edge_is_refused(opencl: OpenCLDevice) -> None:
    require_named(opencl, "box_past_the_edge_is_refused")
