"""Benchmarks by category, and one device's speed against another's in each."""

from collections import defaultdict

from gpuconform.report.comparison import Column
from gpuconform.report.figures import geometric_mean
from gpuconform.report.standings import RelativeSpeed

_CATEGORIES = {
    "compute": ("arithmetic",),
    "memory": ("bandwidth",),
    "gemm": ("gemm",),
    "rnn": ("rnn",),
    "transfer": ("transfer", "peer"),
    "launch": ("launch", "allocation", "queue_creation", "cpu_while_waiting"),
    "compile": ("cold_compile", "ptx_jit", "binary_load"),
}
"""By how their benchmarks' names begin."""


def category_of(benchmark_id: str) -> str:
    """A benchmark of another area, such as the user's own, goes by that area."""
    area, _, name = benchmark_id.partition(".")
    if area != "benchmarks":
        return area
    return next((key for key, starts in _CATEGORIES.items() if name.startswith(starts)), "other")


def in_order(categories: set[str]) -> list[str]:
    return [name for name in _CATEGORIES if name in categories] + sorted(
        categories - _CATEGORIES.keys()
    )


def relative_speeds(column: Column, reference: Column) -> dict[str, RelativeSpeed]:
    """Sizes suit the device, so a CPU and a GPU may share none. Their rates are compared then."""
    exact, rough = defaultdict(list), defaultdict(list)
    for name, ours in column.figures.items():
        theirs = reference.figures.get(name)
        if speed := column.speed_against(reference, name):
            exact[category_of(name)].append(speed)
        elif theirs and theirs.benchmark.work and ours.benchmark.work:
            first, second = ((f.benchmark.unit, f.benchmark.revision) for f in (ours, theirs))
            if first == second:
                rough[category_of(name)].append(ours.value / theirs.value)
    found = rough | exact
    return {
        name: RelativeSpeed(
            ratio=geometric_mean(found[name]), benchmarks=len(found[name]), same_size=name in exact
        )
        for name in in_order(set(found))
    }
