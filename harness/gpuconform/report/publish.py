"""Writing the files that people and CI systems read."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from gpuconform.errors import InputError, write_error
from gpuconform.report.comparison import Comparison
from gpuconform.report.content.compare import comparison_document
from gpuconform.report.content.document import Document, Table, cells
from gpuconform.report.content.fleet import fleet_document, group_name
from gpuconform.report.content.gate import gate_document
from gpuconform.report.content.health import health_document
from gpuconform.report.content.outcomes import area_matrix
from gpuconform.report.content.run import run_document
from gpuconform.report.formats.benchmark_json import render_benchmarks
from gpuconform.report.formats.junit import run_junit, verdict_junit
from gpuconform.report.formats.markdown import render_markdown
from gpuconform.report.formats.pages import render_comparison_page, render_page, render_run_page
from gpuconform.report.formats.spreadsheet import render_csv
from gpuconform.report.health import HealthVerdict
from gpuconform.report.store import Run, write_atomically
from gpuconform.report.summing_up import sum_up
from gpuconform.report.verdict import Decision, FleetVerdict, GateVerdict, Verdict

_SUMMARY_ROWS = 40
_COMPARISON_FORMATS: dict[str, Callable[[Comparison], str | bytes]] = {
    ".html": lambda each: render_comparison_page(comparison_document(each), each.measured),
    ".md": lambda each: render_markdown(comparison_document(each)),
    ".csv": render_csv,
    ".json": lambda each: comparison_json(each),
}


def write_run_views(run: Run, verdict: Verdict, gate: GateVerdict | None = None) -> None:
    """Write index.html, summary.md, junit.xml and benchmarks/ into the run's folder."""
    for report in (report for report in run.devices if report.benchmarks):
        path = run.folder / "benchmarks" / f"{report.device.id}.json"
        write_file(path, render_benchmarks(run.info, report))
    document = run_document(run, verdict, gate)
    write_file(run.folder / "junit.xml", run_junit(run, verdict, gate))
    brief = replace(document, tables=[_area_table(run), document.tables[0]])
    write_file(run.folder / "summary.md", render_markdown(brief))
    write_file(run.folder / "index.html", render_run_page(document, run))


def write_gate_views(folder: Path, gate: GateVerdict, candidate: Run) -> None:
    """Write gate.json, gate.md, gate.xml and gate.html."""
    parts = {device.id: device.decision for device in gate.devices}
    _write_verdict(folder / "gate", gate, gate_document(gate, candidate), parts)


def write_fleet_views(folder: Path, fleet: FleetVerdict) -> None:
    """Write fleet.json, fleet.md, fleet.xml and fleet.html."""
    parts = {group_name(group): group.decision for group in fleet.groups}
    _write_verdict(folder / "fleet", fleet, fleet_document(fleet), parts)


def write_health_views(folder: Path, health: HealthVerdict) -> None:
    """Write health.json, health.md, health.xml and health.html."""
    parts = {runner.name: runner.decision for runner in health.runners}
    _write_verdict(folder / "health", health, health_document(health), parts)


def write_comparison(paths: list[Path], comparison: Comparison) -> None:
    """Write a comparison to each path, in the format that its suffix names."""
    for path in paths:
        refuse_run_folder(path.parent)
        if path.suffix.lower() not in _COMPARISON_FORMATS:
            suffixes = ", ".join(_COMPARISON_FORMATS)
            raise InputError(f"cannot tell the format of {path}: end it in one of {suffixes}")
    for path in paths:
        write_file(path, _COMPARISON_FORMATS[path.suffix.lower()](comparison))


def refuse_run_folder(folder: Path) -> None:
    """Keep output out of a stored run, which may be a baseline that cannot be made again."""
    if (folder / "run.json").exists():
        raise InputError(f"{folder} is a stored run, which is never changed: choose another --out")


def verdict_json(verdict: Verdict) -> bytes:
    return msgspec.json.format(msgspec.json.encode(verdict)) + b"\n"


def comparison_json(comparison: Comparison) -> bytes:
    return msgspec.json.format(msgspec.json.encode(sum_up(comparison))) + b"\n"


def write_file(path: Path, content: str | bytes) -> None:
    """Replace a file whole, or raise an error that names it."""
    try:
        write_atomically(path, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise write_error(f"cannot write {path}", error) from None


def _write_verdict(
    stem: Path, verdict: Verdict, document: Document, parts: dict[str, Decision]
) -> None:
    write_file(stem.with_suffix(".json"), verdict_json(verdict))
    write_file(stem.with_suffix(".md"), render_markdown(document, _SUMMARY_ROWS))
    write_file(stem.with_suffix(".xml"), verdict_junit(verdict, document.findings, parts))
    write_file(stem.with_suffix(".html"), render_page(document))


def _area_table(run: Run) -> Table:
    header = ["Area", *(report.device.id for report in run.devices)]
    return Table("Areas", header, [cells(area, *row) for area, row in area_matrix(run).items()])
