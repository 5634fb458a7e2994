"""Bytes arrive where they were sent, by every route."""

import struct
from functools import partial

import pytest
from hypothesis import given

from gpuconform.backends import KernelDevice
from gpuconform.checks import clause, examples, made_of, pick, sub_case
from gpuconform_suite.memory import places
from gpuconform_suite.memory.patterns import addressed, inlaid, repeated, shifted
from gpuconform_suite.memory.routes import MAIN_ROUTES, OTHER_ROUTES, Route
from gpuconform_suite.memory.spans import Span, by_magnitude, edge_spans, spans

pytestmark = [
    clause(
        "OpenCL API, Reading, Writing and Copying Buffer Objects; Mapping Buffer Objects",
        cuda="CUDA Driver API, Memory Management",
    ),
    made_of(lambda: edge_spans(12)),
]

# What a copy through floating-point registers, or one that skips or compresses runs, would alter.
SPECIAL_UNITS = [
    b"\x00",
    b"\xff",
    struct.pack("<6I", 0x7F800001, 0xFFC00001, 0x80000000, 1, 0x807FFFFF, 0x7F800000),
    struct.pack("<4Q", 0x7FF0000000000001, 0xFFF8000000000001, 2**63, 1),
]


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_copy_at_edge_sizes(device: KernelDevice, route: Route) -> None:
    by_magnitude(edge_spans(pick(17, 19, 24)), partial(route.check, device))


@pytest.mark.parametrize("route", OTHER_ROUTES)
def test_copy_by_another_route(device: KernelDevice, route: Route) -> None:
    by_magnitude(edge_spans(pick(12, 16, 22)), partial(route.check, device))


@pytest.mark.parametrize("route", MAIN_ROUTES)
@examples(smoke=4, standard=25, full=400)
@given(span=spans())
def test_copy_at_any_size(device: KernelDevice, route: Route, span: Span) -> None:
    route.check(device, [span])


@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_copy_keeps_special_values(device: KernelDevice, route: Route) -> None:
    for unit in SPECIAL_UNITS:
        chosen = [Span(96), Span(8192, 64, 0, 64)]
        sub_case(f"runs of {unit[:8].hex()}", route.check, device, chosen, repeated(unit))


def test_copy_within_one_buffer(device: KernelDevice) -> None:
    """The two ranges touch, or nearly, but do not overlap."""
    data = addressed(3)
    for nbytes, first, gap, tail in edge_spans(pick(10, 17, 22)):
        second = first + nbytes + gap
        whole = device.allocate(second + nbytes + tail)
        place = places.Place(whole, whole)
        for offset, source_offset in ((first, second), (second, first)):
            place.paint(data)
            whole.copy_from(whole, nbytes, offset, source_offset)
            expected = inlaid(data, shifted(data, source_offset), offset, nbytes)
            span = Span(nbytes, offset, source_offset)
            place.verify(expected, f"a buffer after a copy of {span}")
