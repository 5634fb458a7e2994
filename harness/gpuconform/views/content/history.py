"""Several runs of one device, in the order of their driver versions."""

from itertools import pairwise

from gpuconform.compare.comparison import Column
from gpuconform.compare.history import has_broken, histories
from gpuconform.report.figures import geometric_mean
from gpuconform.report.states import Tone, results_of, tally
from gpuconform.report.text import counted
from gpuconform.views.content.document import ABSENT, Cell, Table, cells
from gpuconform.views.content.outcomes import tally_cell
from gpuconform.views.content.speeds import times_as_fast

_HEADER = ["Device", "Driver", "Checks", "Broken", "Fixed", "Speed"]
_CAPTION = (
    "Each run is compared with the one above it. Speed is the geometric mean over the benchmarks "
    "that solved the same problem, and is no verdict."
)


def history_table(columns: list[Column]) -> Table:
    rows = [row for history in histories(columns) for row in _rows(history)]
    return Table("History by driver version", _HEADER, rows, _CAPTION)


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
    """Count the checks that pass in one run and fail in the other, if only in a sub-case."""
    both = passing.checks.keys() & failing.checks.keys()
    count = sum(has_broken(passing.checks[name], failing.checks[name]) for name in both)
    return Cell(f"{count:,}", tone if count else "muted")


def _speed(before: Column, after: Column) -> Cell:
    speeds = [speed for name in after.figures if (speed := after.speed_against(before, name))]
    if not speeds:
        return ABSENT
    return Cell(times_as_fast(geometric_mean(speeds)), note=counted(len(speeds), "benchmark"))
