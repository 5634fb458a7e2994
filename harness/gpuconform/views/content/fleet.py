"""What is said of an upgrade across a fleet."""

from collections import Counter

from msgspec.structs import replace

from gpuconform.report.text import counted
from gpuconform.report.verdict import Decision, FleetVerdict, GroupVerdict, Reason, worst_first
from gpuconform.views.content.account import account_summary, account_table
from gpuconform.views.content.document import (
    DECISION_TONES,
    Cell,
    Document,
    Table,
    cells,
    decision_cell,
)
from gpuconform.views.content.findings import findings
from gpuconform.views.content.speeds import percent_change, speed_tables


def fleet_document(fleet: FleetVerdict) -> Document:
    speeds = [(group_name(group), speed) for group in fleet.groups for speed in group.speeds]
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
        findings=findings(_reasons(fleet)),
        tables=[
            *speed_tables(speeds, fleet.slowdown_threshold, "Runners"),
            account_table(fleet.account),
            Table("Runners", ["Runner", "Verdict on its own", "Worst reason"], runners),
        ],
    )


def _reasons(fleet: FleetVerdict) -> list[Reason]:
    """Return the groups' reasons, and those of the fleet's that do not repeat one of them."""
    of_groups = [_placed(reason, group) for group in fleet.groups for reason in group.reasons]
    repeated = tuple(group.reasons[0].message for group in fleet.groups if group.reasons)
    own = [reason for reason in fleet.reasons if not reason.message.endswith(repeated)]
    return worst_first([*of_groups, *own])


def _placed(reason: Reason, group: GroupVerdict) -> Reason:
    """Move the device into the message: across runners, its id alone names no device."""
    text = " ".join(filter(None, [reason.device, reason.message]))
    return replace(reason, message=f"{group_name(group)}: {text}", device=None)


def group_name(group: GroupVerdict) -> str:
    model = " ".join(filter(None, [group.model, group.partition]))
    return f"{model} ({group.backend}, {group.driver_before} → {group.driver_after})"


def _runner_summary(fleet: FleetVerdict) -> Cell:
    counts = Counter(runner.decision for runner in fleet.runners)
    parts = ", ".join(f"{counts[decision]:,} {decision}" for decision in Decision)
    return Cell(f"each runner on its own: {parts}")


def _group_summary(group: GroupVerdict) -> Cell:
    speed = "speed not judged"
    if group.slowdown_not_ruled_out:
        speed = f"slowdown not ruled out: {percent_change(group.slowdown_not_ruled_out)}"
    note = f"{counted(group.runners, 'runner')}, {counted(group.devices, 'device')}; {speed}"
    return Cell(f"{group.decision} {group_name(group)}", DECISION_TONES[group.decision], note)
