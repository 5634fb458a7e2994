"""Filling a range, and judging the result."""

from typing import cast

import pytest

from gpuconform.backends import Buffer, KernelDevice
from gpuconform.checks import backends
from gpuconform_suite.memory import places
from gpuconform_suite.memory.patterns import repeated
from gpuconform_suite.memory.spans import Span

PATTERN_SIZES = [
    *(1, 2, 4),
    *(pytest.param(size, marks=backends("opencl")) for size in (8, 16, 32, 64, 128)),
]


def check_fill(
    device: KernelDevice, unit: bytes, span: Span, kind: places.Kind = places.buffer
) -> None:
    """Fill ``span``, rounded up to whole units, and require just that range to change."""
    nbytes, offset = (value + -value % len(unit) for value in span[:2])
    target = kind(device, offset + nbytes + span.tail)
    what = f"a buffer after a fill of {nbytes} bytes at offset {offset} with {unit.hex()}"
    with target.changed_to(repeated(unit), offset, nbytes, what):
        cast(Buffer, target.memory).fill(unit, offset, nbytes)
