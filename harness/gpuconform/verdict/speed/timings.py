"""Stored benchmarks as the speed model takes them, and its estimates as a verdict stores them."""

import math
from collections.abc import Iterable
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpuconform.report.figures import in_unit, process_figures, timed
from gpuconform.report.identity import board_model, lineage
from gpuconform.report.model import Benchmark, DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.verdict import Speed
from gpuconform.speed import model
from gpuconform.speed.model import Change, Clock, Estimate, Process
from gpuconform.verdict.policy.rules import SpeedPolicy

_GIGABYTES_BEYOND_CACHE = 2**25 / 1e9
_TABLES = ("description", "readable", "queries", "machine", "toolchain", "driver_details")
_BULK: dict[str, object] = {"capabilities": [], **{name: {} for name in _TABLES}}


class Model(NamedTuple):
    """What devices must share to be peers."""

    name: str
    backend: str
    family: str
    partition: str | None
    cores: int | None
    """Of a CPU: machines of one model are rented in many sizes."""


class Problem(Struct, frozen=True, gc=False):
    """What two measurements must share to be compared."""

    id: str
    revision: int
    unit: str
    work: float | None
    parameters: str
    host_clock: bool
    host: str | None
    """The CPU's model, where the host's clock times a GPU."""

    def value(self, level: float) -> float:
        """Turn the logarithm of seconds into a figure in the benchmark's unit."""
        return in_unit(math.exp(level), self.unit, self.work)


def processes(benchmarks: Iterable[Benchmark], with_controls: bool = False) -> list[Process]:
    """Return the processes that have a credible figure. An interrupted one has no turn."""
    found: list[Process] = []
    for each in benchmarks:
        has_controls = with_controls and len(each.controls) == len(each.samples)
        if not (has_controls or each.turns):
            found += map(Process, map(math.log, filter(None, process_figures(each))))
            continue
        rows = zip_longest(process_figures(each), each.controls * has_controls, each.turns)
        found += [
            Process(math.log(seconds), math.log(control) if control and control > 0 else None, turn)
            for seconds, control, turn in rows
            if seconds
        ]
    return found


def level_of(benchmark: Benchmark) -> Estimate:
    return model.mean([process.level for process in processes([benchmark])])


def crowding(benchmarks: Iterable[Benchmark]) -> float:
    """Return the level of the calibration loop over a whole run, quiet or not."""
    loops = (each.controls for each in benchmarks if each.primary and min(each.controls or [0]) > 0)
    return fmean([fmean(list(map(math.log, own))) for own in loops] or [0])


def by_host_clock(benchmark: Benchmark, device: DeviceInfo) -> bool:
    return benchmark.clock != "device" or device.backend == "host"


def depends_on_host(host_clock: bool, device: DeviceInfo) -> bool:
    return host_clock or device.kind == "cpu"


def streams_from_memory(benchmark: Benchmark, device: DeviceInfo) -> bool:
    """Tell whether a CPU's kernels wait for memory, which it shares with unseen neighbours."""
    is_large = benchmark.unit == "GB/s" and (benchmark.work or 0) >= _GIGABYTES_BEYOND_CACHE
    return device.kind == "cpu" and benchmark.clock == "device" and is_large


def clock_of(host_clock: bool, device: DeviceInfo, policy: SpeedPolicy) -> Clock:
    if depends_on_host(host_clock, device):
        return Clock(policy.run_spread_host, *model.HOST_CLOCK[1:])
    return Clock(policy.run_spread_device, *model.DEVICE_CLOCK[1:])


def speed_of(
    problem: Problem | Speed, change: Change, tail: float, policy: SpeedPolicy, device_kind: str
) -> Speed:
    """``tail`` is the chance of a false alarm that this benchmark is allowed."""
    (before, ratio), own = change, policy.of(problem.id)
    return Speed(
        id=problem.id,
        status=ratio.status(tail, own.slow_ratio, own.gross_ratio(device_kind, problem.host_clock)),
        ratio=model.exp(ratio.value),
        low=ratio.lower(tail) if ratio.degrees else None,
        high=ratio.upper() if ratio.degrees else None,
        error=ratio.error + abs(ratio.machine) / model.quantile(model.UPPER_TAIL, math.inf),
        judged=True,
        baseline_seconds=model.exp(before.value),
        candidate_seconds=model.exp(before.value + ratio.value),
        baseline_count=before.units,
        candidate_count=ratio.units,
        unit=problem.unit,
        work=problem.work,
        host_clock=problem.host_clock,
    )


def problem_of(benchmark: Benchmark, device: DeviceInfo, host: str | None = None) -> Problem:
    by_host = by_host_clock(benchmark, device)
    return Problem(
        benchmark.id,
        benchmark.revision,
        benchmark.unit,
        benchmark.work,
        repr(sorted(benchmark.parameters.items())),
        by_host,
        host if by_host and device.kind != "cpu" else None,
    )


def model_of(device: DeviceInfo) -> Model:
    cores = device.description.get("core_count") if device.kind == "cpu" else None
    return Model(board_model(device), device.backend, lineage(device), device.partition, cores)


def timings_of(report: DeviceReport, run: Run) -> dict[Problem, Estimate]:
    """Return the gating benchmarks' figures."""
    host = next((each.device.model for each in run.devices if each.device.backend == "host"), None)
    gating = (each for each in timed(report).values() if each.primary)
    return {problem_of(each, report.device, host): level_of(each) for each in gating}


def bare(device: DeviceInfo) -> DeviceInfo:
    """Keep just enough of a device to name it, and for a waiver to match."""
    return replace(device, **_BULK)
