"""What is said of an upgrade across a fleet."""

from collections import Counter

from msgspec.structs import replace

from gpuconform.report.content.document import (
    DECISION_TONES,
    Cell,
    Document,
    Table,
    cells,
    decision_cell,
)
from gpuconform.report.content.findings import findings
from gpuconform.report.content.speeds import percent_change, speed_tables
from gpuconform.report.text import counted
from gpuconform.report.verdict import Decision, FleetVerdict, GroupVerdict, Reason, worst_first


def fleet_document(fleet: FleetVerdict) -> Document:
    speeds = [(group_name(group), speed) for group in fleet.groups for speed in group.speeds]
    runners = [cells(r.name, decision_cell(r.decision), r.summary) for r in fleet.runners]
    return Document(
        kind="Fleet",
        headline=fleet.headline,
        tone=DECISION_TONES[fleet.decision],
        summary=[_runner_summary(fleet), *map(_group_summary, fleet.groups)],
        findings=findings(fleet_reasons(fleet)),
        tables=[
            *speed_tables(speeds, fleet.slowdown_threshold, "Model and drivers", "Runners"),
            Table("Runners", ["Runner", "Verdict", "Worst reason"], runners),
        ],
    )


def fleet_reasons(fleet: FleetVerdict) -> list[Reason]:
    """Return the fleet's reasons and those of its groups, which are made to name their group."""
    of_groups = [
        replace(reason, message=f"{group_name(group)}: {reason.message}")
        for group in fleet.groups
        for reason in group.reasons
    ]
    return worst_first([*of_groups, *fleet.reasons])


def group_name(group: GroupVerdict) -> str:
    model = " ".join(filter(None, [group.model, group.partition]))
    return f"{model} ({group.backend}, {group.driver_before} → {group.driver_after})"


def _runner_summary(fleet: FleetVerdict) -> Cell:
    counts = Counter(runner.decision for runner in fleet.runners)
    parts = ", ".join(f"{counts[decision]:,} {decision}" for decision in Decision)
    return Cell(f"runners: {parts}")


def _group_summary(group: GroupVerdict) -> Cell:
    speed = "speed not judged"
    if group.slowdown_not_ruled_out:
        speed = f"slowdown not ruled out: {percent_change(group.slowdown_not_ruled_out)}"
    note = f"{counted(group.runners, 'runner')}, {counted(group.devices, 'device')}; {speed}"
    return Cell(f"{group.decision} {group_name(group)}", DECISION_TONES[group.decision], note)
