"""Gating each runner against its own baseline, and summing up."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.store import ReportError, load_run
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
from gpuconform.verdict.fleet.folders import RunIndex, index_runs
from gpuconform.verdict.fleet.group import Group
from gpuconform.verdict.fleet.members import Roster
from gpuconform.verdict.matching import devices_of
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.statistics import FALSE_ALARM_RATE
from gpuconform.verdict.upgrade import Gate
from gpuconform.verdict.wording import counted, first_few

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
        runs = sum(map(len, self._candidates.values()))
        self._gate = Gate(policy, _RATE_FOR_EACH_HALF / max(runs, 1))
        self._roster = Roster()
        self._reasons = list(map(_unreadable, baselines.unreadable + candidates.unreadable))

    def judge(self) -> FleetVerdict:
        names = sorted(self._baselines.keys() | self._candidates.keys())
        runners = [self._judge_runner(name) for name in names]
        groups = self._judge_groups()
        reasons = [*self._reasons, *self._unpaired(), *self._gate.waivers.review()]
        reasons += [_lead_reason(group) for group in groups if group.decision is not Decision.GO]
        decision = decide(reasons)
        return FleetVerdict(
            decision=decision,
            headline=_first_line(decision, groups, len(runners)),
            reasons=worst_first(reasons),
            groups=sorted(groups, key=lambda group: (_RANKS[group.decision], -group.devices)),
            runners=sorted(runners, key=lambda runner: _RANKS[runner.decision]),
            slowdown_threshold=self._policy.speed.slow_ratio,
        )

    def _judge_runner(self, name: str) -> RunnerVerdict:
        if name not in self._candidates:
            return RunnerVerdict(
                name=name, decision=Decision.INCONCLUSIVE, summary="did not report"
            )
        if name not in self._baselines:
            return RunnerVerdict(name=name, decision=Decision.INCONCLUSIVE, summary="no baseline")
        reasons = worst_first(
            r for run in self._candidates[name] for r in self._judge_run(name, run)
        )
        summary = reasons[0].message if reasons else ""
        return RunnerVerdict(name=name, decision=decide(reasons), summary=summary)

    def _judge_run(self, runner: str, folder: Path) -> list[Reason]:
        try:
            candidate = load_run(folder)
            baselines = [load_run(baseline) for baseline in self._baselines[runner]]
        except ReportError as error:
            self._reasons.append(replace(_unreadable(str(error)), runners=[runner]))
            return self._reasons[-1:]
        verdict = self._gate.weigh(baselines, candidate)
        devices = {
            device.id: device for run in (*baselines, candidate) for device in devices_of(run)
        }
        self._roster.add(runner, verdict, devices)
        if not verdict.devices:
            self._reasons += [replace(reason, runners=[runner]) for reason in verdict.reasons]
        return verdict.reasons

    def _judge_groups(self) -> list[GroupVerdict]:
        groups = [
            Group(key, members, self._policy.speed, self._gate.waivers)
            for key, members in self._roster.groups().items()
        ]
        tail = _RATE_FOR_EACH_HALF / max(1, sum(len(group.measured) for group in groups))
        return [group.judge(tail) for group in groups]

    def _unpaired(self) -> Iterator[Reason]:
        advice = "Give each runner the same --runner name on both sides."
        for code, names, what in (
            (Code.RUNNER_MISSING, self._baselines.keys() - self._candidates, "did not report"),
            (Code.NO_BASELINE, self._candidates.keys() - self._baselines, "had no baseline"),
        ):
            if runners := sorted(names):
                message = f"{counted(len(runners), 'runner')} {what}: {first_few(runners, 8)}"
                yield Reason(code, Effect.INCONCLUSIVE, message, advice=advice, runners=runners)


def _unreadable(message: str) -> Reason:
    return Reason(Code.REPORT_UNREADABLE, Effect.INCONCLUSIVE, message)


def _lead_reason(group: GroupVerdict) -> Reason:
    worst = group.reasons[0]
    return replace(worst, message=f"{_upgrade_of(group)}, {worst.message}")


def _upgrade_of(group: GroupVerdict) -> str:
    drivers = f"{group.driver_before} → {group.driver_after}"
    if group.driver_before == group.driver_after:
        drivers = f"driver unchanged at {group.driver_after}"
    return f"{group.model} ({group.backend}, {drivers})"


def _first_line(decision: Decision, groups: list[GroupVerdict], runners: int) -> str:
    """Name the upgrades that share the fleet's decision."""
    named = [group for group in groups if group.decision is decision] or groups
    named = [group for group in named if group.backend != "host"] or named
    upgrades = first_few([_upgrade_of(group) for group in named]) or "no device compared"
    return f"{decision}: {upgrades}; {counted(runners, 'runner')}"
