"""Every spelling of this area's usual kernels, and a sample of its generated programs."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_suite.compiler.themes import CHAINS, THEMES, samples
from gpuconform_suite.compiler.usual import KERNELS, source_of


def cuda_programs() -> Iterator[Source]:
    for theme in (*THEMES, *CHAINS):
        yield from samples(theme, 1)
    for name, usual in KERNELS.items():
        yield from (source_of(name, way, 32) for way in range(len(usual.ways)))
