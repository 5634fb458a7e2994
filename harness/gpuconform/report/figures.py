"""The figure that stands for a benchmark's samples, in seconds and in its own unit."""

import math
from dataclasses import dataclass

from gpuconform.report.model import Benchmark
from gpuconform.report.text import number

_PER_SECOND = {"ms": 1e3, "us": 1e6}


def process_seconds(benchmark: Benchmark) -> list[float]:
    """Return each process's 10th percentile, which other work on the machine disturbs least."""
    processes = (sorted(s for s in samples if s > 0) for samples in benchmark.samples)
    return [samples[len(samples) // 10] for samples in processes if samples]


def typical_seconds(benchmark: Benchmark) -> float:
    """Return the geometric mean over the processes, of which there must be one."""
    return geometric_mean(process_seconds(benchmark))


def geometric_mean(values: list[float]) -> float:
    return math.exp(math.fsum(map(math.log, values)) / len(values))


def same_problem(first: Benchmark, second: Benchmark) -> bool:
    """Tell whether a ratio between two measurements compares like with like."""
    facts = ("revision", "unit", "clock", "work", "parameters")
    return all(getattr(first, fact) == getattr(second, fact) for fact in facts)


def in_unit(seconds: float, unit: str, work: float | None) -> float:
    return work / seconds if work else seconds * _PER_SECOND.get(unit, 1.0)


@dataclass(frozen=True)
class Figure:
    benchmark: Benchmark
    seconds: float
    value: float
    by_process: list[float]
    """In the benchmark's unit, as is ``value``."""

    def __str__(self) -> str:
        return f"{number(self.value)} {self.benchmark.unit}"


def figures(benchmarks: list[Benchmark]) -> dict[str, Figure]:
    """Return the figures by id, of those benchmarks that measured anything."""
    return {b.id: _figure(b, seconds) for b in benchmarks if (seconds := process_seconds(b))}


def _figure(benchmark: Benchmark, seconds: list[float]) -> Figure:
    typical = geometric_mean(seconds)
    value, *by_process = (in_unit(s, benchmark.unit, benchmark.work) for s in [typical, *seconds])
    return Figure(benchmark, typical, value, by_process)
