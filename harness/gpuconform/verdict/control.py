"""Telling a slow machine from a slow driver, by the control loop that each process times.

Another guest on the same physical core slows a virtual machine for minutes on end, and shows in
none of its statistics.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gpuconform.report.figures import trimmed
from gpuconform.report.model import Benchmark
from gpuconform.verdict.statistics import process_levels

_QUIET_RATIO = 1.25
"""A process is quiet while its control is within this of the side's fastest."""
_LEAST_PROCESSES = 6


class Side(NamedTuple):
    levels: list[float]
    """The logarithm of each counted process's figure."""
    control: float | None
    """The mean logarithm of their controls, where the host's speed bears on the benchmark."""


def quiet_processes(benchmarks: Sequence[Benchmark], device_kind: str) -> Side:
    """Choose processes by their control alone, so that the choice cannot favour a verdict."""
    levels = process_levels(benchmarks)
    controls = [math.log(c) for each in benchmarks for c in each.controls if c > 0]
    host_matters = device_kind == "cpu" or benchmarks[0].clock != "device"
    if not host_matters or len(controls) != len(levels):
        return Side(levels, None)
    ranked = sorted(zip(controls, levels, strict=True), key=lambda process: process[0])
    quiet = sum(control <= min(controls) + math.log(_QUIET_RATIO) for control in controls)
    counted = ranked[: max(quiet, _LEAST_PROCESSES)]
    return Side([level for _, level in counted], fmean(trimmed([c for c, _ in counted])))


def machine_change(before: Side, after: Side) -> float:
    """Return the logarithm of how much slower the machine itself was for the candidate."""
    if before.control is None or after.control is None:
        return 0.0
    return after.control - before.control
