"""Several runs of one device, in the order of their driver versions."""

from itertools import pairwise

from gpuconform.report.comparison import Column
from gpuconform.report.content.document import Cell, Table, Tone, cells
from gpuconform.report.content.outcomes import results_of, tally, tally_cell
from gpuconform.report.content.speeds import times_as_fast
from gpuconform.report.figures import geometric_mean
from gpuconform.report.identity import pair_devices, same_machine
from gpuconform.report.model import FAILING
from gpuconform.report.text import counted
from gpuconform.versions import Version, parse_version

_HEADER = ["Device", "Driver", "Checks", "Broken", "Fixed", "Speed"]
_CAPTION = (
    "Each run is compared with the one above it. Speed is the geometric mean over the benchmarks "
    "that solved the same problem, and is no verdict."
)


def history_table(columns: list[Column]) -> Table:
    by_device: list[list[Column]] = []
    for column in columns:
        if earlier := next((runs for runs in by_device if _same(runs[0], column)), None):
            earlier.append(column)
        else:
            by_device.append([column])
    histories = [sorted(runs, key=_age) for runs in by_device if len(runs) > 1]
    rows = [row for history in histories for row in _rows(history)]
    return Table("History by driver version", _HEADER, rows, _CAPTION)


def _same(first: Column, second: Column) -> bool:
    pair = first.device, second.device
    sides = ([report.device for report in column.run.devices] for column in (first, second))
    same_runner = first.run.info.runner == second.run.info.runner
    return pair in pair_devices(*sides) and same_machine(pair, same_runner)


def _age(column: Column) -> tuple[Version, str]:
    return parse_version(column.device.driver_version), column.run.info.started


def _rows(columns: list[Column]) -> list[list[Cell]]:
    rows = [cells(*_state(columns[0]), "", "", "")]
    for before, after in pairwise(columns):
        broken, fixed = _turned(before, after, "bad"), _turned(after, before, "good")
        rows.append(cells(*_state(after), broken, fixed, _speed(before, after)))
    return rows


def _state(column: Column) -> list[Cell]:
    info = column.run.info
    return [
        Cell(column.device.id, note=info.runner),
        Cell(column.device.driver_version, note=info.started.partition("T")[0]),
        tally_cell(tally(results_of(column.run, column.report))),
    ]


def _turned(passing: Column, failing: Column, tone: Tone) -> Cell:
    """Count the checks that pass in one run and fail in the other, at the same revision."""
    passed = {(c.id, c.revision) for c in passing.report.checks if c.outcome == "pass"}
    failed = {(c.id, c.revision) for c in failing.report.checks if c.outcome in FAILING}
    count = len(passed & failed)
    return Cell(f"{count:,}", tone if count else "muted")


def _speed(before: Column, after: Column) -> Cell:
    speeds = [speed for name in after.figures if (speed := after.speed_against(before, name))]
    if not speeds:
        return Cell("–", "muted")
    return Cell(times_as_fast(geometric_mean(speeds)), note=counted(len(speeds), "benchmark"))
