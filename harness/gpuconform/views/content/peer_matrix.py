"""The links between a run's GPUs, as a table with a row and a column for each."""

from collections import defaultdict

from gpuconform.report.figures import figures
from gpuconform.report.model import FAILING, DeviceReport
from gpuconform.report.peers import ACCESS, ATOMICS, PEER, link_capabilities, link_key, peer_name
from gpuconform.report.store import Run
from gpuconform.views.content.document import Cell, Table, cells

_Measured = dict[tuple[str, str], dict[str, str]]
"""Figures by the two ends' names, and by unit."""


def peer_matrix(run: Run) -> Table:
    """A link is measured from one of its ends, and the figures stand for both."""
    offered = {report.device.id: link_capabilities(report) for report in run.devices}
    gpus = [report for report in run.devices if offered[report.device.id]]
    gpus.sort(key=lambda report: peer_name(report.device))
    names = [peer_name(report.device) for report in gpus]
    measured = _measured(gpus)
    rows = []
    for name, report in zip(names, gpus, strict=True):
        links = (
            _link(report, offered[report.device.id], to, measured[to, name] | measured[name, to])
            for to in names
        )
        rows.append(cells(Cell(name, note=report.device.id), *links))
    caption = "How each row's GPU reaches each column's: a copy's bandwidth and a load's latency."
    return Table("Peer matrix", ["From", *names], rows, caption)


def _measured(gpus: list[DeviceReport]) -> _Measured:
    measured: _Measured = defaultdict(dict)
    for report in gpus:
        known = figures(report)
        for result in report.checks:
            if PEER in result.details and (figure := known.get(result.id)):
                ends = peer_name(report.device), str(result.details[PEER])
                measured[ends][figure.benchmark.unit] = str(figure)
    return measured


def _link(report: DeviceReport, offered: dict[str, bool], to: str, speeds: dict[str, str]) -> Cell:
    if link_key(ACCESS, to) not in offered:
        return Cell("–", "muted")
    shown = ", ".join(speeds[unit] for unit in sorted(speeds))
    cases = (case for result in report.checks for case in result.sub_cases)
    if any(case.name == to and case.outcome in FAILING for case in cases):
        return Cell("fails", "bad", shown)
    if not offered[link_key(ACCESS, to)]:
        return Cell("staged", "warn", shown)
    return Cell(
        "direct, atomics" if offered.get(link_key(ATOMICS, to)) else "direct", "good", shown
    )
