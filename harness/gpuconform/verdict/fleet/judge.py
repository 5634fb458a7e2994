"""Summing up a fleet's runners and groups."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.text import counted, listed, printable
from gpuconform.report.verdict import (
    Code,
    Decision,
    Effect,
    FleetVerdict,
    GroupVerdict,
    Reason,
    RunnerVerdict,
    decide,
    worst_first,
)
from gpuconform.verdict import headline
from gpuconform.verdict.fleet.folders import RunIndex, index_runs
from gpuconform.verdict.fleet.group import Group
from gpuconform.verdict.fleet.members import Roster
from gpuconform.verdict.fleet.runners import Outcome, Runner, gate_runners
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.statistics import FALSE_ALARM_RATE
from gpuconform.verdict.waivers import Waivers

_RATE_FOR_EACH_HALF = FALSE_ALARM_RATE / 2
"""The runners' own tests share one half of the false alarms, and the pooled tests the other."""
_RANKS = {decision: rank for rank, decision in enumerate(Decision)}


def judge_fleet(baselines: Path, candidates: Path, policy: Policy) -> FleetVerdict:
    """Judge every run under ``candidates`` against the runs of its runner under ``baselines``."""
    return _Fleet(index_runs(baselines), index_runs(candidates), policy).judge()


class _Fleet:
    def __init__(self, baselines: RunIndex, candidates: RunIndex, policy: Policy) -> None:
        self._baselines = baselines.by_runner
        self._candidates = candidates.by_runner
        self._policy = policy
        self._waivers = Waivers(policy)
        self._roster = Roster()
        self._reasons = list(map(_unreadable, baselines.unreadable + candidates.unreadable))

    def judge(self) -> FleetVerdict:
        paired = [
            Runner(name, self._baselines[name], self._candidates[name])
            for name in sorted(self._baselines.keys() & self._candidates.keys())
        ]
        outcomes = gate_runners(paired, self._policy, _RATE_FOR_EACH_HALF)
        runners = [
            *self._unpaired(self._baselines, Code.RUNNER_MISSING, "did not report"),
            *self._unpaired(self._candidates, Code.NO_BASELINE, "had no baseline"),
            *map(self._admit, outcomes),
        ]
        groups = self._judge_groups()
        reasons = [*self._reasons, *self._waivers.review()]
        reasons += [_lead_reason(group) for group in groups if group.decision is not Decision.GO]
        reasons = worst_first(reasons)
        return FleetVerdict(
            decision=decide(reasons),
            headline=_first_line(reasons, groups, len(runners)),
            reasons=reasons,
            groups=sorted(groups, key=lambda group: (_RANKS[group.decision], -group.devices)),
            runners=sorted(runners, key=lambda runner: _RANKS[runner.decision]),
            slowdown_threshold=self._policy.speed.slow_ratio,
            **self._policy.record(),
        )

    def _admit(self, outcome: Outcome) -> RunnerVerdict:
        """Put a runner's devices in their groups. What fits no group goes to the fleet."""
        self._waivers.used |= outcome.used_waivers
        grouped: list[Reason] = []
        ungrouped = list(map(_unreadable, outcome.unreadable))
        for verdict, devices in outcome.gated:
            self._roster.add(outcome.runner, verdict, devices)
            (grouped if verdict.devices else ungrouped).extend(verdict.reasons)
        self._reasons += [replace(reason, runners=[outcome.runner]) for reason in ungrouped]
        reasons = worst_first(grouped + ungrouped)
        summary = reasons[0].message if reasons else ""
        return RunnerVerdict(name=outcome.runner, decision=decide(reasons), summary=summary)

    def _unpaired(self, side: Iterable[str], code: Code, what: str) -> list[RunnerVerdict]:
        names = sorted(set(side) - (self._baselines.keys() & self._candidates.keys()))
        if names:
            message = f"{counted(len(names), 'runner')} {what}: {listed(names, 8)}"
            advice = "Each runner needs a run on both sides, under the same --runner name."
            reason = Reason(code, Effect.INCONCLUSIVE, message, advice=advice, runners=names)
            self._reasons.append(reason)
        return [
            RunnerVerdict(name=name, decision=Decision.INCONCLUSIVE, summary=what) for name in names
        ]

    def _judge_groups(self) -> list[GroupVerdict]:
        groups = [
            Group(key, members, self._policy.speed, self._waivers)
            for key, members in self._roster.groups().items()
        ]
        tail = _RATE_FOR_EACH_HALF / max(1, sum(len(group.measured) for group in groups))
        return [group.judge(tail) for group in groups]


def _unreadable(message: str) -> Reason:
    return Reason(Code.REPORT_UNREADABLE, Effect.INCONCLUSIVE, printable(message))


def _lead_reason(group: GroupVerdict) -> Reason:
    worst = group.reasons[0]
    return replace(worst, message=f"{_upgrade_of(group)}, {worst.message}")


def _upgrade_of(group: GroupVerdict) -> str:
    drivers = f"{group.driver_before} → {group.driver_after}"
    if group.driver_before == group.driver_after:
        drivers = f"driver unchanged at {group.driver_after}"
    return f"{group.model} ({group.backend}, {drivers})"


def _first_line(reasons: list[Reason], groups: list[GroupVerdict], runners: int) -> str:
    """Name the upgrades that share the fleet's decision; then the first reason, or the waived."""
    decision = decide(reasons)
    named = [group for group in groups if group.decision is decision] or groups
    named = [group for group in named if group.backend != "host"] or named
    upgrades = listed([_upgrade_of(group) for group in named]) or "no device compared"
    line = f"{decision}: {upgrades}; {counted(runners, 'runner')}"
    if decision is Decision.GO:
        return "; ".join([line, *headline.waived(r for group in groups for r in group.reasons)])
    leading = next((group.reasons[0] for group in named if group.decision is decision), reasons[0])
    return f"{line}: {headline.cause(leading)}"
