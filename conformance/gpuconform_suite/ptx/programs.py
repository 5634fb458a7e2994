"""This area writes PTX itself, so it has no CUDA C to list."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_suite.ptx import text
from gpuconform_suite.ptx.generator import draw


def sample(theme: str) -> str:
    """Return a module of a theme's programs, from which its revision is derived."""
    programs = [draw(theme, 0, number) for number in range(10)]
    return text.module(programs, 90)


def cuda_programs() -> Iterator[Source]:
    return iter(())
