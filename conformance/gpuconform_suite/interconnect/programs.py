"""The area's program."""

from collections.abc import Iterator

from gpuconform.loader import Source

PEER = Source.from_fixture("interconnect/peer.kernel")


def cuda_programs() -> Iterator[Source]:
    yield PEER
