"""The one publisher: every verdict's screen, JSON and files."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
from rich.console import Console
from rich.text import Text

from gpuconform.compare.comparison import Comparison
from gpuconform.compare.summing_up import sum_up
from gpuconform.errors import InputError, write_error
from gpuconform.report.folders import require_outside_runs
from gpuconform.report.history import History
from gpuconform.report.store import Run, write_atomically
from gpuconform.report.text import printable
from gpuconform.report.verdict import (
    Decision,
    FleetVerdict,
    GateVerdict,
    HealthVerdict,
    Verdict,
    across,
)
from gpuconform.views.content.compare import cautions, comparison_document, comparison_headline
from gpuconform.views.content.document import Cell, Document, Table, cells
from gpuconform.views.content.findings import findings
from gpuconform.views.content.fleet import fleet_document
from gpuconform.views.content.gate import gate_document
from gpuconform.views.content.health import health_document
from gpuconform.views.content.machines import history_document
from gpuconform.views.content.outcomes import area_matrix
from gpuconform.views.content.overview import Topic, legend, speed_table, topics
from gpuconform.views.content.run import run_document
from gpuconform.views.formats.benchmark_json import render_benchmarks
from gpuconform.views.formats.junit import run_junit, verdict_junit
from gpuconform.views.formats.markdown import render_markdown
from gpuconform.views.formats.pages import render_comparison_page, render_page, render_run_page
from gpuconform.views.formats.screen import MOST_DEVICES, print_screen
from gpuconform.views.formats.spreadsheet import render_csv
from gpuconform.views.formats.terminal import print_tables, print_verdict

Shown = TypeVar("Shown")
_SUMMARY_ROWS = 40
_COMPARISON_FORMATS: dict[str, Callable[[Comparison], str | bytes]] = {
    ".html": lambda each: render_comparison_page(comparison_document(each), each.measured),
    ".md": lambda each: render_markdown(comparison_document(each)),
    ".csv": render_csv,
    ".json": lambda each: comparison_json(each),
}
_HISTORY_FORMATS: dict[str, Callable[[History], str | bytes]] = {
    ".html": lambda each: render_page(history_document(each)),
    ".md": lambda each: render_markdown(history_document(each)),
    ".json": lambda each: msgspec.json.encode(each) + b"\n",
}


def publish(
    judge: Callable[[], tuple[Verdict, Run | None]], kind: str, out: Path | None, as_json: bool
) -> int:
    """Judge, print the verdict, write its files into ``out``, and return the exit status.

    The files of an earlier verdict go first, so that none is left standing if judging fails.
    """
    if out:
        require_outside_runs(out)
        _remove_verdict(out / kind)
    verdict, candidate = judge()
    if as_json:
        sys.stdout.buffer.write(verdict_json(verdict))
        sys.stdout.flush()
    else:
        show(Console(), verdict, candidate)
    if out:
        show_path(Console(stderr=as_json), write_verdict(out, verdict, candidate))
    return verdict.decision.exit_status


def show(console: Console, verdict: Verdict, run: Run | None = None) -> None:
    """Print a verdict on one screen. ``run`` is the one that was judged, or a gate's candidate."""
    print_verdict(console, _content(verdict, run)[0])


def show_path(console: Console, page: Path) -> None:
    console.print(Text(printable(f"Report: {page}")), soft_wrap=True)


def write_run_views(run: Run, verdict: Verdict, gate: GateVerdict | None = None) -> Path:
    """Write a run's views, and its gate's, into its folder. Return the page to open."""
    for report in (report for report in run.devices if report.benchmarks):
        path = run.folder / "benchmarks" / f"{report.device.id}.json"
        write_file(path, render_benchmarks(run.info, report))
    document = run_document(run, verdict, gate)
    write_file(run.folder / "junit.xml", run_junit(run, verdict, gate))
    brief = replace(document, tables=[_area_table(run), document.tables[0]])
    write_file(run.folder / "summary.md", render_markdown(brief))
    write_file(run.folder / "index.html", render_run_page(document, run))

    return write_verdict(run.folder, gate, run) if gate else run.folder / "index.html"


def write_verdict(folder: Path, verdict: Verdict, candidate: Run | None = None) -> Path:
    """Write a verdict as JSON, Markdown, JUnit and a page, and return the page."""
    stem, (document, parts) = folder / verdict.kind, _content(verdict, candidate)
    groups = verdict.groups if isinstance(verdict, FleetVerdict) else []
    each_reason = findings(across(groups, verdict.reasons), candidate)
    write_file(stem.with_suffix(".json"), verdict_json(verdict))
    write_file(stem.with_suffix(".md"), render_markdown(document, _SUMMARY_ROWS))
    write_file(stem.with_suffix(".xml"), verdict_junit(verdict, each_reason, parts))
    write_file(stem.with_suffix(".html"), render_page(document))
    return stem.with_suffix(".html")


def write_comparison(paths: list[Path], comparison: Comparison) -> None:
    _write_by_suffix(paths, comparison, _COMPARISON_FORMATS)


def publish_history(history: History, out: Path | None, as_json: bool) -> None:
    if out:
        _write_by_suffix([out], history, _HISTORY_FORMATS)
        show_path(Console(stderr=as_json), out)
    if as_json:
        print(msgspec.json.encode(history).decode())
    elif not out:
        print_tables(Console(), history_document(history))


def _write_by_suffix(
    paths: list[Path], shown: Shown, formats: dict[str, Callable[[Shown], str | bytes]]
) -> None:
    for path in paths:
        require_outside_runs(path)
        if path.suffix.lower() not in formats:
            suffixes = ", ".join(formats)
            raise InputError(f"cannot tell the format of {path}: end it in one of {suffixes}")
    for path in paths:
        write_file(path, formats[path.suffix.lower()](shown))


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


def _content(verdict: Verdict, run: Run | None) -> tuple[Document, dict[str, Decision]]:
    """Return a verdict's document, and the decision on each of its parts."""
    match verdict:
        case FleetVerdict(groups=groups):
            return fleet_document(verdict), {each.name: each.decision for each in groups}
        case HealthVerdict(runners=runners):
            return health_document(verdict), {each.name: each.decision for each in runners}
        case GateVerdict(devices=devices) if run:
            return gate_document(verdict, run), {each.id: each.decision for each in devices}
    assert run
    return run_document(run, verdict), {}


def _remove_verdict(stem: Path) -> None:
    try:
        for suffix in (".json", ".md", ".xml", ".html"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
    except OSError as error:
        raise write_error(f"cannot write {stem.with_suffix(suffix)}", error) from None


def _area_table(run: Run) -> Table:
    header = ["Area", *(report.device.id for report in run.devices)]
    return Table("Areas", header, [cells(area, *row) for area, row in area_matrix(run).items()])


def print_comparison(console: Console, comparison: Comparison) -> None:
    print_tables(console, comparison_document(comparison))


def print_overview(console: Console, comparison: Comparison) -> None:
    standings = sum_up(comparison)
    speeds = speed_table(standings, MOST_DEVICES)
    found = topics(standings) if speeds.rows else [legend(standings), *topics(standings)]
    if warnings := cautions(comparison):
        found.insert(0, Topic(Cell(" ".join(cell.text for cell in warnings), "warn"), []))
    print_screen(console, comparison_headline(comparison), speeds, found)
