"""A blocking OpenCL call is done with the host's memory when it returns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.backends import Buffer
from gpuconform.backends.runtime import Bytes, Memory, Placement
from gpuconform.checks import (
    OpenCLDevice,
    assert_exact,
    asynchronous,
    backends,
    clause,
    made_of,
    pick,
)
from gpuconform.checks.typed import OpenCLStream
from gpuconform.device import Dim3
from gpuconform_suite.shared.advance import SOURCE, slow

pytestmark = [
    backends("opencl"),
    clause("OpenCL API, Reading, Writing and Copying Buffer Objects"),
    made_of(SOURCE),
]


class Busy(NamedTuple):
    """A blocking stream, on which a slow kernel is about to leave ``result`` in ``buffer``."""

    stream: OpenCLStream
    buffer: Buffer
    result: Bytes

    def transfer(self, target: Memory, source: Memory, shape: str) -> None:
        if shape == "box":
            dense = Placement(Dim3(0, 0, 0), self.result.size // 2, 2)
            self.stream.copy_box(target, source, Dim3(dense.pitch, 2), dense, dense)
        else:
            self.stream.copy(target, source, self.result.size)


def busy_streams(device: OpenCLDevice) -> Iterator[Busy]:
    work = slow(device)
    with device.runtime.blocking_stream() as stream:
        for extra in (0, 2**18, 1, 5000, 2**21)[: pick(2, 4, 5)]:
            words = np.arange(work.length + extra, dtype=np.uint32)
            buffer = device.upload(words)
            words[: work.length] = work.result(words[: work.length])
            work.enqueue(device, stream, buffer, buffer)
            yield Busy(stream, buffer, words.view(np.uint8))


@pytest.mark.parametrize("shape", ["range", "box"])
@asynchronous()
def test_blocking_read_returns_with_the_data(opencl: OpenCLDevice, shape: str) -> None:
    for busy in busy_streams(opencl):
        host = ~busy.result
        busy.transfer(host, busy.buffer, shape)
        assert_exact(host.copy(), busy.result, f"{host.size} bytes, just after a blocking read")


@pytest.mark.parametrize("shape", ["range", "box"])
@asynchronous()
def test_blocking_write_returns_having_taken_the_data(opencl: OpenCLDevice, shape: str) -> None:
    for busy in busy_streams(opencl):
        host = ~busy.result
        busy.transfer(busy.buffer, host, shape)
        host[:] = 0
        busy.stream.finish()
        what = f"{host.size} bytes whose source was cleared just after a blocking write"
        assert_exact(busy.buffer.read(), ~busy.result, what)


@asynchronous()
def test_blocking_map_returns_with_the_data(opencl: OpenCLDevice) -> None:
    for busy in busy_streams(opencl):
        view = busy.stream.map(busy.buffer, "READ", 0, busy.result.size)
        arrived = view.copy()
        busy.stream.unmap(view)
        busy.stream.finish()
        assert_exact(arrived, busy.result, f"{arrived.size} bytes, just after a blocking map")
