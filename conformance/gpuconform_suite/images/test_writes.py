"""Kernels and fills convert a colour to each format, and change only the texels that they name."""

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
    pick,
    require,
    skip_for,
    sub_case,
)
from gpuconform.loader import Source
from gpuconform_suite.images.opencl_formats import RESULTS, Format
from gpuconform_suite.images.opencl_images import (
    FLAT,
    WORDS,
    Geometry,
    Image,
    geometries,
    geometries_and_kinds,
    listed,
    padded,
    supported,
)
from gpuconform_suite.shared.foreseen import is_loss_foreseen
from gpuconform_suite.shared.opencl import newer

pytestmark = [
    needs("images"),
    clause("OpenCL C, Image Read and Write Functions; OpenCL C, Conversion Rules"),
]

READ_WRITE = Source.from_fixture("images/read_write.ocl")
DEPTH = Source.from_fixture("images/depth.ocl")
WRITE_STEPS, FILL_STEPS = 0.6, 1.01
"""The error of a normalized channel. The standard names no rounding for a fill."""


def compare(image: Image, changed: NDArray[np.bool_], colours: NDArray[Any], steps: float) -> None:
    form = image.format
    before, after = (each.reshape(-1, form.size) for each in (image.texels, image.contents()))
    assert_exact(after[~changed], before[~changed], "the texels that were left alone")
    got = form.colours(after[changed])[:, form.stored]
    assert_within(
        got, *form.after_write(colours, steps), "colours", {"written": colours[:, form.stored]}
    )


@geometries_and_kinds("2d-i 2d-ui 3d-f 2d_array-f")
def test_write_of_each_format(opencl: OpenCLDevice, geometry: Geometry, kind: str) -> None:
    def check(form: Format) -> None:
        image = Image(opencl, geometry, form, cl.MEM_WRITE_ONLY)
        changed = np.arange(len(image.places)) % 4 != 2
        colours = form.draw_colours(int(changed.sum()))
        image.write(image.places[changed], colours)
        compare(image, changed, colours, WRITE_STEPS)

    if geometry.axes == 3:
        require(opencl, "cl_khr_3d_image_writes")
    for form in supported(opencl, geometry, cl.MEM_WRITE_ONLY, kind):
        if not form.is_srgb:
            sub_case(f"{form.order} {form.type_name}", check, form)


@clause("OpenCL API, Filling Image Objects")
@geometries()
def test_fill_of_each_format(opencl: OpenCLDevice, geometry: Geometry) -> None:
    origin = (2, 1, 1)[: len(geometry.size)]
    region = tuple(max(size - at - 1, 1) for size, at in zip(geometry.size, origin, strict=True))

    def check(form: Format) -> None:
        # The standard does not say what becomes of a colour that the format cannot hold.
        for colour in form.colours(form.draw((3,), seed=1)[: pick(1, 1, 3)]).astype(
            RESULTS[form.type.kind]
        ):
            image = Image(opencl, geometry, form, cl.MEM_READ_ONLY)
            box = padded(origin, 0), padded(region, 1)
            image.api.run("clEnqueueFillImage", image.handle, colour, *box)
            offsets = image.places - origin
            inside = np.asarray(((offsets >= 0) & (offsets < region)).all(axis=1))
            compare(image, inside, colour[None], FILL_STEPS)

    formats = [form for form in supported(opencl, geometry, cl.MEM_READ_ONLY) if not form.is_srgb]
    if is_loss_foreseen():  # One worker is lost, and not one for each type.
        check(formats[0])
    for form in formats:
        sub_case(form.type_name, check, form)


@STANDARD
@made_of(READ_WRITE)
def test_work_item_reads_back_its_write(opencl: OpenCLDevice) -> None:
    source = newer(opencl, READ_WRITE, "__opencl_c_read_write_images")
    image = Image(opencl, FLAT, WORDS)
    image.api.execute(opencl.kernel(source, "update"), len(image.places), image.handle)
    assert_exact(image.contents().view("u4"), (image.texels ^ 0x5A).view("u4")[..., ::-1], "texels")


@STANDARD
@needs("cl_khr_depth_images")
@pytest.mark.parametrize("type_name", ["float", "unorm_int16"])
@made_of(DEPTH)
def test_depth_image_is_read_and_written(opencl: OpenCLDevice, type_name: str) -> None:
    form = Format("DEPTH", type_name)
    if form.codes not in listed(opencl.api, FLAT, cl.MEM_READ_WRITE):
        skip_for(f"depth images of {type_name}")
    source, target = Image(opencl, FLAT, form, seed=1), Image(opencl, FLAT, form)
    kernel = opencl.kernel(opencl.in_newer_language(DEPTH) or DEPTH, "mirror")
    opencl.api.execute(kernel, len(source.places), source.handle, target.handle)
    assert_exact(target.contents(), source.texels[:, ::-1], "texels")
