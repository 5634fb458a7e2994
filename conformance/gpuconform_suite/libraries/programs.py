"""The area has no CUDA C of its own: the libraries bring their kernels."""

from collections.abc import Iterator

from gpuconform.loader import Source


def cuda_programs() -> Iterator[Source]:
    yield from ()
