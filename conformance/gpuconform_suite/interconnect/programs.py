"""The area's programs."""

from collections.abc import Iterator

from gpuconform.loader import Source

PEER = Source.from_fixture("interconnect/peer.kernel")
MULTICAST = Source.from_fixture("interconnect/multicast.cu")


def cuda_programs() -> Iterator[Source]:
    yield from (PEER, MULTICAST)
