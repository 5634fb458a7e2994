"""Every CUDA program of this area, with a sample of the random ones."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform.target import CUDA_C
from gpuconform_suite.integers import plan
from gpuconform_suite.integers.random_programs.generator import Recipe


def cuda_programs() -> Iterator[Source]:
    for checks in (plan.optimised(CUDA_C), plan.unoptimised(CUDA_C)):
        yield from next(iter(checks.values()))[0].table.sources()
    yield Recipe(0, 12, 60, 0).program().source()
    yield Recipe(1, 12, 20, 3, calls=True).program().source()
    yield Recipe(2, 12, 20, 3).program((CUDA_C.options.unoptimised,)).source()
    yield Recipe(3, 128, 4, 1, rounds=True).program().source()
