"""The area's own programs. It also uses the shared ``advance``."""

from collections.abc import Iterator

from gpuconform.loader import Source

GROUP = 64
MIX = Source.from_fixture("stability/mix.kernel", GROUP=GROUP)
SOAK = Source.from_fixture("stability/soak.kernel")
FAULTS = Source.from_fixture("stability/faults.cu")


def cuda_programs() -> Iterator[Source]:
    yield from (MIX, SOAK, FAULTS)
