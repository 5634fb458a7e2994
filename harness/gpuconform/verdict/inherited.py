"""Faults for which the baseline itself was NO-GO. Only accepting them excuses them."""

from collections.abc import Iterator, Sequence

from gpuconform.report.model import CheckResult, DeviceReport, Fault
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import OF_FAILURES, Code, Effect, Reason, Speed, worst_first
from gpuconform.verdict.baselines import BaselineDevice, Match, devices_of, was_rejected
from gpuconform.verdict.device import limits
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers, bounds_of
from gpuconform.verdict.speed import memory_use

_OF_SIZE = (Code.SLOWER, Code.MORE_MEMORY)
_LASTING = (*OF_FAILURES, *_OF_SIZE, Code.CAPABILITY_LOST, Code.LIMIT_LOWERED)
_JUDGED_ANEW = (Code.REQUIREMENT_UNMET, Code.FLOOR_MISSED, Code.HARDWARE_ERROR, Code.DEVICE_DIED)
_ADVICE = "Gate against the last run that was accepted, or accept the fault with a waiver."


def faults_in(reasons: Sequence[Reason]) -> list[Fault]:
    """Return what a run must remember of its gate. A fault outlasts the waiver that covered it."""
    return [
        _fault(reason)
        for reason in reasons
        if reason.effect is Effect.NO_GO or (reason.waived and reason.first_code in _LASTING)
    ]


def still_accepted(reasons: Sequence[Reason]) -> list[Fault]:
    return [_fault(reason) for reason in reasons if reason.accepted]


def accepted_subjects(match: Match) -> set[str | None]:
    acceptances = (earlier.run.info.accepted for earlier in match.baselines[:1])
    return {fault.subject for each in acceptances if each for fault in each.faults}


def accepted(match: Match, speeds: Sequence[Speed], policy: Policy) -> Iterator[Reason]:
    """List the accepted faults that are not mended. The baseline's results are their bounds."""
    for earlier in match.baselines[:1]:
        acceptance = earlier.run.info.accepted
        for fault in acceptance.faults if acceptance else ():
            factor = _factor_now(fault, speeds)
            if _concerns(fault, earlier, match) and not _is_gone(
                fault, earlier, match, policy, factor
            ):
                parts = _standing(fault, earlier.report)
                yield Reason(
                    Code.FAULT_ACCEPTED,
                    Effect.NOTE,
                    fault.message,
                    match.device.id,
                    fault.subject,
                    factor=factor,
                    inherited=fault.code,
                    accepted=fault.accepted,
                    sub_cases=fault.sub_cases,
                    bounds=bounds_of(parts, None)
                    | ({"factor": fault.factor} if fault.factor else {}),
                )


def _fault(reason: Reason) -> Fault:
    return Fault(
        code=reason.first_code,
        message=reason.message,
        device=reason.device,
        subject=reason.subject,
        factor=reason.factor,
        accepted=reason.accepted or reason.waived,
        sub_cases=reason.sub_cases,
    )


def _factor_now(fault: Fault, speeds: Sequence[Speed]) -> float | None:
    ratio = next((s.ratio for s in speeds if s.id == fault.subject and s.judged), 1.0)
    return fault.factor and fault.factor * (ratio if fault.code == Code.SLOWER else 1)


def remaining(
    match: Match, speeds: Sequence[Speed], policy: Policy, waivers: Waivers
) -> Iterator[Reason]:
    """Yield each fault of the rejected baselines that the candidate does not show to be gone."""
    device, seen = match.device, set()
    for earlier in (each for each in match.baselines if was_rejected(each.run)):
        recorded = earlier.run.info.verdict
        assert recorded
        if not recorded.faults:
            message = f"the baseline was rejected, and has lost its reasons: {recorded.headline}"
            yield Reason(Code.FAULT_REMAINS, Effect.INCONCLUSIVE, message, device.id, None, _ADVICE)
        for fault in (each for each in recorded.faults if not each.accepted):
            if (fault.code, fault.subject) in seen or not _concerns(fault, earlier, match):
                continue
            seen.add((fault.code, fault.subject))
            factor = _factor_now(fault, speeds)
            if _is_gone(fault, earlier, match, policy, factor):
                continue
            lead = "the baseline was NO-GO, and its fault remains: "
            message = lead + fault.message.removeprefix(lead)
            reason = Reason(Code.FAULT_REMAINS, Effect.NO_GO, message, device.id, fault.subject)
            reason.advice, reason.factor, reason.inherited = _ADVICE, factor, fault.code
            results = [each for each in match.report.checks if each.id == fault.subject]
            failures = [part for each in results for part in failing_parts(each)]
            standing = [part for part in failures if not part.known_issue] or failures[:1]
            standing = standing or results * (fault.code not in _OF_SIZE)
            weighed = [waivers.apply(reason, device, part) for part in standing]
            yield worst_first(weighed or [waivers.apply(reason, device)])[0]


def _standing(fault: Fault, report: DeviceReport) -> list[CheckResult]:
    """Return the failures that are the fault's, and not those that its check had before."""
    results = [each for each in report.checks if each.id == fault.subject]
    parts = [part for each in results for part in failing_parts(each)]
    is_told = fault.accepted and fault.sub_cases
    return [part for part in parts if not is_told or (part.sub_case or "") in fault.sub_cases]


def _concerns(fault: Fault, earlier: BaselineDevice, match: Match) -> bool:
    if fault.code == Code.DEVICE_VANISHED:
        is_first = match.report is match.run.devices[0]
        return is_first and len(devices_of(match.run)) <= len(devices_of(earlier.run))
    return fault.code not in _JUDGED_ANEW and fault.device == earlier.report.device.id


def _is_gone(
    fault: Fault, earlier: BaselineDevice, match: Match, policy: Policy, factor: float | None
) -> bool:
    outcomes = [result.outcome for result in match.report.checks if result.id == fault.subject]
    if fault.code in OF_FAILURES:
        return not _standing(fault, match.report)
    if fault.code == Code.NUMERIC_DRIFT and fault.accepted:
        return True  # The new bits are the baseline's now.
    if fault.code == Code.CHECK_NOW_SKIPPED:
        return "skip" not in outcomes
    if fault.code == Code.SLOWER:
        return factor is not None and factor <= policy.speed.of(str(fault.subject)).slow_ratio
    # The rest are gone if going back to the baseline would lose as much again.
    now = BaselineDevice(match.run, match.report, earlier.same_machine)
    regained = [
        *limits.losses(now, earlier.report.device, policy),
        *limits.lost_links(match.report, earlier.report),
        *memory_use.growth([match.report], earlier.report, policy.memory_growth_bytes),
    ]
    return any(r.subject == fault.subject and r.effect is Effect.NO_GO for r in regained)
