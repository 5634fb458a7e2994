"""Any number of devices from any runs, lined up against one of them."""

from collections import defaultdict
from dataclasses import dataclass, field

from gpuconform.errors import InputError
from gpuconform.report.figures import Figure, figures, geometric_mean, same_problem
from gpuconform.report.model import CheckResult, DeviceInfo, DeviceReport
from gpuconform.report.standings import Regression, RelativeSpeed
from gpuconform.report.store import Run
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.speed.conditions import disturbances


@dataclass(frozen=True)
class Column:
    """One device in one run."""

    label: str
    """Unique, because it begins with the column's number."""
    run: Run
    report: DeviceReport
    checks: dict[str, CheckResult]
    figures: dict[str, Figure]

    @property
    def device(self) -> DeviceInfo:
        return self.report.device

    @property
    def disturbances(self) -> list[str]:
        found = disturbances(self.report, SpeedPolicy(), "run") if self.figures else ()
        return [reason.message for reason in found]

    def speed_against(self, other: "Column", benchmark_id: str) -> float | None:
        """Return how many times as fast this device is, if both solved the same problem."""
        ours, theirs = self.figures.get(benchmark_id), other.figures.get(benchmark_id)
        if ours and theirs and same_problem(ours.benchmark, theirs.benchmark):
            return theirs.seconds / ours.seconds
        return None


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    columns: list[Column]
    reference: Column
    slowdowns: list[Regression] = field(default_factory=list)
    """In the devices' histories. ``verdict.slowdowns`` finds them."""

    @property
    def labels(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def measured(self) -> dict[str, dict[str, Figure]]:
        return {column.label: column.figures for column in self.columns}

    def benchmark_ids(self) -> list[str]:
        return list(dict.fromkeys(name for column in self.columns for name in column.figures))

    def outcomes(self) -> dict[str, list[CheckResult | None]]:
        """Return each check's result on each device."""
        check_ids = dict.fromkeys(name for column in self.columns for name in column.checks)
        return {name: [column.checks.get(name) for column in self.columns] for name in check_ids}


def compare_runs(runs: list[Run], against: str = "1") -> Comparison:
    """Line up the devices. ``against`` is the number or the id of the reference device."""
    found = [(run, report) for run in runs for report in run.devices]
    if not found:
        folders = ", ".join(str(run.folder) for run in runs)
        raise InputError(f"there is no device to compare in {folders}")
    reports = [report for _, report in found]
    columns = [
        Column(
            f"{number}: {_name(report.device, reports)}",
            run,
            report,
            {result.id: result for result in report.checks},
            figures(report),
        )
        for number, (run, report) in enumerate(found, start=1)
    ]
    return Comparison(runs, columns, _reference(columns, against))


def _name(device: DeviceInfo, reports: list[DeviceReport]) -> str:
    drivers = {other.device.driver_version for other in reports if other.device.id == device.id}
    return device.id if len(drivers) == 1 else f"{device.id} {device.driver_version}"


def _reference(columns: list[Column], against: str) -> Column:
    for number, column in enumerate(columns, start=1):
        if against in (str(number), column.device.id):
            return column
    choices = "; ".join(column.label for column in columns)
    raise InputError(f"--against {against} is not the number or id of a device here: {choices}")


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
