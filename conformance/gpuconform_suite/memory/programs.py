"""The area's one program."""

from collections.abc import Iterator

from gpuconform.loader import Source

BYTES_PER_ITEM = 32
COPY_BYTES = Source.from_fixture("memory/copy_bytes.kernel", RUN=BYTES_PER_ITEM)


def cuda_programs() -> Iterator[Source]:
    yield COPY_BYTES
