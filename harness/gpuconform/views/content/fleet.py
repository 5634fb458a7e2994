"""What is said of an upgrade across a fleet."""

from collections import Counter

from gpuconform.report.text import counted
from gpuconform.report.verdict import Decision, FleetVerdict, GroupVerdict, across
from gpuconform.views.content.account import account_summary, account_table
from gpuconform.views.content.document import (
    DECISION_TONES,
    Cell,
    Document,
    Table,
    cells,
    decision_cell,
)
from gpuconform.views.content.findings import by_cause
from gpuconform.views.content.speeds import percent_change, speed_tables


def fleet_document(fleet: FleetVerdict) -> Document:
    speeds = [(group.name, speed) for group in fleet.groups for speed in group.speeds]
    runners = [cells(r.name, decision_cell(r.decision), r.summary) for r in fleet.runners]
    return Document(
        kind="Fleet",
        headline=fleet.headline,
        tone=DECISION_TONES[fleet.decision],
        summary=[
            _runner_summary(fleet),
            *map(_group_summary, fleet.groups),
            *account_summary(fleet),
        ],
        findings=by_cause(fleet.causes, across(fleet.groups, fleet.reasons)),
        tables=[
            *speed_tables(speeds, fleet.slowdown_threshold, "Runners"),
            account_table(fleet.account),
            Table("Runners", ["Runner", "Verdict on its own", "Worst reason"], runners),
        ],
    )


def _runner_summary(fleet: FleetVerdict) -> Cell:
    counts = Counter(runner.decision for runner in fleet.runners)
    parts = ", ".join(f"{counts[decision]:,} {decision}" for decision in Decision)
    return Cell(f"each runner on its own: {parts}")


def _group_summary(group: GroupVerdict) -> Cell:
    speed = "speed not judged"
    if group.slowdown_not_ruled_out:
        speed = f"slowdown not ruled out: {percent_change(group.slowdown_not_ruled_out)}"
    note = f"{counted(group.runners, 'runner')}, {counted(group.devices, 'device')}; {speed}"
    return Cell(f"{group.decision} {group.name}", DECISION_TONES[group.decision], note)
