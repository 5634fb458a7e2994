"""The gate: whether one runner's upgrade may go out."""

from collections.abc import Callable, Iterator, Sequence

from gpuconform.errors import InputError
from gpuconform.report.account import Item, Scope, State
from gpuconform.report.figures import why_speed_is_not_judged
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import Run
from gpuconform.report.verdict import (
    Code,
    Decision,
    DeviceVerdict,
    Effect,
    GateVerdict,
    Reason,
    RunSummary,
    decide,
    worst_first,
)
from gpuconform.speed.model import FALSE_ALARM_RATE
from gpuconform.verdict import changes, headline, inherited
from gpuconform.verdict.account import BY_DECISION, Inventory, left_over
from gpuconform.verdict.baselines import Match, choose_baselines, devices_of, other_runs, unmatched
from gpuconform.verdict.causes import causes_of
from gpuconform.verdict.checks.drift import Drift
from gpuconform.verdict.checks.edits import Edits
from gpuconform.verdict.checks.outcomes import OutcomeComparison
from gpuconform.verdict.checks.outputs import output_reasons
from gpuconform.verdict.device import comparability, hardware, limits, validity
from gpuconform.verdict.device.absence import explain_absence
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.recordings import launches_of, software_moves, with_program_speeds
from gpuconform.verdict.speed import memory_use
from gpuconform.verdict.speed.comparison import (
    SpeedComparison,
    insisting_on_speed,
    not_ruled_out,
    tail_for_each,
)
from gpuconform.verdict.speed.floors import Floors, require_matching_devices

Judged = tuple[DeviceVerdict, list[Reason]]


def gate(baselines: Sequence[Run], candidate: Run, policy: Policy) -> GateVerdict:
    """Judge a candidate against one or more runs of the old driver."""
    require_matching_devices(policy, devices_of(candidate))
    judge = Gate(policy)
    verdict = judge.weigh(baselines, candidate)
    verdict.reasons = worst_first([*verdict.reasons, *judge.waivers.review()])
    verdict.account.enter(Item.MACHINE, BY_DECISION[verdict.decision], candidate.info.runner)
    return verdict


class Gate:
    """Applies a policy. A fleet uses one for all runners, with a smaller rate of false alarms."""

    def __init__(self, policy: Policy, false_alarm_rate: float = FALSE_ALARM_RATE) -> None:
        self.waivers = Waivers(policy)
        self._policy = policy
        self.only_judged = False
        """Whether to leave out the speeds that have no say, which a fleet does not show."""
        self._false_alarm_rate = false_alarm_rate

    def weigh(
        self,
        baselines: Sequence[Run],
        candidate: Run,
        amend: Callable[[GateVerdict], None] | None = None,
    ) -> GateVerdict:
        """``amend`` replaces the speeds, and weighs programs by them, before all is accounted."""
        if not baselines:
            raise InputError("a gate needs at least one baseline")
        offered = other_runs(baselines, candidate)
        matches, left_out = choose_baselines(offered, candidate)
        comparability.require_order(matches)
        baselines = [run for run in offered if not any(run is other for other in left_out)]
        judged = [*self._present(matches, baselines, not amend), *_absent(offered, candidate)]
        devices = [device for device, _ in judged]
        reasons = _run_reasons(baselines, candidate, self._policy)
        reasons += map(comparability.left_out, left_out)
        reasons += comparability.upgrade_reasons(matches, bool(software_moves(devices)))
        reasons += comparability.unpaired_reasons(matches, baselines) if baselines else ()
        reasons += Floors(candidate, self._policy).reasons
        environments = (baselines or [candidate])[0].info.environment, candidate.info.environment
        verdict = GateVerdict(
            decision=Decision.INCONCLUSIVE,
            headline="",
            reasons=[*reasons, *(reason for _, own in judged for reason in own)],
            baselines=[_summary(run) for run in baselines],
            candidate=_summary(candidate),
            devices=devices,
            changes=changes.environment_changes(*environments),
            slowdown_threshold=self._policy.speed.slow_ratio,
            speed_summary=headline.speed_summary(devices),
            left_out=headline.left_out(candidate.info),
            **self._policy.record(),
        )
        if amend:
            amend(verdict)
        _close_account(verdict, matches, candidate)
        return verdict

    def _present(
        self, matches: Sequence[Match], baselines: Sequence[Run], weighs_programs: bool
    ) -> Iterator[Judged]:
        comparisons = [SpeedComparison(match, self._policy.speed) for match in matches]
        tail = tail_for_each(comparisons, self._false_alarm_rate)
        for match, comparison in zip(matches, comparisons, strict=True):
            old = match.latest.report.device if match.baselines else None
            verdict = _blank_verdict(match.device, old, match.device)
            did_not_load = comparability.did_not_load(match.device.backend, baselines)
            reasons = list(self._correctness(match, verdict, did_not_load))
            reasons += self._speed(comparison, verdict, tail)
            if weighs_programs:
                reasons = with_program_speeds(
                    reasons, match.report, verdict.speeds, self._policy.speed, self.waivers
                )
            reasons += inherited.remaining(match, verdict.speeds, self._policy, self.waivers)
            reasons += inherited.accepted(match, verdict.speeds, self._policy)
            edits = Edits(match)
            verdict.changes += edits.changes
            reasons = edits.weigh(reasons, self.waivers)
            if self._policy.speed.required:
                why = verdict.speed_not_judged
                reasons = insisting_on_speed(reasons, match.device, match.run, why)
            reasons = hardware.with_setup(reasons, verdict.changes, match.device.id)
            yield verdict, list(hardware.with_causes(reasons, match.report))

    def _correctness(
        self, match: Match, verdict: DeviceVerdict, did_not_load: bool
    ) -> Iterator[Reason]:
        policy, device = self._policy, match.device
        outcomes = OutcomeComparison(match, verdict, self.waivers, did_not_load)
        yield from outcomes.reasons()
        yield from validity.device_reasons(
            match.run,
            match.report,
            self.waivers,
            Effect.NO_GO,
            policy,
            inherited.accepted_subjects(match),
        )
        earlier_reports = [earlier.report for earlier in match.baselines]
        disruptive = match.run.info.selection.disruptive
        yield from hardware.hardware_errors(
            match.report, earlier_reports, Effect.INCONCLUSIVE, disruptive
        )
        if not match.baselines:
            return
        yield from comparability.device_reasons(match, policy)
        yield from output_reasons(match, self.waivers)
        before, after = match.latest.run.info, match.run.info
        same_inputs = (before.profile, before.seed) == (after.profile, after.seed)
        drift = Drift(outcomes.passed_on_both if same_inputs else [], policy.bitwise_reproducible)
        verdict.changes = [
            *changes.device_changes(match.latest.report.device, device),
            *hardware.setup_changes(match.latest.report, match.report),
            *drift.changes,
        ]
        for reason in (
            *limits.losses(match.latest, device, policy),
            *limits.lost_links(match.latest.report, match.report),
            *drift.reasons(device.id),
        ):
            yield self.waivers.apply(reason, device)

    def _speed(
        self, comparison: SpeedComparison, verdict: DeviceVerdict, tail: float
    ) -> Iterator[Reason]:
        device = comparison.match.device
        only_judged = self.only_judged and not launches_of(comparison.match.report)
        verdict.speeds = comparison.speeds(tail, only_judged)
        verdict.speed_not_judged = comparison.why_not_judged
        if worst := not_ruled_out(verdict.speeds):
            verdict.slowdown_not_ruled_out = worst.high
        yield from comparison.reasons(verdict.speeds, self.waivers)
        match = comparison.match
        if not why_speed_is_not_judged(device, match.run):
            for reason in memory_use.against_baselines(match, self._policy.memory_growth_bytes):
                yield self.waivers.apply(reason, device)
        in_use = device.in_use or next((e.report.device.in_use for e in match.baselines[:1]), None)
        if in_use and match.run.info.profile != "smoke":
            message = f"speed not judged: another program was using the GPU ({in_use})"
            advice = "Repeat that run with the device to itself."
            busy = Reason(Code.BUSY, Effect.INCONCLUSIVE, message, device.id, "speed.busy", advice)
            yield self.waivers.apply(busy, device)


