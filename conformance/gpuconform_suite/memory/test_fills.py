"""A fill repeats its pattern over its range, and nowhere else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import OpenCLDevice, clause, examples, made_of, pick
from gpuconform_suite.memory import places
from gpuconform_suite.memory.fills import PATTERN_SIZES, check_fill
from gpuconform_suite.memory.patterns import addressed
from gpuconform_suite.memory.spans import Span, by_magnitude, edge_spans, spans

pytestmark = [
    clause("OpenCL API, Filling Buffer Objects", cuda="CUDA Driver API, cuMemsetD8Async"),
    made_of(lambda: edge_spans(12)),
]


def mixed_unit(size: int) -> bytes:
    return addressed(size)(0, size).tobytes()


@pytest.mark.parametrize("pattern_size", PATTERN_SIZES)
def test_fill_at_edge_sizes(device: KernelDevice, pattern_size: int) -> None:
    def check(chosen: list[Span]) -> None:
        for span in chosen:
            nbytes = span.nbytes * (pattern_size if span.nbytes < 300 else 1)
            check_fill(device, mixed_unit(pattern_size), span._replace(nbytes=nbytes))

    by_magnitude([*edge_spans(pick(14, 18, 24)), Span(2**20 + 1, 1, tail=256)], check)


@pytest.mark.parametrize("pattern_size", PATTERN_SIZES)
def test_fill_with_nearly_uniform_patterns(device: KernelDevice, pattern_size: int) -> None:
    """Drivers look for patterns that a narrower fill can write."""
    for byte in (b"\x00", b"\xff", b"\x80"):
        uniform = byte * pattern_size
        for unit in (uniform, b"\x7f" + uniform[1:], uniform[1:] + b"\x01"):
            check_fill(device, unit, Span(4096 + 3 * pattern_size, pattern_size, tail=131))


@pytest.mark.parametrize("pattern_size", PATTERN_SIZES)
@examples(smoke=3, standard=20, full=300)
@given(material=st.binary(min_size=128, max_size=128), span=spans())
def test_fill_at_any_size(
    device: KernelDevice, pattern_size: int, material: bytes, span: Span
) -> None:
    check_fill(device, material[:pattern_size], span)


def test_fill_of_a_sub_buffer(opencl: OpenCLDevice) -> None:
    for turn, span in enumerate(edge_spans(pick(10, 16, 20))):
        check_fill(opencl, mixed_unit(2 ** (turn % 8)), span, places.sub_buffer)
