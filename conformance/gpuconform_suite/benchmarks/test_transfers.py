"""Copies between host and device, by size, direction and kind of host memory."""

import ctypes
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends import Buffer, KernelDevice
from gpuconform.backends.runtime import runtime_of
from gpuconform.backends.timing import timing_of
from gpuconform.checks import (
    STANDARD,
    Measure,
    assert_exact,
    clause,
    primary,
    require_memory,
    revision,
    sized,
)
from gpuconform_suite.benchmarks.sizing import MIB

_SIZES = {"4KiB": 4096, "1MiB": MIB, "64MiB": 64 * MIB}
_PRIMARY = {("pageable", "4KiB"), ("pageable", "64MiB"), ("pinned", "64MiB")}
_BLOCK_WORDS = 2**16
_SMOKE = {("pageable", "4KiB"), ("pinned", "1MiB")}


def _case(direction: str, memory: str, size: str) -> Any:
    marks = [primary()] if (memory, size) in _PRIMARY else []
    marks += [] if (memory, size) in _SMOKE else [STANDARD]
    name = f"{direction}-{memory}-{size}"
    # In revision 2, threads of an earlier oracle spun through it, and kept a CPU's cores awake.
    marks += [revision(2, opencl=3) if name == "upload-pageable-4KiB" else revision(2)]
    return pytest.param(direction, memory, _SIZES[size], id=name, marks=marks)


class Ends(NamedTuple):
    host: NDArray[np.uint64]
    buffer: Buffer


@pytest.fixture(scope="module")
def ends(device: KernelDevice) -> Callable[[str, int], Ends]:
    """Benchmarks of one size share memory, whose first touch takes longer than their samples."""
    ctypes.CDLL(None).malloc_trim(0)  # What earlier benchmarks freed would add to the run's peak.

    @cache
    def pageable(nbytes: int) -> Ends:
        require_memory(device, 2 * nbytes, largest=nbytes)
        return Ends(np.empty(nbytes // 8, np.uint64), device.allocate(nbytes))

    @cache
    def of(memory: str, nbytes: int) -> Ends:
        if memory == "pageable":
            return pageable(nbytes)
        return pageable(nbytes)._replace(host=runtime_of(device).pinned(nbytes).view(np.uint64))

    return of


@clause("A copy delivers every byte")
@pytest.mark.parametrize(
    ("direction", "memory", "nbytes"),
    [_case(*each) for each in product(("upload", "download"), ("pageable", "pinned"), _SIZES)],
)
def test_transfer(
    device: KernelDevice,
    measure: Measure,
    ends: Callable[[str, int], Ends],
    direction: str,
    memory: str,
    nbytes: int,
) -> None:
    nbytes = sized(device, nbytes, interpreter=min(nbytes, MIB))
    (host, buffer), timing = ends(memory, nbytes), timing_of(device)
    for block, words in _counting(host):
        block[:] = words
    if direction == "upload":
        buffer.fill(b"\xff")
        calls = timing.upload(buffer, host.view(np.uint8))
    else:
        buffer.write(host)
        host[:] = 0
        calls = timing.download(buffer, host.view(np.uint8))

    measure(
        partial(timing.make, calls),
        unit="GB/s",
        work=nbytes / 1e9,
        clock="host",
        parameters={"bytes": nbytes},
    )

    if direction == "upload":
        host[:] = 0
        buffer.read_into(host)
    for block, words in _counting(host):
        assert_exact(block, words, f"the copied words from {words[0]}")


def _counting(host: NDArray[np.uint64]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield blocks that fit a cache, each with the indices of its words in a reused array."""
    words = np.arange(min(host.size, _BLOCK_WORDS), dtype=np.uint64)
    for block in host.reshape(-1, words.size):
        yield block, words
        words += words.size
