"""Summing up a fleet's runners and groups."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.account import Account, Entry, Item, Scope, State
from gpuconform.report.folders import without_cycle_collection
from gpuconform.report.model import DeviceInfo
from gpuconform.report.text import counted, listed, printable
from gpuconform.report.verdict import (
    Cause,
    Code,
    Decision,
    Effect,
    FleetVerdict,
    GroupVerdict,
    Reason,
    RunnerVerdict,
    across,
    decide,
    worst_first,
)
from gpuconform.speed.model import FALSE_ALARM_RATE
from gpuconform.verdict import headline
from gpuconform.verdict.account import BY_DECISION, left_over
from gpuconform.verdict.causes import shared_causes
from gpuconform.verdict.fleet.group import Group
from gpuconform.verdict.fleet.members import GroupIndex
from gpuconform.verdict.fleet.pool import Hardware, Pool
from gpuconform.verdict.fleet.runners import Outcome, Runner, gate_runners
from gpuconform.verdict.fleet.selection import RunIndex, RunnerSelection, index_runs
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.speed.floors import require_matching_devices

_RATE_FOR_EACH_HALF = FALSE_ALARM_RATE / 2
"""The runners' own tests share one half of the false alarms, and the pooled tests the other."""
_RANKS = {decision: rank for rank, decision in enumerate(Decision)}


def judge_fleet(
    baselines: Path | str,
    candidates: Path | str,
    policy: Policy,
    canary: Sequence[str] = (),
    autoscaled: bool = False,
) -> FleetVerdict:
    """Judge every run under ``candidates`` against the runs of its runner under ``baselines``.

    A runner that has none is judged against the pooled baselines of its model. ``canary`` narrows
    the verdict to the runners that it names. With ``autoscaled``, no name is expected to return.
    """
    before, after = index_runs(baselines, candidates)
    return _Fleet(before, after, RunnerSelection(before, after, canary, autoscaled), policy).judge()


