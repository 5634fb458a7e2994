"""The area's one program."""

from collections.abc import Iterator

from gpuconform.loader import Source

COPY_BYTES = Source.from_fixture("memory/copy_bytes.kernel")


def cuda_programs() -> Iterator[Source]:
    yield COPY_BYTES
