"""What is said of devices side by side. Differences come first."""

from gpuconform.report.comparison import Column, Comparison
from gpuconform.report.content.document import Cell, Document, Table, cells
from gpuconform.report.content.gemm_sizes import gemm_table
from gpuconform.report.content.history import history_table
from gpuconform.report.content.outcomes import results_of, state_of, tally, tally_cell
from gpuconform.report.content.properties import property_table, split_properties
from gpuconform.report.content.speeds import times_as_fast
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.text import clipped, counted, one_line, pairs

_ABSENT = Cell("–", "muted")
_LONGEST_NOTE = 80


def comparison_document(comparison: Comparison) -> Document:
    columns, labels = comparison.columns, comparison.labels
    differing, shared = split_properties([column.device for column in columns])
    checks = _disagreeing_checks(comparison)
    differences = (
        f"Properties that differ: {len(differing):,}. Checks that disagree: {len(checks.rows):,}."
    )
    shared_once = {name: values[:1] for name, values in shared.items()}
    return Document(
        kind="Comparison",
        headline=f"{counted(len(columns), 'device')} from {counted(len(comparison.runs), 'run')}",
        summary=[Cell(differences), *_cautions(comparison)],
        tables=[
            _devices(columns),
            history_table(columns),
            property_table("Capabilities and limits that differ", labels, differing),
            checks,
            _benchmarks(comparison),
            gemm_table(comparison.measured),
            property_table("Capabilities and limits in common", ["All"], shared_once, folded=True),
        ],
    )


def _cautions(comparison: Comparison) -> list[Cell]:
    runs = comparison.runs
    texts = [f"{run.folder} did not finish." for run in runs if not run.complete]
    texts += [f"{run.folder} has no device." for run in runs if not run.devices]
    texts += [f"{c.label} died: {c.report.died}" for c in comparison.columns if c.report.died]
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
    """List those with a failure first. A device that never ran a check disagrees with nobody."""
    failing: list[list[Cell]] = []
    others: list[list[Cell]] = []
    for check_id, results in comparison.outcomes().items():
        outcomes = {result.outcome for result in results if result}
        if len(outcomes) > 1:
            rows = failing if outcomes & FAILING else others
            rows.append(cells(check_id, *map(_outcome_cell, results)))
    return Table("Checks that disagree", ["Check", *comparison.labels], failing + others)


def _outcome_cell(result: CheckResult | None) -> Cell:
    if result is None:
        return _ABSENT
    reason = "" if result.outcome == "pass" else result.missing or result.message
    note = "known issue" if result.known_issue else clipped(one_line(reason), _LONGEST_NOTE)
    return Cell(result.outcome, state_of(result).tone, note)


def _benchmarks(comparison: Comparison) -> Table:
    reference = comparison.reference
    rows = [
        cells(name, *(_figure_cell(column, reference, name) for column in comparison.columns))
        for name in comparison.benchmark_ids()
    ]
    caption = f"Speed against {reference.label}, only where both solved the same problem."
    return Table("Benchmarks", ["Benchmark", *comparison.labels], rows, caption)


def _figure_cell(column: Column, reference: Column, benchmark_id: str) -> Cell:
    figure = column.figures.get(benchmark_id)
    if figure is None:
        return _ABSENT
    problem = pairs(figure.benchmark.parameters)
    if column is reference or benchmark_id not in reference.figures:
        return Cell(str(figure), note=problem)
    if speed := column.speed_against(reference, benchmark_id):
        return Cell(str(figure), note=times_as_fast(speed))
    theirs = reference.figures[benchmark_id].benchmark.parameters.items()
    other = dict(item for item in figure.benchmark.parameters.items() if item not in theirs)
    return Cell(str(figure), "muted", f"no ratio: {pairs(other) or 'another revision'}")
