"""The little that is kept of a device to compare its speed with other machines'."""

import math
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpuconform.report.figures import in_unit, timed
from gpuconform.report.identity import board_model, lineage
from gpuconform.report.model import DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.verdict import statistics
from gpuconform.verdict.speed import by_host_clock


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


class Timing(Struct, gc=False):
    level: float
    """The logarithm of the seconds."""
    error: float
    processes: int


def model_of(device: DeviceInfo) -> Model:
    cores = device.description.get("core_count") if device.kind == "cpu" else None
    return Model(board_model(device), device.backend, lineage(device), device.partition, cores)


def timings_of(report: DeviceReport, run: Run) -> dict[Problem, Timing]:
    """Return the gating benchmarks' figures."""
    host = next((each.device.model for each in run.devices if each.device.backend == "host"), None)
    found = {}
    for each in timed(report).values():
        if each.primary and (levels := statistics.process_levels([each])):
            by_host = by_host_clock(each, report.device)
            problem = Problem(
                each.id,
                each.revision,
                each.unit,
                each.work,
                repr(sorted(each.parameters.items())),
                by_host,
                host if by_host and report.device.kind != "cpu" else None,
            )
            mean = statistics.trimmed_mean(levels)
            found[problem] = Timing(mean.value, mean.error, len(levels))
    return found


def bare(device: DeviceInfo) -> DeviceInfo:
    """Keep just enough of a device to name it, and for a waiver to match."""
    return replace(device, description={}, readable={}, capabilities=[], queries={})
