"""Every CUDA program of these benchmarks. GEMM's and the RNNs' are listed by their own areas."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_suite.benchmarks import sources


def cuda_programs() -> Iterator[Source]:
    yield from (sources.STREAMING, sources.TALLY, sources.scramble(1))
    yield from (sources.arithmetic(scalar) for scalar in ("float", "double", "uint"))
