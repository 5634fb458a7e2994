"""Kernels read the colours that an image holds, through every sampler."""

from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    FULL,
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    assert_within,
    clause,
    made_of,
    needs,
    pick,
    sized,
    skip_for,
    sub_case,
)
from gpuconform.loader import Source
from gpuconform_suite.images import model
from gpuconform_suite.images.model import Sampling
from gpuconform_suite.images.opencl_formats import ABSENT, Format
from gpuconform_suite.images.opencl_images import (
    FLAT,
    Geometry,
    Image,
    geometries_and_kinds,
    supported,
)

pytestmark = [needs("images"), clause("OpenCL C, Image Addressing and Filtering")]

DECLARED = Source.from_fixture("images/declared_samplers.ocl")
BYTES = Format("RGBA", "unorm_int8")
SAMPLED = {
    "f": (BYTES, Format("RGBA", "float"), Format("BGRA", "unorm_int8")),
    "i": (Format("RGBA", "signed_int16"),),
    "ui": (Format("RGBA", "unsigned_int32"),),
}


def compare(got: NDArray[Any], image: Image, points: NDArray[Any], sampling: Sampling) -> None:
    """Compare the stored components. The standard gives a linear filter no precision, so it gets
    that of graphics hardware: eight bits for the weights of each axis, and eight for the result."""
    form, geometry = image.format, image.geometry
    sample = model.sample_layers if geometry.is_array else model.sample
    colours = form.colours(image.texels)
    wanted = sample(colours, points, sampling, form.border)
    if sampling.linear:
        bound = np.full_like(wanted, np.abs(colours).max() * (2 * geometry.axes + 1) / 255)
    else:
        bound = sample(form.read_bound(image.texels), points, sampling)
    inputs = {name: points[:, [axis]] for axis, name in enumerate("xyz"[: points.shape[1]])}
    got, wanted, bound = (each[:, form.stored] for each in (got, wanted, bound))
    assert_within(got, wanted, bound, "colours", inputs)


@clause("OpenCL C, Image Read and Write Functions; OpenCL C, Conversion Rules")
@geometries_and_kinds("2d-i 2d-ui 3d-f 1d-f 1d_buffer-f 1d_array-f 2d_array-f")
def test_read_of_each_format(opencl: OpenCLDevice, geometry: Geometry, kind: str) -> None:
    def check(form: Format) -> None:
        image = Image(opencl, geometry, form, cl.MEM_READ_ONLY)
        compare(image.read(image.places), image, image.places, Sampling())

    for form in supported(opencl, geometry, cl.MEM_READ_ONLY, kind):
        sub_case(f"{form.order} {form.type_name}", check, form)


@geometries_and_kinds("2d-ui 3d-f 2d_array-f", "1d_buffer")
def test_read_through_each_sampler(opencl: OpenCLDevice, geometry: Geometry, kind: str) -> None:
    count = sized(opencl, pick(128, 256, 4096), interpreter=32)
    formats = [f for f in supported(opencl, geometry, cl.MEM_READ_ONLY) if f in SAMPLED[kind]]
    formats = formats[: sized(opencl, pick(1, 3, 3), emulator=1)]
    is_embedded = opencl.api.text("clGetDeviceInfo", opencl.api.device, cl.DEVICE_PROFILE)[0] == "E"

    def check(sampling: Sampling, whole: bool) -> None:
        points: NDArray[Any] = model.draw_points(geometry.size[: geometry.axes], sampling, count)
        if geometry.is_array:  # Layers are clamped, whatever the sampler.
            layers = np.random.default_rng(0).integers(-4, 4 * geometry.size[-1] + 4, (count, 1))
            points = np.hstack([points, (2 * layers + 1) / 8], dtype=np.float32)
        if whole:
            points = np.floor(points).astype(np.int32)
        for form in formats:
            if not (sampling.linear and is_embedded and form.type_name == "float"):
                image = Image(opencl, geometry, form, cl.MEM_READ_ONLY)
                compare(image.read(points, sampling), image, points, sampling)

    if not formats:
        skip_for(f"the required formats for {geometry.name} images")
    for sampling in model.SAMPLINGS:
        if kind == "f" or not sampling.linear:
            sub_case(str(sampling), check, sampling, False)
        if not (sampling.linear or sampling.normalized):
            sub_case(f"{sampling} at integers", check, sampling, True)


@clause("OpenCL C, Mapping Image Channels to Color Values")
@pytest.mark.parametrize("where", ["inside", "border"])
@pytest.mark.parametrize(
    "kind", ["f", pytest.param("i", marks=FULL), pytest.param("ui", marks=STANDARD)]
)
@made_of(FLAT.content)
def test_absent_channels_have_their_defaults(opencl: OpenCLDevice, kind: str, where: str) -> None:
    points = np.array([[1, 1], [6, 4]] if where == "inside" else [[-3, 1], [2, 5]], np.int32)

    def check(form: Format) -> None:
        got = Image(opencl, FLAT, form, cl.MEM_READ_ONLY).read(points, Sampling("clamp"))
        shown = [at for at in range(4) if where == "border" or at not in form.stored]
        wanted = np.array(form.border if where == "border" else ABSENT)
        assert_exact(got[:, shown] + 0, wanted[shown], f"components {shown} of {form.type_name}")

    formats = supported(opencl, FLAT, cl.MEM_READ_ONLY, kind)
    partial = [form for form in formats if where == "border" or len(form.stored) < 4]
    for form in partial or skip_for("a format with fewer than four channels"):
        sub_case(form.order, check, form)


@STANDARD
@clause("OpenCL C, Samplers")
@made_of(DECLARED)
def test_samplers_declared_in_the_program(opencl: OpenCLDevice) -> None:
    samplings = [
        Sampling("clamp"),
        Sampling("repeat", normalized=True),
        Sampling("clamp_to_edge", linear=True),
        Sampling("mirrored_repeat", normalized=True),
    ]
    images = [Image(opencl, FLAT, BYTES, cl.MEM_READ_ONLY, seed=seed) for seed in (1, 2)]
    points = [model.draw_points(FLAT.size, sampling, 64) for sampling in samplings[:2]]
    out = Guarded(opencl, np.float32, (4, 64, 4))
    arguments = images[0].handle, images[1].handle, images[0].upload(np.hstack(points)), out.buffer
    opencl.api.execute(opencl.kernel(DECLARED, "sample"), 64, *arguments)
    for at, got in enumerate(out.read()):
        sub_case(str(samplings[at]), compare, got, images[at % 2], points[at % 2], samplings[at])
