"""The area's own program. It also uses the shared ``advance``."""

from collections.abc import Iterator

from gpuconform.loader import Source

GROUP = 64
MIX = Source.from_fixture("stability/mix.kernel", GROUP=GROUP)


def cuda_programs() -> Iterator[Source]:
    yield MIX
