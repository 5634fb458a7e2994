"""Every CUDA program of this area, with a sample of the random ones."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform.target import CUDA_C
from gpuconform_suite.integers import plan
from gpuconform_suite.integers.recipe import Recipe
from gpuconform_suite.shared.random_programs.frame import Limits


def cuda_programs() -> Iterator[Source]:
    for checks in (plan.optimised(CUDA_C), plan.unoptimised(CUDA_C)):
        yield from next(iter(checks.values()))[0].table.sources()
    limits = Limits(unoptimised=(CUDA_C.options.unoptimised,))
    yield Recipe(0, 12, 60, 0).plan().program(limits).source()
    yield Recipe(1, 12, 20, 3, calls=True).plan().program(limits).source()
    yield Recipe(2, 12, 20, 3).plan(optimise=False).program(limits).source()
    yield Recipe(3, 128, 4, 1, rounds=True).plan().program(limits).source()
