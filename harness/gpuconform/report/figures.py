"""The figure that stands for a benchmark's samples, in seconds and in its own unit."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import cast

from gpuconform.report.model import Benchmark, DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.text import number
from gpuconform.speed import model

_PER_SECOND = {"ms": 1e3, "us": 1e6}
_MOST_SPEED_UP = 20
_problem = attrgetter("revision", "unit", "clock", "work", "parameters")


def why_speed_is_not_judged(device: DeviceInfo, run: Run) -> str | None:
    """Say what exempts a device's speed from judgement, whatever its baseline."""
    if run.info.profile == "smoke":
        return "smoke profile"
    return why_device_is_exempt(device, run)


def why_device_is_exempt(device: DeviceInfo, run: Run) -> str | None:
    """Say why a device's speed counts for nothing, in any profile."""
    if device.simulator:
        return "the device is a simulator"
    if device.in_use:
        return "another program was using the device"
    if device.backend == "host" and any(report.device.kind == "gpu" for report in run.devices):
        return "the host does not decide where there is a GPU"
    return None


def measured(report: DeviceReport) -> dict[str, Benchmark]:
    """Return the benchmarks that have samples, and whose results were not found wrong."""
    unsound = {result.id for result in report.checks if result.outcome != "pass"}
    return {b.id: b for b in report.benchmarks if b.check_id not in unsound and _took_time(b)}


def timed(report: DeviceReport) -> dict[str, Benchmark]:
    """Return the measured benchmarks whose samples are times."""
    return {name: each for name, each in measured(report).items() if not each.is_size}


def _took_time(benchmark: Benchmark) -> bool:
    """A stopped clock must not pass for a speed-up."""
    for samples in benchmark.samples:  # noqa: SIM110
        if samples and max(samples) > 0:
            return True
    return False


def figure_rank(samples: Sequence[float]) -> int:
    """A process's figure is its 10th percentile: disturbances only add time."""
    return len(samples) // 10


def process_figures(benchmark: Benchmark) -> list[float | None]:
    """Return each process's seconds, or ``None`` if it has no credible sample.

    Disturbances only add time, so a sample of zero, or far below the rest, is a misread clock.
    """
    with suppress(ValueError):  # A digest has one sample of each.
        only = [sample for (sample,) in benchmark.samples]
        if min(only) > max(only) / _MOST_SPEED_UP:
            return cast(list[float | None], only)
    processes = list(map(sorted, benchmark.samples))
    middles = sorted(samples[len(samples) // 2] for samples in processes if samples)
    least = max(middles[len(middles) // 2] / _MOST_SPEED_UP, 0) if middles else 0
    credible = (samples[bisect_right(samples, least) :] for samples in processes)
    return [samples[figure_rank(samples)] if samples else None for samples in credible]


def geometric_mean(values: list[float]) -> float:
    return math.exp(math.fsum(map(math.log, values)) / len(values))


def same_problem(first: Benchmark, second: Benchmark) -> bool:
    """Tell whether a ratio between two measurements compares like with like."""
    return bool(_problem(first) == _problem(second))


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


def figures(report: DeviceReport) -> dict[str, Figure]:
    return {name: _figure(benchmark) for name, benchmark in measured(report).items()}


def _figure(benchmark: Benchmark) -> Figure:
    seconds = list(filter(None, process_figures(benchmark)))
    typical = math.exp(model.mean(list(map(math.log, seconds))).value)
    value, *by_process = (in_unit(s, benchmark.unit, benchmark.work) for s in [typical, *seconds])
    return Figure(benchmark, typical, value, by_process)
