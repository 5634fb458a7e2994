"""The verdict on a run that has no baseline."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from gpuconform.report.account import Account, Item
from gpuconform.report.figures import timed, why_speed_is_not_judged
from gpuconform.report.model import FAILING, CheckResult, DeviceInfo, DeviceReport, Missing
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import failing_parts, parts
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import (
    Cause,
    Code,
    Effect,
    Harm,
    Reason,
    Verdict,
    decide,
    worst_first,
)
from gpuconform.verdict.account import BY_DECISION, Inventory, left_over
from gpuconform.verdict.baselines import Match, lacked_free_memory
from gpuconform.verdict.causes import causes_of
from gpuconform.verdict.device import hardware, validity
from gpuconform.verdict.failures import harm_of, is_lenient
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import (
    Waivers,
    is_surveyed,
    is_tolerated,
    waiver_for,
)
from gpuconform.verdict.speed.conditions import disturbances
from gpuconform.verdict.speed.floors import Floors
from gpuconform.verdict.wording import naming, what_happened


def judge_run(run: Run, policy: Policy) -> Verdict:
    """Judge a run whose known issues have been marked."""
    waivers = Waivers(policy)
    reasons = list(validity.run_reasons(run, policy, "the run"))
    for report in run.devices:
        reasons += validity.device_reasons(run, report, waivers, Effect.INCONCLUSIVE, policy)
        reasons += hardware.with_causes(_check_reasons(report, waivers, policy), report)
        reasons += hardware.hardware_errors(
            report, [], Effect.WARNING, run.info.selection.disruptive
        )
        reasons += _unfit_as_baseline(run, report, policy)
    reasons += Floors(run, policy).reasons
    account = Account()
    for report in run.devices:
        Inventory(account, Match(run, report), reasons).enter_checks(alone=True)
    reasons += left_over(account, reasons)
    for name in (report.device.id for report in run.devices):
        own = decide(reason for reason in reasons if reason.device == name)
        account.enter(Item.DEVICE, BY_DECISION[own], name, name)
    # A waiver for a slowdown or a limit finds its use only in a gate.
    reasons += waivers.review(unused_effect=Effect.NOTE)
    decision = decide(reasons)
    headline = f"{decision.as_word()}: {_tally(run, reasons)}"
    if run.info.interruption and not run.devices:
        headline = f"{decision.as_word()}: {run.info.interruption}"
    causes = causes_of((r for r in worst_first(reasons) if r.effect is Effect.NO_GO), run)
    return Verdict(
        decision=decision,
        headline=headline,
        reasons=worst_first(reasons),
        causes=causes,
        account=account,
        guidance=_guidance(run, reasons),
        **policy.record(),
    )


def _unfit_as_baseline(run: Run, report: DeviceReport, policy: Policy) -> Iterator[Reason]:
    """Say now, while the old driver is there, what a later gate would hold against this run."""
    gating = [each for each in timed(report).values() if each.primary and not each.turns]
    if gating and not why_speed_is_not_judged(report.device, run):
        for reason in disturbances(report, policy.speed, "run"):
            advice = "Repeat the run before the upgrade: no gate against it can be GO."
            yield replace(reason, code=Code.UNFIT_BASELINE, effect=Effect.WARNING, advice=advice)


def _guidance(run: Run, reasons: list[Reason]) -> str:
    """Every driver departs from the standard somewhere, and on a new one all of it is news."""
    failed = {(r.device, r.subject) for r in reasons if r.code in (Code.CHECK_FAILED, Code.LENIENT)}
    drivers = (report for report in run.devices if failed and report.device.backend != "host")
    reports = {r.device.id: r for r in drivers if not is_surveyed(r.device)}
    harms: dict[str, bool] = {}
    for device_id, report in reports.items():
        for result in (each for each in report.checks if (device_id, each.id) in failed):
            is_harmful = not all(map(is_lenient, failing_parts(result)))
            harms[result.id] = is_harmful or harms.get(result.id, False)
    if not (harms and run.complete) or any(report.died for report in reports.values()):
        return ""
    harmful = [name for name, is_harmful in harms.items() if is_harmful]
    is_listed = any(r.code is Code.KNOWN_ISSUE and r.device in reports for r in reasons)
    lead = (
        "Only some of this driver's faults are" if is_listed else "None of this driver's faults is"
    )
    found = counted(len(harms), f"{'other ' * is_listed}departure")
    harm = f"{len(harmful)} can harm a valid program: {listed(harmful)}"
    return (
        f"{lead} listed as known. The run found {found} from the standard; "
        f"{harm if harmful else 'none can harm a valid program'}. It serves as a baseline all "
        "the same: `gpuconform accept` it, and later runs report only what gets worse."
    )


def _check_reasons(report: DeviceReport, waivers: Waivers, policy: Policy) -> Iterator[Reason]:
    device = report.device
    for result in (each for each in report.checks if each.outcome != "pass" or each.sub_cases):
        for part in parts(result):
            if part.outcome == "error":
                yield validity.own_error(part, device.id)
            elif lacked_free_memory(part):
                yield validity.memory_taken(part, device.id)
        if result.missing == Missing.QUIRK:
            waivers.covering(result.id, device, result)  # The user's own quirk has been of use.
            message = f"{result.id} is not run on this driver: {result.message}"
            yield Reason(Code.REMARK, Effect.NOTE, message, device.id, result.id)
        if result.outcome in FAILING:
            yield _failure(result, device, waivers, policy)


def _failure(result: CheckResult, device: DeviceInfo, waivers: Waivers, policy: Policy) -> Reason:
    failures = failing_parts(result)
    known = [waivers.covering(result.id, device, part) or part.known_issue for part in failures]
    unknown = [part for part, reason in zip(failures, known, strict=True) if not reason]
    if not unknown:
        message = f"{result.id} is a known issue: {' '.join(map(str, dict.fromkeys(known)))}"
        return Reason(Code.KNOWN_ISSUE, Effect.NOTE, message, device.id, result.id)
    harmful = [part for part in unknown if not is_tolerated(part, device, policy)]
    first, *_ = named = harmful or unknown
    message = f"{naming(named)} {what_happened(first)}"
    if not harmful:
        advice = "This computes nothing wrong. The policy's `strict = true` makes it fail."
        reason = Reason(Code.LENIENT, Effect.WARNING, message, device.id, result.id, advice)
        return replace(reason, sub_case=first.sub_case)
    reason = Reason(Code.CHECK_FAILED, Effect.NO_GO, message, device.id, result.id)
    reason.sub_cases = [part.sub_case or "" for part in unknown if result.sub_cases]
    waiver = waiver_for([result.id], [device], unknown)
    return replace(reason, sub_case=first.sub_case, waiver=waiver)


def known_causes(run: Run, harms: Collection[Harm] = tuple(Harm)) -> list[Cause]:
    """Return the known issues that a run met, which fail no run but are faults all the same."""
    reasons = []
    for report in run.devices:
        for result in report.checks:
            if known := [p for p in failing_parts(result) if p.known_issue and harm_of(p) in harms]:
                message = f"{naming(known)} {what_happened(known[0])}"
                reason = Reason(
                    Code.CHECK_FAILED, Effect.NOTE, message, report.device.id, result.id
                )
                names = [part.sub_case or "" for part in known]
                reasons.append(replace(reason, sub_case=known[0].sub_case, sub_cases=names))
    return causes_of(reasons, run)


def _known_wrong(run: Run, reasons: list[Reason]) -> list[str]:
    known = {(r.device, r.subject) for r in reasons if r.code is Code.KNOWN_ISSUE}
    wrong = {
        result.id
        for report in run.devices
        for result in report.checks
        if (report.device.id, result.id) in known
        and Harm.WRONG_RESULTS in map(harm_of, failing_parts(result))
    }
    return [f"known {Harm.WRONG_RESULTS.words} in {counted(len(wrong), 'check')}"] * bool(wrong)


def _tally(run: Run, reasons: list[Reason]) -> str:
    outcomes = [result.outcome for report in run.devices for result in report.checks]
    codes = [reason.code for reason in reasons]
    others = {
        "failed": codes.count(Code.CHECK_FAILED),
        "missed a floor": codes.count(Code.FLOOR_MISSED),
        "failed as known": codes.count(Code.KNOWN_ISSUE),
        "only warned": codes.count(Code.LENIENT),
        "skipped": outcomes.count("skip"),
        "could not be run": outcomes.count("error"),
    }
    parts = [f"{counted(outcomes.count('pass'), 'check')} passed"]
    parts += [f"{count} {words}" for words, count in others.items() if count]
    has_gpu = any(report.device.kind == "gpu" for report in run.devices)
    devices = counted(len(run.devices), "device") + ("" if has_gpu else "; no GPU tested")
    unfit = [f"unfit as a baseline: {r.message}" for r in reasons if r.code is Code.UNFIT_BASELINE]
    remarks = _known_wrong(run, reasons) + validity.in_headline(reasons) + unfit[:1]
    return "; ".join([f"{', '.join(parts)}, on {devices}", *remarks])
