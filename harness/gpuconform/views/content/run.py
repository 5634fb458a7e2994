"""What is said of one run."""

from collections import Counter, defaultdict
from dataclasses import replace

import msgspec

from gpuconform.report.model import DeviceReport, Telemetry
from gpuconform.report.states import FAILED, results_of, tally
from gpuconform.report.store import Run
from gpuconform.report.text import counted, number, pairs
from gpuconform.report.verdict import Code, GateVerdict, Harm, Reason, Verdict
from gpuconform.verdict.failures import MEANINGLESS_ERROR
from gpuconform.verdict.single_run import known_causes
from gpuconform.views.content.document import DECISION_TONES, Bar, Cell, Document, Table, cells
from gpuconform.views.content.findings import RUN_LABELS, by_cause, findings
from gpuconform.views.content.gate import gate_findings, next_steps
from gpuconform.views.content.outcomes import tally_cell
from gpuconform.views.content.peer_matrix import peer_matrix
from gpuconform.views.content.properties import property_table, split_properties
from gpuconform.views.content.soak import soak_summary, soak_tables

_Row = list[Cell]


def run_document(run: Run, verdict: Verdict, gate: GateVerdict | None = None) -> Document:
    """A run that was gated leads with the gate's verdict, which is the one it exited with."""
    known = [reason for reason in verdict.reasons if reason.code is Code.KNOWN_ISSUE]
    news = [reason for reason in verdict.reasons if reason.code is not Code.KNOWN_ISSUE]
    lead = gate or verdict
    on_its_own = cells(f"without its baseline, this run is {verdict.headline}") if gate else []
    ids = [report.device.id for report in run.devices]
    differing, shared = split_properties([report.device for report in run.devices])
    return Document(
        kind="Run",
        headline=lead.headline,
        tone=DECISION_TONES[lead.decision],
        guidance=lead.guidance,
        next_steps=next_steps(gate) if gate else "",
        link="gate" if gate else None,
        summary=on_its_own + _summary(run, verdict) + soak_summary(run),
        findings=gate_findings(gate, run)
        if gate
        else by_cause(
            verdict.causes, news, run, RUN_LABELS, known_causes(run, [Harm.WRONG_RESULTS])
        ),
        tables=[
            _known_issues(known),
            peer_matrix(run),
            *soak_tables(run),
            _headroom(run),
            property_table("Properties", ids, differing | shared, folded=True),
            _telemetry(run),
            _settings(run),
        ],
    )


def _known_issues(known: list[Reason]) -> Table:
    rows = [cells(found.reason.message, found.where) for found in findings(known)]
    return Table("Known issues", ["Check", "Where"], rows, folded=True)


def _summary(run: Run, verdict: Verdict) -> list[Cell]:
    """Give one line to the devices that are alike and fared alike."""
    alike = defaultdict(list)
    for report in run.devices:
        device = report.device
        states = tally(results_of(run, report))
        lenient = sum(r.code is Code.LENIENT and r.device == device.id for r in verdict.reasons)
        counts = tally_cell(states - Counter({FAILED: lenient}))
        if lenient:
            counts = replace(
                counts, note=", ".join(filter(None, [counts.note, f"{lenient:,} only warned"]))
            )
        alike[device.backend, device.name, device.driver_version, counts].append(device.id)
    lines = []
    for (backend, name, driver, counts), ids in alike.items():
        subject = ids[0] if len(ids) == 1 else counted(len(ids), f"{backend} device")
        outcome = ", ".join(filter(None, [counts.text, counts.note]))
        lines.append(Cell(f"{subject}: {outcome}", counts.tone, f"{name}, driver {driver}"))
    return sorted(lines, key=lambda line: (line.tone != "bad", line.tone != "warn"))


def _headroom(run: Run) -> Table:
    shares: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for report in run.devices:
        for result in report.checks:
            for name, share in result.error_shares.items():
                shares[result.id, name][report.device.id] = share
    tightest_first = sorted(shares, key=lambda key: -max(shares[key].values()))
    return Table(
        "ULP headroom",
        ["Check", "Share of the bound used", "Headroom", "Tightest on"],
        [_headroom_row(*key, shares[key]) for key in tightest_first],
        "The largest error seen, against the error allowed.",
        "The dashed mark is the bound, and each dot is a device.",
    )


def _headroom_row(check_id: str, name: str, by_device: dict[str, float]) -> _Row:
    device_id, share = max(by_device.items(), key=lambda item: item[1])
    axis_end = 1.1
    dots = sorted({round(min(used / axis_end, 1), 3) for used in by_device.values()})
    bar = Bar(value=dots[-1], dots=dots, limit=1 / axis_end)
    if share > 1:
        times = f"{number(share)} ×" if share <= MEANINGLESS_ERROR else "far beyond it"
        used, headroom = Cell(times, "bad", bar=bar), "none"
    else:
        used, headroom = Cell(f"{share:.0%}", bar=bar), f"{1 - share:.0%}"
    return cells(Cell(check_id, note=name), used, headroom, device_id)


def _telemetry(run: Run) -> Table:
    rows = [row for report in run.devices for row in _telemetry_rows(report)]
    return Table("Telemetry", ["Device", "Reading", "Range"], rows, folded=True)


def _telemetry_rows(report: DeviceReport) -> list[_Row]:
    rows = []
    for name in Telemetry.__struct_fields__:
        values = [getattr(reading, name) for reading in report.telemetry]
        events = {str(event) for value in values if isinstance(value, list) for event in value}
        levels = [value for value in values if isinstance(value, int | float)]
        ends = dict.fromkeys(map(number, [min(levels), max(levels)] if levels else []))
        if text := " to ".join(ends) or ", ".join(sorted(events)):
            rows.append(cells(report.device.id, name.replace("_", " "), text))
    return rows


def _settings(run: Run) -> Table:
    info = run.info
    settings = {
        "runner": info.runner,
        "started": info.started,
        "finished": info.finished or "never",
        "profile": info.profile,
        "seed": info.seed,
        "selection": pairs(msgspec.to_builtins(info.selection)) or "everything",
        "gpuconform": info.version,
    }
    environment = info.environment
    groups = (settings, environment.system, environment.libraries, environment.variables)
    rows = [cells(name, value) for group in groups for name, value in group.items()]
    return Table("Environment", ["Name", "Value"], rows, folded=True)
