"""Made-up runs for measuring the gate itself. No figure in them comes from a device."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuconform.report.model import (
    FORMAT,
    Benchmark,
    CheckResult,
    DeviceInfo,
    DeviceReport,
    RunInfo,
    Selection,
)
from gpuconform.report.store import Run

PRIMARY_BENCHMARKS = tuple(f"benchmarks.synthetic[{number}]" for number in range(24))
PROCESSES = 12


@dataclass
class Noise:
    """Draws timings whose processes, and whole runs, differ by the given shares."""

    rng: np.random.Generator
    between_processes: float = 0.01
    between_runs: float = 0.0
    samples: int = 1

    def level(self, slowdown: float = 1.0) -> float:
        """Return the true seconds of one benchmark in one run."""
        return 1e-3 * slowdown * self.rng.lognormal(0, self.between_runs)

    def processes(self, level: float, count: int = PROCESSES) -> list[list[float]]:
        typical = level * self.rng.lognormal(0, self.between_processes, (count, 1))
        delays = self.rng.exponential(0.01, (count, self.samples))
        delays[:, 0] = 0
        seconds: list[list[float]] = (typical * (1 + delays)).round(8).tolist()
        return seconds

    def benchmark(
        self, name: str, level: float, by_host: bool = False, count: int = PROCESSES
    ) -> Benchmark:
        return Benchmark(
            id=name,
            unit="GB/s",
            work=1.0,
            primary=True,
            clock="host" if by_host else "device",
            samples=self.processes(level, count),
        )


def synthetic_gpu(number: int, driver: str) -> DeviceInfo:
    return DeviceInfo(
        id=f"cuda-synthetic-{number}",
        backend="cuda",
        name="Synthetic GPU",
        model="Synthetic GPU",
        driver_version=driver,
        family="synthetic",
        kind="gpu",
        position=number,
        uuid=f"{number + 1:032x}",
    )


def synthetic_report(
    device: DeviceInfo, checks: list[CheckResult], benchmarks: list[Benchmark]
) -> DeviceReport:
    return DeviceReport(
        format=FORMAT, complete=True, device=device, checks=checks, benchmarks=benchmarks
    )


def synthetic_run(run_id: str, runner: str, reports: list[DeviceReport]) -> Run:
    info = RunInfo(
        format=FORMAT,
        complete=True,
        run_id=run_id,
        version="synthetic",
        runner=runner,
        started="2000-01-01T00:00:00+00:00",
        profile="standard",
        seed=0,
        selection=Selection(),
        expected_devices=[report.device.id for report in reports],
        expected_checks={"cuda": [result.id for result in reports[0].checks]},
    )
    return Run(Path(run_id), info, reports)
