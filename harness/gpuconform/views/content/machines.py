"""What is said of the store's history."""

from collections import defaultdict
from datetime import UTC, datetime

from gpuconform.report.history import ChangePoint, History, InForce, Series
from gpuconform.report.text import counted, listed, number
from gpuconform.views.content.document import Cell, Document, Table, cells
from gpuconform.views.content.speeds import percent_change

_LEVELS = "▁▂▃▄▅▆▇█"
_MOST_MARKS = 24
_LEAST_RANGE = 0.1
"""Of the fastest time, so that noise does not fill the height."""


def history_document(history: History) -> Document:
    machines = history.machines
    runs = counted(sum(machine.runs for machine in machines), "run")
    baselines = [(m.runner, each) for m in machines for each in m.baselines]
    series = [(m.runner, each) for m in machines for each in m.benchmarks]
    drivers = [
        cells(
            Cell(m.runner, note=each.device),
            each.driver,
            each.first_run[:10],
            each.last_run[:10],
            ", ".join(f"{count:,} {decision}" for decision, count in each.decisions.items()),
        )
        for m in machines
        for each in m.drivers
    ]
    flaky = [
        cells(
            Cell(each.check, note=f"{m.runner}, {each.device}"),
            each.driver,
            Cell(f"{each.failures / each.runs:.0%}", "warn", f"{each.failures} of {each.runs}"),
        )
        for m in machines
        for each in m.flaky
    ]
    changes = [_change(*item, point) for item in series for point in item[1].change_points]
    return Document(
        kind="History",
        headline=f"{runs} of {counted(len(machines), 'machine')}",
        summary=cells(f"in the store {history.store}"),
        tables=[
            Table(
                "Baselines",
                ["Machine", "Age", "Accepted", "Reason"],
                [_baseline(*item) for item in baselines],
            ),
            _accepted_faults(baselines),
            Table("Drivers", ["Machine", "Driver", "First run", "Last run", "Verdicts"], drivers),
            Table("Flaky checks", ["Check", "Driver", "Runs that failed"], flaky),
            Table("Change points", ["Benchmark", "Date", "Time", "Driver"], changes),
            Table(
                "Benchmarks by date",
                ["Benchmark", "Time by date", "Latest"],
                [_course(*item) for item in series],
                "Taller is slower.",
                folded=len(machines) > 1,
            ),
        ],
    )


def _accepted_faults(baselines: list[tuple[str, InForce]]) -> Table:
    """Give a row to each acceptance, however many machines share it."""
    machines = defaultdict(list)
    for runner, baseline in baselines:
        by_words: dict[str, dict[str, None]] = defaultdict(dict)
        for fault in baseline.accepted.faults:
            by_words[str(fault.accepted)][fault.subject or fault.message] = None
        for words, faults in by_words.items():
            machines[words, tuple(faults)].append(runner)
    rows = [
        cells(Cell(listed(own), note=words), Cell(f"{len(faults):,}", note=", ".join(faults)))
        for (words, faults), own in machines.items()
    ]
    return Table("Accepted faults", ["Machines", "Faults"], rows)


def _baseline(runner: str, baseline: InForce) -> list[Cell]:
    age = datetime.now(UTC) - datetime.fromisoformat(baseline.started)
    return cells(
        Cell(runner, note=baseline.profile),
        counted(age.days, "day"),
        Cell(baseline.accepted.at[:10], note=baseline.accepted.by),
        baseline.accepted.reason,
    )


def _name(runner: str, series: Series) -> Cell:
    return Cell(series.benchmark, note=f"{runner}, {series.device}")


def _change(runner: str, series: Series, point: ChangePoint) -> list[Cell]:
    change = Cell(percent_change(point.ratio), "bad" if point.ratio > 1 else "good")
    return cells(_name(runner, series), point.date, change, point.driver or "unchanged")


def _course(runner: str, series: Series) -> list[Cell]:
    stride = -(-len(series.seconds) // _MOST_MARKS)
    shown = series.seconds[::-stride][::-1]
    low = min(shown)
    step = max(max(shown) - low, _LEAST_RANGE * low) / (len(_LEVELS) - 1)
    marks = "".join(_LEVELS[round((each - low) / step)] for each in shown)
    course = Cell(marks, note=f"{series.dates[0]} to {series.dates[-1]}")
    return cells(_name(runner, series), course, f"{number(series.seconds[-1] * 1e3)} ms")
