"""Timing an operation through pytest-benchmark, by the clock that suits it."""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from gpuconform.backends import Device
from gpuconform.checks import evidence
from gpuconform.checks.context import pick
from gpuconform.checks.sampling import Clock, Sampler
from gpuconform.report.figures import figure_rank, geometric_mean
from gpuconform.report.model import Benchmark

_MOST_SAMPLES = 100


class Stopwatch:
    """The timer that pytest-benchmark reads. It advances only by what a sample measured."""

    __name__ = "gpuconform"

    def __init__(self) -> None:
        self.seconds = 0.0

    def __call__(self) -> float:
        return self.seconds


STOPWATCH = Stopwatch()


def _control_seconds() -> float:
    """Time a loop that slows down with the core, as when a noisy neighbour shares it.

    Gates compare this between runs, so the loop must never change.
    """
    started, total = time.perf_counter(), 0
    for number in range(1000):
        total += number * number % 7
    return time.perf_counter() - started


def control() -> float:
    return median(_control_seconds() for _ in range(3))


def control_of_the_fastest(samples: Sequence[float], controls: Sequence[float]) -> float:
    """Return the control around the samples that make a process's figure.

    Sample ``i`` lies between controls ``i`` and ``i + 1``. A machine's speed changes within a
    process, so the controls of the slower samples would say nothing of that figure.
    """
    fastest = sorted(range(len(samples)), key=samples.__getitem__)[: figure_rank(samples) + 1]
    return geometric_mean([controls[index + side] for index in fastest for side in (0, 1)])


class Measure:
    """The ``measure`` fixture. A benchmark calls it once, then verifies what was computed."""

    def __init__(self, benchmark: Any, device: Device, revision: int, primary: bool) -> None:
        self._benchmark = benchmark
        self._device = device
        self._revision = revision
        self._primary = primary

    def __call__(
        self,
        operation: Callable[[], object],
        *,
        unit: str,
        parameters: dict[str, Any],
        work: float | None = None,
        clock: Clock = "device",
        peak: float | None = None,
        repeats: int = 1,
        setup: Callable[[], object] | None = None,
        least_samples: int = 3,
        warm_up: bool = True,
        reading: bool = False,
    ) -> None:
        """Warm up, then sample ``operation`` for about 40 ms.

        ``work / seconds`` is the rate in ``unit``, so ``GB/s`` takes bytes / 1e9; without
        ``work``, ``unit`` is ``s``, ``ms`` or ``us``. The ``device`` clock uses events (on the
        host, the wall clock), ``host`` includes the wait for the device, and ``cpu`` is the CPU
        time that the driver burns. ``repeats`` is how many operations one call holds. ``setup``
        runs, untimed, before each sample. Only equal ``parameters`` are compared between runs.
        With ``reading``, the sample is what ``operation`` returns: seconds, or else ``unit``.

        After a warm-up and without ``setup``, a sample repeats a short operation for 200 µs.
        """
        sampler = Sampler(self._device, operation, clock, setup, reading)
        if warm_up:
            sampler.warm_up()
        controls, started = [control()], time.perf_counter()
        # The first sample also shows how many there is time for.
        taken = [sampler()]
        affordable = int(pick(0.02, 0.04, 0.25) / (time.perf_counter() - started)) * warm_up
        count = max(least_samples, min(affordable, _MOST_SAMPLES))

        def sample() -> None:
            STOPWATCH.seconds += (taken.pop() if taken else sampler()) / repeats
            controls.append(control())

        STOPWATCH.seconds = 0.0
        self._benchmark.pedantic(sample, rounds=count)
        samples = self._benchmark.stats.stats.data
        record = evidence.current()
        record.benchmark = Benchmark(
            id=record.check_id,
            unit=unit,
            samples=[[float(f"{seconds:.5g}") for seconds in samples]],
            controls=[float(f"{control_of_the_fastest(samples, controls):.4g}")],
            revision=self._revision,
            primary=self._primary,
            clock=sampler.clock,
            parameters=parameters,
            work=work,
            peak=peak,
            calls=sampler.calls,
        )
