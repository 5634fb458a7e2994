"""Rectangular copies honour each origin and pitch."""

from collections.abc import Iterable

import pytest
from hypothesis import given

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import Placement, runtime_of
from gpuconform.checks import STANDARD, OpenCLDevice, clause, examples, made_of
from gpuconform.device import Dim3
from gpuconform_suite.memory import places
from gpuconform_suite.memory.boxes import Box, Margins, boxes, edge_boxes
from gpuconform_suite.memory.patterns import addressed, stored

pytestmark = [
    clause(
        "OpenCL API, Reading, Writing and Copying Buffer Objects (rectangular regions)",
        cuda="CUDA Driver API, cuMemcpy3DAsync",
    ),
    made_of(edge_boxes),
]

Ends = tuple[places.Kind, places.Kind]
DIRECTIONS = [
    pytest.param((places.pageable, places.buffer), id="write"),
    pytest.param((places.buffer, places.pageable), id="read"),
    pytest.param((places.buffer, places.buffer), id="device_copy"),
]
OTHER_ENDS = [
    pytest.param((places.pinned, places.buffer), id="pinned_write", marks=STANDARD),
    pytest.param((places.buffer, places.pinned), id="pinned_read", marks=STANDARD),
]


def check_boxes(
    device: KernelDevice, ends: Ends, chosen: Iterable[Box], default_pitches: bool = False
) -> None:
    with runtime_of(device).stream() as stream:
        for box in chosen:
            data = addressed(4)(0, box.frame(box.source).volume)
            image = addressed(5)(0, box.frame(box.target).volume)
            source, target = ends[0](device, data.size), ends[1](device, image.size)
            box.inside(image, box.target)[:] = ~box.inside(data, box.source)
            source.paint(stored(data))
            target.paint(stored(image))
            to, out_of = (_placement(box, side, default_pitches) for side in box[1:])
            stream.copy_box(target.memory, source.memory, box.extent, to, out_of)
            stream.finish()
            box.inside(image, box.target)[:] = box.inside(data, box.source)
            what = f"the target of a box of {box.extent} from {out_of} to {to}"
            target.verify(stored(image), what)


def _placement(box: Box, margins: Margins, default_pitches: bool) -> Placement:
    is_default = default_pitches and margins == Margins()
    return Placement(Dim3(0, 0, 0), 0, 0) if is_default else box.placement(margins)


@pytest.mark.parametrize("ends", DIRECTIONS + OTHER_ENDS)
def test_box_of_edge_shapes(device: KernelDevice, ends: Ends) -> None:
    check_boxes(device, ends, edge_boxes())


@pytest.mark.parametrize("ends", DIRECTIONS)
@examples(smoke=4, standard=30, full=400)
@given(box=boxes())
def test_box_of_any_shape(device: KernelDevice, ends: Ends, box: Box) -> None:
    check_boxes(device, ends, [box])


@pytest.mark.parametrize("ends", DIRECTIONS)
def test_box_pitch_of_zero_means_dense(opencl: OpenCLDevice, ends: Ends) -> None:
    dense = (box for box in edge_boxes() if Margins() in (box.target, box.source))
    check_boxes(opencl, ends, dense, default_pitches=True)
