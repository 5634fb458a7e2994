"""What each link offers, and that copies and kernels carry data over it unharmed."""

from contextlib import nullcontext

import numpy as np
import pytest

from gpuconform.checks import (
    CudaDevice,
    Guarded,
    alone,
    assert_exact,
    clause,
    made_of,
    observe,
    pick,
    sized,
    skip_for,
)
from gpuconform.report.peers import ACCESS, ATOMICS, link_key
from gpuconform_suite.interconnect.peers import data_for, linked, name_of, peers_of, with_each
from gpuconform_suite.interconnect.programs import PEER

pytestmark = alone()

_WIDTHS = (1, 4, 16)


@clause("CUDA Driver API, Peer Context Memory Access")
def test_peer_matrix(cuda: CudaDevice) -> None:
    """Access that is offered can be enabled. The gate holds what is offered against the driver."""
    runtime = cuda.runtime
    for peer in peers_of(cuda):
        observe(link_key(ACCESS, name_of(peer)), runtime.can_access(peer))
        observe(link_key(ATOMICS, name_of(peer)), runtime.has_atomics_on(peer))

    def enable_twice(peer: CudaDevice) -> None:
        for _ in range(2):
            with runtime.direct_access_to(peer):
                pass

    with_each(cuda, peers_of(cuda), enable_twice)


@clause("CUDA Driver API, cuMemcpyPeerAsync")
@pytest.mark.parametrize("route", ["staged", "direct"])
def test_copy(cuda: CudaDevice, route: str) -> None:
    """This GPU's stream sends and fetches sizes on both sides of a page and a staging buffer."""
    largest = sized(cuda, pick(2**22, 2**25, 2**28), interpreter=2**16)

    def copy(sender: CudaDevice, receiver: CudaDevice, nbytes: int, offset: int) -> None:
        data = data_for(sender, receiver, nbytes + offset)
        source, target = sender.upload(data), Guarded(receiver, np.uint8, nbytes)
        with cuda.runtime.stream() as stream:
            stream.copy(target.buffer, source, nbytes, 0, offset)
        what = f"{nbytes} bytes from {name_of(sender)} to {name_of(receiver)}"
        assert_exact(target.read(), data[offset:], what)

    def check(peer: CudaDevice) -> None:
        with linked(cuda, peer) if route == "direct" else nullcontext():
            for nbytes, offset in [(1, 0), (4095, 1), (2**16, 0), (largest + 3, 4)]:
                copy(cuda, peer, nbytes, offset)
                copy(peer, cuda, nbytes, offset)

    with_each(cuda, _accessible(cuda) if route == "direct" else peers_of(cuda), check)


@clause("CUDA Programming Guide, Peer-to-Peer Memory Access")
@made_of(PEER)
@pytest.mark.parametrize("access", ["loads", "stores"])
def test_kernel(cuda: CudaDevice, access: str) -> None:
    """The second round reuses the memory, so that a stale cache line is a wrong value."""
    count = sized(cuda, pick(2**16, 2**18, 2**22), interpreter=64) + 3

    def check(peer: CudaDevice) -> None:
        sender, receiver = (peer, cuda) if access == "loads" else (cuda, peer)
        for width in _WIDTHS:
            kernel, data = cuda.kernel(PEER, f"move_{width}"), data_for(cuda, peer, count * width)
            source, target = sender.allocate(data.size), Guarded(receiver, np.uint8, data.size)
            with linked(cuda, peer):
                for sent in (data, ~data):
                    source.write(sent)
                    kernel.launch_over(count, target.buffer, source, np.uint32(count))
                    cuda.synchronize()
                    assert_exact(target.read(), sent, f"{width}-byte {access} on {name_of(peer)}")

    with_each(cuda, _accessible(cuda), check)


@clause("CUDA Programming Guide, Atomic Functions")
@made_of(PEER)
def test_atomics(cuda: CudaDevice) -> None:
    """Both GPUs draw tickets at once from a counter in the peer's memory."""
    count = sized(cuda, pick(2**14, 2**16, 2**18), interpreter=64)

    def check(peer: CudaDevice) -> None:
        cells = Guarded.holding(peer, np.zeros(3, np.uint64))
        kernels = [gpu.kernel(PEER, "draw_tickets") for gpu in (cuda, peer)]
        tickets = [Guarded(gpu, np.uint32, count) for gpu in (cuda, peer)]
        with linked(cuda, peer):
            for kernel, own in zip(kernels, tickets, strict=True):
                kernel.launch_over(count, own.buffer, cells.buffer, np.uint32(count))
        drawn = np.sort(np.concatenate([own.read() for own in tickets]))
        assert_exact(drawn, np.arange(2 * count), "the tickets of both GPUs, in order")
        expected = [2 * count, sum(range(2 * count)) << 16, 2 * count - 1]
        assert_exact(cells.read(), expected, "the count, the sum and the highest ticket")

    peers = list(filter(cuda.runtime.has_atomics_on, peers_of(cuda)))
    with_each(cuda, peers or skip_for("native atomics on a peer"), check)


def _accessible(cuda: CudaDevice) -> list[CudaDevice]:
    return list(filter(cuda.runtime.can_access, peers_of(cuda))) or skip_for("peer access")
