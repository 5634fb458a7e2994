"""The example's CUDA program."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_fixtures import kernel_text


def cuda_programs() -> Iterator[Source]:
    yield Source(kernel_text("custom/example.cu"), prelude=False)
