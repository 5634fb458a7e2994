"""Comparing timings. The unit of replication is a process, and all sums are of logarithms."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

from gpuconform.report.figures import process_seconds, trimmed
from gpuconform.report.model import Benchmark
from gpuconform.verdict.student import t_quantile

FALSE_ALARM_RATE = 0.05
"""For a whole verdict, were every benchmark slower by exactly the threshold."""
ONE_SIDED_TAIL = 0.05

_CPU_DRIFT = 0.07
_HOST_CLOCK_DRIFT = 0.08
_PAIRED_DRIFT = 0.01
_GPU_TICK_SECONDS = 1e-6
_DRIFT_TAIL = 0.001
_LEAST_GPU_DRIFT = 0.002
_MOST_GPU_DRIFT = 0.03
_LARGEST_LOGARITHM = 50.0


class Estimate(NamedTuple):
    """A logarithm and its standard error. Without degrees of freedom, the error is unknown."""

    value: float
    error: float
    degrees: float
    machine: float = 0.0
    """How much of a change the machine may have caused. Any share of it, up to all, is allowed
    for: benchmarks differ in how much they depend on the host."""
    doubt: float = 0.0
    """A further standard error for the low end alone, whose small tail rare events decide."""

    def lower(self, tail: float) -> float:
        error = math.hypot(self.error, self.doubt)
        return exp(self.value - max(self.machine, 0) - error * t_quantile(tail, self.degrees))

    def upper(self, tail: float) -> float:
        return exp(self.value - min(self.machine, 0) + self.error * t_quantile(tail, self.degrees))

    @property
    def width(self) -> float:
        """The logarithm of the ratio of the two one-sided 95% bounds."""
        if not self.degrees:
            return math.inf
        return abs(self.machine) + 2 * self.error * t_quantile(ONE_SIDED_TAIL, self.degrees)


def exp(logarithm: float) -> float:
    """Stays finite and above zero, however wild the bound of two noisy processes is."""
    return math.exp(max(-_LARGEST_LOGARITHM, min(logarithm, _LARGEST_LOGARITHM)))


def process_levels(benchmarks: Iterable[Benchmark]) -> list[float]:
    return [math.log(seconds) for each in benchmarks for seconds in process_seconds(each)]


def trimmed_mean(values: Sequence[float]) -> Estimate:
    """Return the mean without the extremes, and its error by Yuen's method."""
    kept = trimmed(values)
    cut = (len(values) - len(kept)) // 2
    mean = sum(kept) / len(kept)
    if len(kept) < 2:
        return Estimate(mean, 0.0, 0)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = sum(winsorized) / len(winsorized)
    squares = sum([(value - centre) ** 2 for value in winsorized])
    return Estimate(mean, math.sqrt(squares / (len(kept) * (len(kept) - 1))), len(kept) - 1)


def difference(
    before: Estimate, after: Estimate, device_kind: str, drift: float | None = None
) -> Estimate:
    """Return the logarithm of after / before, with Welch's error and the drift between runs."""
    value = after.value - before.value
    if not (before.degrees and after.degrees):
        return Estimate(value, 0.0, 0)
    if drift is None:
        drift = assumed_drift(before, after, device_kind)
    error = math.hypot(before.error, after.error)
    total = math.hypot(error, drift)
    spread = sum(side.error**4 / side.degrees for side in (before, after))
    # Satterthwaite's rule. The host's drift is a constant, which adds no doubt about the error.
    weighed = total if device_kind == "cpu" or drift > _MOST_GPU_DRIFT else error
    degrees = weighed**4 / spread if spread else before.degrees + after.degrees
    return Estimate(value, total, degrees)


def assumed_drift(
    before: Estimate, after: Estimate, device_kind: str, host_clock: bool = False, calls: int = 1
) -> float:
    """Return by how much two whole runs differ, which no number of processes averages away.

    By a GPU's own clock it is a quarter of the spread between processes, or half a tick
    in a sample of ``calls`` operations.
    """
    if device_kind == "cpu":
        return _CPU_DRIFT
    if host_clock:
        return _HOST_CLOCK_DRIFT
    spread = sum(side.error * math.sqrt(side.degrees + 1) for side in (before, after)) / 2
    return max(min(spread / 4, _MOST_GPU_DRIFT), _least_gpu_drift(before, calls))


def paired_difference(
    differences: Sequence[float], before: Estimate, by_gpu_clock: bool, calls: int
) -> Estimate:
    """Return the logarithm of after / before from pairs of processes, which share any drift.

    What stays is what each side keeps to itself throughout, such as its layout in memory.
    """
    mean = trimmed_mean(differences)
    lasting = _least_gpu_drift(before, calls) if by_gpu_clock else _PAIRED_DRIFT
    return mean._replace(error=math.hypot(mean.error, lasting))


def _least_gpu_drift(before: Estimate, calls: int) -> float:
    return max(_LEAST_GPU_DRIFT, _GPU_TICK_SECONDS / 2 / exp(before.value) / max(calls, 1))


def measured_drift(deviation: float, runs: int, assumed: float) -> float:
    """Return the drift of one run from the mean of several, given their standard deviation.

    A few runs may agree by luck, so the assumption gives way only as far as Student's t allows.
    """
    drift = deviation * math.sqrt(1 + 1 / runs)
    doubt = t_quantile(_DRIFT_TAIL, runs - 1) / NormalDist().inv_cdf(1 - _DRIFT_TAIL)
    return max(drift, min(assumed, doubt * drift), _LEAST_GPU_DRIFT)
