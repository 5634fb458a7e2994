"""The CUDA programs of this area: a sample that covers every type, style and layout."""

from collections.abc import Iterator
from itertools import cycle, product

from gpuconform.gemm import GemmProblem, Op, Solution
from gpuconform.gemm.library import shipped_library
from gpuconform.gemm.styles import style_of
from gpuconform.loader import Source


def cuda_programs() -> Iterator[Source]:
    layouts = cycle(product((Op.N, Op.T), repeat=2))
    for solution in _sample():
        yield style_of(solution).source(GemmProblem(solution.types, 1, 1, 1, *next(layouts)))


def _sample() -> Iterator[Solution]:
    """The smallest tile of each type, split or not; and the largest of each style."""
    for name in ("cuda", "generic"):
        solutions = shipped_library(name).content.solutions
        yield solutions[0]
        yield from {(each.types, each.global_split_u): each for each in solutions}.values()
