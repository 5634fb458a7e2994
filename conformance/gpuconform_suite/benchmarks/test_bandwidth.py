"""Device memory bandwidth, on buffers larger than the cache."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.backends import Buffer, KernelDevice
from gpuconform.backends.peaks import peak_bandwidth
from gpuconform.checks import (
    STANDARD,
    Guarded,
    Measure,
    assert_exact,
    clause,
    made_of,
    primary,
    require_memory,
)
from gpuconform_suite.benchmarks.sizing import GROUP, beyond_cache
from gpuconform_suite.benchmarks.sources import STREAMING

pytestmark = [clause("Memory holds what was last written to it"), made_of(STREAMING)]

_VECTOR_BYTES = 16
_ROWS = 16
_WINDOWS = 16
_WINDOW_WORDS = 1024


class Pair(NamedTuple):
    source: Buffer
    """Word i holds i."""
    target: Buffer


@pytest.fixture(scope="module")
def pair(device: KernelDevice) -> Iterator[Pair]:
    """The device keeps its kernels, and they their arguments, so the buffers need a release."""
    nbytes = beyond_cache(device)
    require_memory(device, 2 * nbytes, largest=nbytes)
    source = device.allocate(nbytes)
    _count_up(device, source, 0)
    yield (buffers := Pair(source, device.allocate(nbytes)))
    for buffer in buffers:
        buffer.release()


@primary()
def test_bandwidth_write(device: KernelDevice, measure: Measure, pair: Pair) -> None:
    _measure_passes(device, measure, lambda: _count_up(device, pair.target, 7), pair, passes=1)
    _assert_counts_up(pair.target, 7)


@STANDARD
@primary()
def test_bandwidth_read(device: KernelDevice, measure: Measure, pair: Pair) -> None:
    kernel = device.kernel(STREAMING, "sum_words")
    items = pair.source.nbytes // (_VECTOR_BYTES * _ROWS)
    width = min(GROUP, kernel.group_size_limit)
    sums = Guarded(device, np.uint32, items)

    def read() -> None:
        kernel.launch_over(items, sums.buffer, pair.source, group=width)

    _measure_passes(device, measure, read, pair, passes=1)

    group, lane = np.divmod(np.arange(items), width)
    vectors = _ROWS * (group * width * _ROWS + lane) + width * sum(range(_ROWS))
    assert_exact(sums.read(), (16 * vectors + _ROWS * sum(range(4))) % 2**32, "the sums")


@pytest.mark.parametrize(
    "by", [pytest.param("kernel", marks=STANDARD), pytest.param("driver", marks=primary())]
)
def test_bandwidth_copy(device: KernelDevice, measure: Measure, pair: Pair, by: str) -> None:
    def copy_by_kernel() -> None:
        items = pair.source.nbytes // _VECTOR_BYTES
        kernel = device.kernel(STREAMING, "copy_words")
        kernel.launch_over(items, pair.target, pair.source, group=GROUP)

    _count_up(device, pair.target, 1)
    copy = copy_by_kernel if by == "kernel" else lambda: pair.target.copy_from(pair.source)
    _measure_passes(device, measure, copy, pair, passes=2)
    _assert_counts_up(pair.target, 0)


def _measure_passes(
    device: KernelDevice, measure: Measure, operation: Callable[[], None], pair: Pair, passes: int
) -> None:
    measure(
        operation,
        unit="GB/s",
        work=passes * pair.source.nbytes / 1e9,
        peak=peak_bandwidth(device),
        parameters={"bytes": pair.source.nbytes},
    )


def _count_up(device: KernelDevice, buffer: Buffer, first: int) -> None:
    kernel = device.kernel(STREAMING, "write_words")
    kernel.launch_over(buffer.nbytes // _VECTOR_BYTES, buffer, np.uint32(first), group=GROUP)


def _assert_counts_up(buffer: Buffer, first: int) -> None:
    """Look at windows from end to end; the memory area checks every byte of such buffers."""
    for start in np.linspace(0, buffer.nbytes // 4 - _WINDOW_WORDS, _WINDOWS, dtype=int).tolist():
        words = buffer.read(np.uint32, _WINDOW_WORDS, offset=4 * start)
        assert_exact(words, first + start + np.arange(_WINDOW_WORDS), f"the words from {start}")
