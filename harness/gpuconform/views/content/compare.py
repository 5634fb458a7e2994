"""What is said of devices side by side. Differences come first."""

from collections import Counter, defaultdict

from gpuconform.compare.comparison import Column, Comparison
from gpuconform.compare.summing_up import sum_up
from gpuconform.report.figures import Figure, same_problem
from gpuconform.report.model import FAILING, CheckResult, in_words
from gpuconform.report.states import Tone, results_of, state_of, tally
from gpuconform.report.text import counted, listed, pairs
from gpuconform.views.content.document import ABSENT, Cell, Document, Table, cells
from gpuconform.views.content.gemm_sizes import gemm_table
from gpuconform.views.content.history import history_table
from gpuconform.views.content.outcomes import tally_cell
from gpuconform.views.content.overview import (
    failure_table,
    harm_table,
    speed_table,
    topics,
    turn_table,
)
from gpuconform.views.content.properties import property_table, split_properties
from gpuconform.views.content.speeds import times_as_fast

_LEAST_PROCESSES = 3


def comparison_document(comparison: Comparison) -> Document:
    columns, labels = comparison.columns, comparison.labels
    differing, shared = split_properties([column.device for column in columns])
    standings = sum_up(comparison)
    shared_once = {name: values[:1] for name, values in shared.items()}
    return Document(
        kind="Comparison",
        headline=comparison_headline(comparison),
        summary=[*(topic.lead for topic in topics(standings)), *cautions(comparison)],
        tables=[
            speed_table(standings),
            _devices(columns),
            turn_table(standings),
            history_table(columns),
            harm_table(standings),
            failure_table(standings),
            property_table("Capabilities and limits that differ", labels, differing),
            _disagreeing_checks(comparison),
            _skips(comparison),
            _benchmarks(comparison),
            gemm_table(comparison.measured),
            property_table("Capabilities and limits in common", ["All"], shared_once, folded=True),
        ],
    )


def comparison_headline(comparison: Comparison) -> str:
    return (
        f"{counted(len(comparison.columns), 'device')} from {counted(len(comparison.runs), 'run')}"
    )


def cautions(comparison: Comparison) -> list[Cell]:
    """Return what makes the runs hard to compare."""
    runs = comparison.runs
    texts = [f"{run.folder} did not finish." for run in runs if not run.complete]
    texts += [f"{run.folder} has no device." for run in runs if not run.devices]
    texts += [f"{c.label} died: {c.report.died}" for c in comparison.columns if c.report.died]
    disturbed = [column for column in comparison.columns if column.disturbances]
    for column in disturbed[:1]:
        labels = listed([each.label for each in disturbed])
        texts.append(f"Speeds are unreliable on {labels}: {column.disturbances[0]}.")
    if len({(run.info.profile, run.info.seed) for run in runs}) > 1:
        texts.append("The runs differ in profile or seed, so their checks saw different inputs.")
    return [Cell(text, "warn") for text in texts]


def _devices(columns: list[Column]) -> Table:
    rows = [
        cells(
            Cell(column.label, note=column.device.name),
            column.device.driver_version,
            Cell(
                str(column.run.folder), note=f"{column.run.info.runner}, {column.run.info.profile}"
            ),
            tally_cell(tally(results_of(column.run, column.report))),
        )
        for column in columns
    ]
    return Table("Devices", ["Device", "Driver", "Run", "Checks"], rows)


def _disagreeing_checks(comparison: Comparison) -> Table:
    """A device that skipped a check, or never ran it, disagrees with nobody."""
    rows = [
        cells(check_id, *map(_outcome_cell, results))
        for check_id, results in comparison.outcomes().items()
        if len({result.outcome for result in results if result} & {"pass", *FAILING}) > 1
    ]
    return Table("Checks that disagree", ["Check", *comparison.labels], rows)


def _skips(comparison: Comparison) -> Table:
    """Count, by what was missing, the checks that a device skipped and another ran."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for results in comparison.outcomes().values():
        if any(result and result.outcome != "skip" for result in results):
            for at, result in enumerate(results):
                if result and result.outcome == "skip":
                    counts[in_words(result.missing or "something else")][at] += 1
    rows = [
        cells(
            name, *(f"{own[at]:,}" if own[at] else ABSENT for at in range(len(comparison.labels)))
        )
        for name, own in sorted(counts.items(), key=lambda item: -item[1].total())
    ]
    return Table("Checks that only some devices skip", ["For want of", *comparison.labels], rows)


def _outcome_cell(result: CheckResult | None) -> Cell:
    if result is None:
        return ABSENT
    signature = result.signature
    notes = [
        result.missing and f"needs {in_words(result.missing)}",
        signature and (signature.status or signature.kind),
        result.known_issue and "known issue",
    ]
    return Cell(result.outcome, state_of(result).tone, ", ".join(map(str, filter(None, notes))))


def _benchmarks(comparison: Comparison) -> Table:
    rows = [_benchmark_row(comparison, name) for name in comparison.benchmark_ids()]
    caption = f"Speed against {comparison.reference.label}, where both solved the same problem."
    legend = "A figure is coloured where the processes of the two devices do not overlap."
    return Table("Benchmarks", ["Benchmark", *comparison.labels], rows, caption, legend)


def _benchmark_row(comparison: Comparison, name: str) -> list[Cell]:
    """The row names the reference's problem, or else the first. A cell says how its own differs."""
    reference = comparison.reference
    named = next(c.figures[name] for c in [reference, *comparison.columns] if name in c.figures)
    row = [Cell(name, note=pairs(named.benchmark.parameters))]
    for column in comparison.columns:
        figure = column.figures.get(name)
        speed = None if column is reference else column.speed_against(reference, name)
        row.append(_figure_cell(figure, named, speed) if figure else ABSENT)
    return row


def _figure_cell(figure: Figure, named: Figure, speed: float | None) -> Cell:
    if speed:
        tone: Tone = "good" if speed > 1 else "warn"
        return Cell(str(figure), tone if _apart(figure, named) else "plain", times_as_fast(speed))
    if same_problem(figure.benchmark, named.benchmark):
        return Cell(str(figure))
    theirs = named.benchmark.parameters.items()
    other = dict(item for item in figure.benchmark.parameters.items() if item not in theirs)
    return Cell(str(figure), "muted", f"no ratio: {pairs(other) or 'measured another way'}")


def _apart(first: Figure, second: Figure) -> bool:
    lower, higher = sorted([first.by_process, second.by_process], key=min)
    return min(len(lower), len(higher)) >= _LEAST_PROCESSES and max(lower) < min(higher)