def _close_account(verdict: GateVerdict, matches: Sequence[Match], candidate: Run) -> None:
    """Give every item its state. GO is what remains if none is worse or unaccounted for."""
    account, reasons = verdict.account, verdict.reasons
    for match, device in zip(matches, verdict.devices, strict=False):
        inventory = Inventory(account, match, reasons)
        inventory.enter_checks()
        inventory.enter_benchmarks(speed.id for speed in device.speeds if speed.judged)
    reasons = verdict.reasons = worst_first([*reasons, *left_over(account, reasons)])
    of_all = [r for r in reasons if r.device is None and r.effect is Effect.INCONCLUSIVE]
    for device in verdict.devices:
        device.decision = decide(of_all + [r for r in reasons if r.device == device.id])
        state = BY_DECISION[device.decision]
        is_new = state is State.COMPARED and not device.baseline_id
        account.enter(Item.DEVICE, Scope.NEW_DEVICE if is_new else state, device.id, device.id)
    verdict.decision = decide(reasons)
    verdict.causes = causes_of((r for r in reasons if r.effect is Effect.NO_GO), candidate, matches)
    verdict.accepted = causes_of((r for r in reasons if r.accepted), candidate, matches)
    verdict.headline = headline.first_line(
        verdict.decision, verdict.devices, reasons, verdict.causes
    )


def _run_reasons(baselines: Sequence[Run], candidate: Run, policy: Policy) -> list[Reason]:
    reasons = list(validity.run_reasons(candidate, policy, "the candidate"))
    if not baselines:
        message = "the only baseline is the candidate itself"
        advice = "Give a run of the old driver."
        reasons.append(Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message, advice=advice))
    for baseline in baselines:
        reasons += comparability.baseline_reasons(baseline, candidate)
    return [reason for at, reason in enumerate(reasons) if reason not in reasons[:at]]


def _absent(baselines: Sequence[Run], candidate: Run) -> Iterator[Judged]:
    seen = set()
    for baseline in baselines:
        for device in unmatched(baseline, candidate):
            if device.id not in seen:
                seen.add(device.id)
                reason = explain_absence(device, baseline, candidate)
                yield _blank_verdict(device, device, None), [reason]


def _blank_verdict(
    shown: DeviceInfo, old: DeviceInfo | None, new: DeviceInfo | None
) -> DeviceVerdict:
    return DeviceVerdict(
        id=shown.id,
        baseline_id=old.id if old else None,
        candidate_id=new.id if new else None,
        name=shown.name,
        model=shown.model,
        backend=shown.backend,
        family=shown.family,
        kind=shown.kind,
        partition=shown.partition,
        driver_before=old.driver_version if old else None,
        driver_after=new.driver_version if new else None,
    )


def _summary(run: Run) -> RunSummary:
    accepted = run.info.accepted
    return RunSummary(
        folder=str(run.folder),
        run_id=run.info.run_id,
        runner=run.info.runner,
        started=run.info.started,
        profile=run.info.profile,
        accepted=f"accepted by {accepted.by} on {accepted.at[:10]}" if accepted else None,
    )
