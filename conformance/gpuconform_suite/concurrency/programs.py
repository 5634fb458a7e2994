"""Every CUDA program of the area."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_suite.concurrency import atomic_operations, barriers, collectives
from gpuconform_suite.shared.advance import SOURCE


def cuda_programs() -> Iterator[Source]:
    yield from (SOURCE, barriers.SOURCE, collectives.WARPS)
    yield from (atomic_operations.CUDA_32.source, atomic_operations.CUDA_64.source)
