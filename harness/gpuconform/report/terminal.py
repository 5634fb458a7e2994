"""Printing verdicts, each on one screen, and comparisons."""

from rich.console import Console

from gpuconform.report.comparison import Comparison
from gpuconform.report.content.compare import cautions, comparison_document, comparison_headline
from gpuconform.report.content.document import Cell
from gpuconform.report.content.fleet import fleet_document
from gpuconform.report.content.gate import gate_document
from gpuconform.report.content.health import health_document
from gpuconform.report.content.overview import Topic, legend, speed_table, topics
from gpuconform.report.content.run import run_document
from gpuconform.report.formats.screen import MOST_DEVICES, print_screen
from gpuconform.report.formats.terminal import print_tables, print_verdict
from gpuconform.report.health import HealthVerdict
from gpuconform.report.store import Run
from gpuconform.report.summing_up import sum_up
from gpuconform.report.verdict import FleetVerdict, GateVerdict, Verdict


def print_run(console: Console, run: Run, verdict: Verdict) -> None:
    print_verdict(console, run_document(run, verdict))


def print_gate(console: Console, gate: GateVerdict, candidate: Run) -> None:
    print_verdict(console, gate_document(gate, candidate))


def print_fleet(console: Console, fleet: FleetVerdict) -> None:
    print_verdict(console, fleet_document(fleet))


def print_health(console: Console, health: HealthVerdict) -> None:
    print_verdict(console, health_document(health))


def print_comparison(console: Console, comparison: Comparison) -> None:
    print_tables(console, comparison_document(comparison))


def print_overview(console: Console, comparison: Comparison) -> None:
    standings = sum_up(comparison)
    speeds = speed_table(standings, MOST_DEVICES)
    found = topics(standings) if speeds.rows else [legend(standings), *topics(standings)]
    if warnings := cautions(comparison):
        found.insert(0, Topic(Cell(" ".join(cell.text for cell in warnings), "warn"), []))
    print_screen(console, comparison_headline(comparison), speeds, found)
