"""Each check passes on PoCL, and fails once a call beneath it is slightly wrong."""

import pyopencl as cl
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform_suite.memory import places, routes, test_boxes, test_fills, test_large
from gpuconform_suite.memory.boxes import edge_boxes
from gpuconform_suite.memory.spans import MIB, edge_spans

DEVICE_COPY = routes.Route(places.buffer, routes.by_command, places.buffer)


def spoil_copies(monkeypatch, spoil):
    real = cl.enqueue_copy
    monkeypatch.setattr(cl, "enqueue_copy", lambda *ends, **how: real(*ends, **spoil(how)))


@pytest.mark.parametrize(
    ("key", "change", "first_failure"),
    [
        ("byte_count", lambda count: count - (count == 4097), "4097 bytes"),
        ("byte_count", lambda count: count + (count == 15), "15 bytes"),
        ("src_offset", lambda offset: offset & 0xFFFF, "from offset 65537"),
    ],
    ids=["short", "overrun", "narrow_offset"],
)
def test_a_wrong_copy_is_caught_and_named(opencl, monkeypatch, key, change, first_failure):
    DEVICE_COPY.check(opencl, edge_spans(13))
    spoil_copies(
        monkeypatch, lambda how: how | {key: change(how[key])} if "byte_count" in how else how
    )
    with pytest.raises(NonconformanceError, match=first_failure):
        DEVICE_COPY.check(opencl, (span._replace(tail=9) for span in edge_spans(13)))


def test_a_large_copy_that_stops_short_is_caught(opencl, monkeypatch):
    test_large.test_large_copy(opencl, DEVICE_COPY, 4 * MIB)
    spoil_copies(
        monkeypatch, lambda how: how | {"byte_count": 4 * MIB} if "byte_count" in how else how
    )
    with pytest.raises(NonconformanceError, match="counting from byte 4194304"):
        test_large.test_large_copy(opencl, DEVICE_COPY, 4 * MIB)


def test_a_fill_that_uses_half_its_pattern_is_caught(opencl, monkeypatch):
    test_fills.test_fill_at_edge_sizes(opencl, 64)
    real = cl.enqueue_fill_buffer
    monkeypatch.setattr(
        cl, "enqueue_fill_buffer", lambda queue, to, unit, *at: real(queue, to, unit[:32], *at)
    )
    with pytest.raises(NonconformanceError, match="a fill of 64 bytes"):
        test_fills.test_fill_at_edge_sizes(opencl, 64)


def test_a_box_that_ignores_its_slice_origin_is_caught(opencl, monkeypatch):
    ends = places.buffer, places.buffer
    test_boxes.check_boxes(opencl, ends, edge_boxes())
    spoil_copies(
        monkeypatch,
        lambda how: (
            how | {"src_origin": how["src_origin"]._replace(z=0)} if "region" in how else how
        ),
    )
    with pytest.raises(NonconformanceError, match="the target of a box"):
        test_boxes.check_boxes(opencl, ends, edge_boxes())


def test_a_map_at_a_rounded_offset_is_caught(opencl, monkeypatch):
    route = routes.Route(places.buffer, routes.by_mapping_source, places.pageable)
    route.check(opencl, edge_spans(8))
    real = cl.enqueue_map_buffer

    def rounded(queue, buffer, flags, offset, *rest, **how):
        return real(queue, buffer, flags, offset & ~3, *rest, **how)

    monkeypatch.setattr(cl, "enqueue_map_buffer", rounded)
    with pytest.raises(NonconformanceError):
        route.check(opencl, edge_spans(8))