class _Fleet:
    def __init__(
        self,
        baselines: RunIndex,
        candidates: RunIndex,
        chosen_runners: RunnerSelection,
        policy: Policy,
    ) -> None:
        self._chosen = chosen_runners
        self._policy = policy
        self._waivers = Waivers(policy)
        self._groups = GroupIndex()
        self._reasons: list[Reason] = []
        self._account = Account()
        self._devices: dict[tuple[str, str], DeviceInfo] = {}
        self._unreadable = baselines.unreadable + candidates.unreadable
        self._tested: set[Hardware] = set()
        self._pooled: list[str] = []
        self._unmatched: list[str] = []
        self._pool = None
        if chosen_runners.needs_pool:
            folders = [folder for own in baselines.by_runner.values() for folder in own]
            self._pool = Pool(folders, policy.speed)

    def judge(self) -> FleetVerdict:
        chosen_runners = self._chosen
        outcomes = gate_runners(
            chosen_runners.reported, self._policy, _RATE_FOR_EACH_HALF, self._pool
        )
        runners = [
            RunnerVerdict(name=name, decision=Decision.INCONCLUSIVE, summary="did not report")
            for name in chosen_runners.missing
        ]
        runners += map(self._admit, chosen_runners.reported, outcomes)
        require_matching_devices(self._policy, list(self._devices.values()))
        groups = self._judge_groups()
        reasons = [*self._of_the_fleet(), *self._reasons, *self._waivers.review()]
        reasons += [_lead_reason(group) for group in groups if group.decision is not Decision.GO]
        self._close_account(runners, groups)
        if decide(reasons) is Decision.GO:
            reasons += left_over(self._account, reasons)
        reasons = worst_first(reasons)
        causes = shared_causes(across(groups, reasons))
        return FleetVerdict(
            account=self._account,
            decision=decide(reasons),
            headline=_first_line(reasons, groups, self._extent(len(runners)), causes),
            causes=causes,
            reasons=reasons,
            groups=sorted(groups, key=lambda group: (_RANKS[group.decision], -group.devices)),
            runners=sorted(runners, key=lambda runner: _RANKS[runner.decision]),
            slowdown_threshold=self._policy.speed.slow_ratio,
            **self._policy.record(),
        )

    def _close_account(self, runners: list[RunnerVerdict], groups: list[GroupVerdict]) -> None:
        """What a noisy or busy runner left open is compared, if its peers answered for it."""
        answered = {
            (runner, reason.subject)
            for group in groups
            for reason in group.reasons
            if reason.effect is Effect.WARNING
            for runner in reason.runners
        }
        blocked = {
            runner
            for reason in (*self._reasons, *(r for group in groups for r in group.reasons))
            if reason.effect in (Effect.NO_GO, Effect.INCONCLUSIVE)
            for runner in reason.runners
        }

        def is_answered(entry: Entry) -> bool:
            if entry.item is Item.BENCHMARK:
                return not answered.isdisjoint(
                    (entry.runner, s) for s in (entry.name, "speed.busy")
                )
            return entry.item is Item.DEVICE and entry.runner not in blocked

        account = self._account
        open_ones = (each for each in account.entries if each.state is State.UNACCOUNTED)
        account.restate((entry, State.COMPARED) for entry in open_ones if is_answered(entry))
        heard = {runner for runner, _ in answered} - blocked
        for runner in runners:
            state = State.COMPARED if runner.name in heard else BY_DECISION[runner.decision]
            account.enter(Item.MACHINE, state, runner.name, runner=runner.name)
        for name in self._chosen.left_out:
            account.enter(Item.MACHINE, Scope.NOT_IN_CANARY, name)

    def _admit(self, runner: Runner, outcome: Outcome) -> RunnerVerdict:
        """Put a runner's devices in their groups. What fits no group goes to the fleet."""
        self._waivers.used |= outcome.used_waivers
        self._tested |= outcome.hardware
        grouped: list[Reason] = []
        ungrouped = list(map(_unreadable, outcome.unreadable))
        for verdict, devices, launches in outcome.gated:
            self._groups.add(outcome.runner, verdict, devices, launches, outcome.shared_errors)
            self._account.add(verdict.account, outcome.runner)
            self._devices |= {(device.id, device.name): device for device in devices.values()}
            (grouped if verdict.devices else ungrouped).extend(verdict.reasons)
        self._reasons += [replace(reason, runners=[outcome.runner]) for reason in ungrouped]
        if outcome.is_unmatched:
            self._unmatched.append(runner.name)
            ungrouped.append(Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, "had no baseline"))
        elif outcome.gated and not runner.baselines:
            self._pooled.append(runner.name)
        reasons = worst_first(grouped + ungrouped)
        summary = reasons[0].message if reasons else ""
        return RunnerVerdict(name=outcome.runner, decision=decide(reasons), summary=summary)

    def _of_the_fleet(self) -> Iterator[Reason]:
        yield from map(_unreadable, self._unreadable)
        if self._pool and (self._pooled or self._unmatched):
            told = {reason.message for reason in self._reasons}
            yield from (r for r in map(_unreadable, self._pool.unreadable) if r.message not in told)
        yield from self._chosen.reasons(self._pool, self._tested)
        if names := self._unmatched:
            message = f"{counted(len(names), 'runner')} had no baseline: {listed(names, 8)}"
            advice = "Give a run of the old driver from a machine with the same models."
            yield Reason(
                Code.NO_BASELINE, Effect.INCONCLUSIVE, message, advice=advice, runners=names
            )
        if names := self._pooled:
            new = counted(len(names), "new runner")
            message = f"{new} judged against the pooled baselines: {listed(names, 8)}"
            yield Reason(Code.REMARK, Effect.NOTE, message, runners=names)

    def _extent(self, judged: int) -> str:
        if left_out := len(self._chosen.left_out):
            return f"a canary of {judged:,} of {counted(judged + left_out, 'runner')}"
        return counted(judged, "runner")

    @without_cycle_collection()
    def _judge_groups(self) -> list[GroupVerdict]:
        groups = [
            Group(key, members, self._policy.speed, self._waivers)
            for key, members in self._groups.groups().items()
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


def _first_line(
    reasons: list[Reason], groups: list[GroupVerdict], runners: str, causes: list[Cause]
) -> str:
    """Name the upgrades that share the fleet's decision; then the first reason, or the waived."""
    decision = decide(reasons)
    named = [group for group in groups if group.decision is decision] or groups
    named = [group for group in named if group.backend != "host"] or named
    upgrades = listed([_upgrade_of(group) for group in named]) or "no device compared"
    line = f"{decision}: {upgrades}; {runners}"
    if decision is Decision.GO:
        return "; ".join([line, *headline.waived(r for group in groups for r in group.reasons)])
    leading = next((group.reasons[0] for group in named if group.decision is decision), reasons[0])
    return f"{line}: {headline.cause(leading, causes if causes and causes[0].known else ())}"
