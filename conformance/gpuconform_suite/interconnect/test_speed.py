"""The bandwidth and latency of each link.

Each GPU measures the links to the next four in a ring, in both directions. That covers every pair
of up to nine GPUs, with a list of checks that is the same on every machine.
"""

from typing import Any

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    Measure,
    alone,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    note,
    primary,
    require_memory,
    sized,
    skip_for,
)
from gpuconform.guards import POISON
from gpuconform.report.model import Missing
from gpuconform.report.peers import PEER
from gpuconform_suite.interconnect import programs
from gpuconform_suite.interconnect.peers import (
    data_for,
    linked,
    name_of,
    peers_of,
    require_room,
    selected,
)

pytestmark = [alone(), primary()]

_DISTANCES: list[Any] = [
    pytest.param(distance, id=f"next{distance}", marks=[STANDARD] * (distance > 1))
    for distance in (1, 2, 3, 4)
]
_WORDS_APART = 64
"""Two cache lines, so that no load fetches the next one's word."""


def _peer_at(cuda: CudaDevice, distance: int) -> CudaDevice:
    if distance > len(selected(cuda)) // 2:
        skip_for(Missing.MORE_GPUS)
    peer = peers_of(cuda)[distance - 1]
    require_room(cuda, peer)
    note(PEER, name_of(peer))
    return peer


@clause("CUDA Driver API, cuMemcpyPeerAsync")
@pytest.mark.parametrize("distance", _DISTANCES)
def test_bandwidth(cuda: CudaDevice, measure: Measure, distance: int) -> None:
    """A copy there and then back: direct where that is offered, and else through the host."""
    peer = _peer_at(cuda, distance)
    nbytes = sized(cuda, 2**26, interpreter=2**16)
    require_memory(cuda, 2 * nbytes)
    require_memory(peer, nbytes)
    data = data_for(cuda, peer, nbytes)
    start, end = cuda.upload(data), Guarded(cuda, np.uint8, nbytes)
    there = peer.allocate(nbytes)
    there.fill(bytes([POISON]))
    peer.synchronize()

    def there_and_back() -> None:
        cuda.runtime.copy_between(there, start)
        cuda.runtime.copy_between(end.buffer, there)

    with linked(cuda, peer):
        measure(there_and_back, unit="GB/s", work=2 * nbytes / 1e9, parameters={"bytes": nbytes})
    assert_exact(end.read(), data, f"the bytes that came back from {name_of(peer)}")


@clause("CUDA Programming Guide, Peer-to-Peer Memory Access")
@made_of(programs.PEER)
@pytest.mark.parametrize("distance", _DISTANCES)
def test_latency(cuda: CudaDevice, measure: Measure, distance: int) -> None:
    """One thread follows a chain of indices through the peer's memory."""
    peer = _peer_at(cuda, distance)
    if not cuda.runtime.can_access(peer):
        skip_for("peer access")
    steps = sized(cuda, 2048, interpreter=64)
    order = _WORDS_APART * np.append(0, 1 + np.random.default_rng(0).permutation(steps))
    chain = np.zeros(_WORDS_APART * order.size, np.uint32)
    chain[order[:-1]] = order[1:]
    remote, out = peer.upload(chain), Guarded(cuda, np.uint32, 1)
    kernel = cuda.kernel(programs.PEER, "chase")
    with linked(cuda, peer):
        measure(
            lambda: kernel.launch_over(1, out.buffer, remote, np.uint32(steps), group=1),
            unit="us",
            repeats=steps,
            parameters={"loads": steps},
        )
    assert_equal(int(out.read()[0]), int(order[-1]), "the end of the chain")
