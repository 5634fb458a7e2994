"""Which routes, types and problems each profile covers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from gpuconform.checks import backends, from_profile, suite_options
from gpuconform.gemm import GemmProblem, types
from gpuconform.gemm.types import Types
from gpuconform.gemm.workload import read_workload
from gpuconform.report.model import ProfileName

# Each pair costs a compilation, so the shallower profiles take those that differ most.
_SMOKE = {
    "large": (types.FLOAT, types.HALF_FLOAT),
    "tiled": (types.COMPLEX_FLOAT,),
    "split": (types.FLOAT,),
    "cublas": (types.FLOAT, types.HALF_FLOAT),
}
_STANDARD = {
    "large": types.ALL,
    "tiled": types.ALL,
    "skinny": (types.FLOAT, types.DOUBLE, types.BFLOAT16),
    "split": (types.FLOAT, types.COMPLEX_DOUBLE, types.INT8X4),
    "cublas": types.ALL,
}


def routes_and_types(routes: Iterable[str] = _STANDARD, integers: bool = True) -> Iterator[Any]:
    for route in routes:
        for kind in types.ALL:
            if _exists(route, kind) and (integers or not kind.is_integer):
                marks = [from_profile(_first_profile(route, kind)), *route_marks(route)]
                yield pytest.param(route, kind, id=f"{route}-{kind.name}", marks=marks)


def route_marks(route: str) -> list[pytest.MarkDecorator]:
    return [backends("cuda")] if route == "cublas" else []


def routes_and_problems(problems: Iterable[GemmProblem], *marks: Any) -> Iterator[Any]:
    """Pair each problem with our kernels and with cuBLAS. Layouts of one size are numbered."""
    seen: Counter[str] = Counter()
    for problem in problems:
        seen[problem.label] += 1
        name = problem.label + (f"-{seen[problem.label]}" if seen[problem.label] > 1 else "")
        for route in ("selected", "cublas"):
            if _exists(route, problem.types):
                yield pytest.param(
                    route, problem, id=f"{route}-{name}", marks=[*marks, *route_marks(route)]
                )


@cache
def users_problems() -> list[GemmProblem]:
    path = suite_options().workload
    return [call.problem for call in read_workload(Path(path)).selected] if path else []


def _exists(route: str, kind: Types) -> bool:
    if route == "split":
        return kind.output is kind.scalar  # Partial sums are added in D itself.
    return route != "cublas" or kind.packing == 1


def _first_profile(route: str, kind: Types) -> ProfileName:
    if kind in _SMOKE.get(route, ()):
        return "smoke"
    return "standard" if kind in _STANDARD[route] else "full"
