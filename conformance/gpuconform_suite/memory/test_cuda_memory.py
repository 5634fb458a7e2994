"""What CUDA alone has: stream-ordered pools, and copies between GPUs."""

from contextlib import nullcontext

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    alone,
    assert_exact,
    asynchronous,
    backends,
    clause,
    needs,
    note,
    pick,
    skip_for,
)
from gpuconform.checks.context import current_target
from gpuconform.report.model import Missing
from gpuconform_suite.memory import places
from gpuconform_suite.memory.patterns import addressed
from gpuconform_suite.memory.routes import Route, by_command
from gpuconform_suite.memory.spans import edge_sizes, edge_spans

pytestmark = backends("cuda")


@needs("memory_pools")
@clause("CUDA Driver API, Stream Ordered Memory Allocator")
@pytest.mark.parametrize("stream_count", [1, 2], ids=["one_stream", "two_streams"])
@asynchronous()
def test_pool_reuses_memory_only_in_stream_order(cuda: CudaDevice, stream_count: int) -> None:
    """Each block is written, read back and freed long before the device comes to any of that."""
    runtime = cuda.runtime
    sizes = edge_sizes(pick(16, 21, 24))
    sent, received = runtime.pinned(sum(sizes)), runtime.pinned(sum(sizes))
    sent[:] = addressed(10)(0, sent.size)
    received[:] = ~sent
    starts = np.cumsum([0, *sizes]).tolist()
    with runtime.stream() as first, runtime.stream() as second, first.held():
        for turn, nbytes in enumerate(sizes):
            stream = (first, second)[turn % stream_count]
            block = stream.allocate(nbytes)
            stream.copy(block, sent, nbytes, 0, starts[turn])
            stream.copy(received, block, nbytes, starts[turn])
            stream.free(block)
    assert_exact(received, sent, "the bytes that passed through the pool")


@alone()
@STANDARD
@clause("CUDA Driver API, cuMemcpyPeerAsync")
@pytest.mark.parametrize("direct", [False, True], ids=["staged", "direct"])
def test_copy_between_gpus(cuda: CudaDevice, direct: bool) -> None:
    runtime = cuda.runtime
    ordinal = current_target().peer
    peer = None if ordinal is None else runtime.other_gpu(ordinal)
    if peer is None:
        skip_for(Missing.SECOND_GPU)
    if not runtime.can_open(peer):
        skip_for(Missing.FREE_MEMORY)
    if direct and not runtime.can_access(peer):
        note("route", "staged through the host, as the driver offers no peer access")

    def on_peer(_: KernelDevice, nbytes: int) -> places.Place:
        return places.buffer(peer, nbytes)

    with runtime.direct_access_to(peer) if direct else nullcontext():
        Route(places.buffer, by_command, on_peer).check(cuda, edge_spans(22))
        Route(on_peer, by_command, places.buffer).check(cuda, edge_spans(22))
