"""What is said of an upgrade on one runner."""

from collections import Counter, defaultdict

from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Decision, DeviceVerdict, Effect, GateVerdict
from gpuconform.views.content.account import account_summary, account_table
from gpuconform.views.content.changes import sides
from gpuconform.views.content.document import (
    DECISION_TONES,
    Cell,
    Document,
    Finding,
    Table,
    cells,
    decision_cell,
)
from gpuconform.views.content.findings import by_cause
from gpuconform.views.content.speeds import percent_change, speed_tables

_CHECK_LISTS = {
    "mended": "fixed",
    "already_failing": "already failing",
    "added": "new in the suite",
    "revised": "revised in the suite",
    "retired": "retired from the suite",
}
_MOST_FIXED = 8
"""What an upgrade fixes is the case for it, so a GO names more of those."""
_OF_DOUBTFUL_SPEED = (Code.SPEED_UNCLEAR, Code.BUSY, Code.THROTTLED)
_DRIFT = ("fingerprint", "error-share")

_Change = tuple[str, str, str | None, str | None]
"""Kind, name, before and after."""
_Changes = dict[_Change, list[str]]
"""Where each change was seen."""


def gate_document(gate: GateVerdict, candidate: Run) -> Document:
    changes = _changes(gate)
    drift = {change: ids for change, ids in changes.items() if change[0] in _DRIFT}
    others = {change: ids for change, ids in changes.items() if change not in drift}
    speeds = [(device.id, speed) for device in gate.devices for speed in device.speeds]
    return Document(
        kind="Gate",
        headline=gate.headline,
        tone=DECISION_TONES[gate.decision],
        next_steps=next_steps(gate),
        summary=[
            *(Cell(f"baseline {r.run_id}, {r.accepted}") for r in gate.baselines if r.accepted),
            Cell(gate.speed_summary),
            _change_summary(changes),
            *_check_summary(gate),
            *account_summary(gate),
            *_coverage(gate),
        ],
        findings=gate_findings(gate, candidate),
        tables=[
            *speed_tables(speeds, gate.slowdown_threshold, "Processes"),
            _change_table("What changed", others),
            _change_table("Numeric drift", drift),
            _other_checks(gate),
            _devices(gate),
            account_table(gate.account),
            _runs(gate),
        ],
    )


def gate_findings(gate: GateVerdict, candidate: Run) -> list[Finding]:
    return by_cause(gate.causes, gate.reasons, candidate, excused=gate.accepted)


def next_steps(gate: GateVerdict) -> str:
    if gate.causes:
        return "next: `package` for the vendor; `accept --reason`, or the report's waivers"
    doubts = [reason.code for reason in gate.reasons if reason.effect is Effect.INCONCLUSIVE]
    is_of_speed = bool(doubts) and all(code in _OF_DOUBTFUL_SPEED for code in doubts)
    return "next: `remeasure` times the candidate's doubtful benchmarks again" * is_of_speed


def _check_summary(gate: GateVerdict) -> list[Cell]:
    compared = counted(sum(device.compared for device in gate.devices), "check")
    lines = [f"{compared} compared on {counted(len(gate.devices), 'device')}"]
    is_go = gate.decision is Decision.GO
    for name, words in _CHECK_LISTS.items():
        check_ids = (check_id for device in gate.devices for check_id in getattr(device, name))
        if names := list(dict.fromkeys(check_ids)):
            lines.append(
                f"{words}: {listed(names, _MOST_FIXED if is_go and name == 'mended' else 1)}"
            )
    return cells(*lines)


def _coverage(gate: GateVerdict) -> list[Cell]:
    """A GO's headline says if no GPU was tested. Any other's gives its cause instead."""
    if gate.decision is Decision.GO:
        return cells(*filter(None, [gate.left_out]))
    return [] if any(device.kind == "gpu" for device in gate.devices) else cells("no GPU tested")


def _changes(gate: GateVerdict) -> _Changes:
    changes: _Changes = defaultdict(list)
    sources = [(device.id, device.changes) for device in gate.devices]
    for place, found in [*sources, ("environment", gate.changes)]:
        for change in found:
            changes[change.kind, change.name, change.before, change.after].append(place)
    return changes


def _change_summary(changes: _Changes) -> Cell:
    kinds = Counter(kind for kind, *_ in changes)
    parts = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items())
    return Cell(f"changed: {parts or 'nothing'}")


def _change_table(title: str, changes: _Changes) -> Table:
    rows = []
    for change in sorted(changes, key=_is_gained_capability):
        kind, name, before, after = change
        rows.append(
            cells(
                Cell(name, note=f"{kind} · {listed(changes[change])}"), *sides(name, before, after)
            )
        )
    return Table(title, ["Name", "Baseline", "Candidate"], rows)


def _is_gained_capability(change: _Change) -> bool:
    """An upgrade brings dozens, and they break nothing."""
    kind, _, before, _ = change
    return kind == "capability" and before is None


def _devices(gate: GateVerdict) -> Table:
    header = ["Device", "Verdict", "Driver", "Checks compared", "Slowdown not ruled out"]
    return Table("Devices", header, [_device_row(device) for device in gate.devices])


def _device_row(device: DeviceVerdict) -> list[Cell]:
    slowdown = Cell("not judged", "muted", device.speed_not_judged or "")
    if device.slowdown_not_ruled_out:
        slowdown = Cell(percent_change(device.slowdown_not_ruled_out))
    return cells(
        Cell(device.id, note=device.name),
        decision_cell(device.decision),
        f"{device.driver_before or 'absent'} → {device.driver_after or 'absent'}",
        f"{device.compared:,}",
        slowdown,
    )


def _other_checks(gate: GateVerdict) -> Table:
    places = defaultdict(list)
    for name, words in _CHECK_LISTS.items():
        for device in gate.devices:
            for check_id in getattr(device, name):
                places[check_id, words].append(device.id)
    rows = [cells(check_id, words, listed(ids)) for (check_id, words), ids in places.items()]
    return Table("Fixed, already failing or not compared", ["Check", "State", "Where"], rows)


def _runs(gate: GateVerdict) -> Table:
    runs = [*(("baseline", run) for run in gate.baselines), ("candidate", gate.candidate)]
    rows = [cells(side, run.folder, run.runner, run.started, run.profile) for side, run in runs]
    return Table("Runs", ["Side", "Folder", "Runner", "Started", "Profile"], rows)
