"""The reasons for a NO-GO, grouped by their cause and ranked by the harm that it does."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Cause, Code, Effect, Harm, Reason
from gpuconform.verdict.baselines import Match
from gpuconform.verdict.failures import harm_of
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import known_issues
from gpuconform.verdict.policy.waivers import waiver_for
from gpuconform.verdict.wording import naming, what_happened

_OF_FAILURES = (Code.CHECK_REGRESSED, Code.CHECK_WORSENED, Code.CHECK_FAILED)
_HARMS: dict[str, Harm] = {
    **dict.fromkeys((*_OF_FAILURES, Code.NUMERIC_DRIFT), Harm.WRONG_RESULTS),
    **dict.fromkeys((Code.CAPABILITY_LOST, Code.LIMIT_LOWERED), Harm.LOST_FEATURE),
    **dict.fromkeys((Code.CHECK_NOW_SKIPPED, Code.CHECK_MISSING), Harm.LOST_FEATURE),
    **dict.fromkeys((Code.SLOWER, Code.MORE_MEMORY, Code.FLOOR_MISSED), Harm.SLOWDOWN),
}


class _Symptom(NamedTuple):
    """A reason, or as much of it as has one cause."""

    reason: Reason
    harm: Harm
    device: DeviceInfo | None = None
    parts: Sequence[CheckResult] = ()
    issue: Exemption | None = None

    @property
    def key(self) -> Hashable:
        """Without a known issue, one area's failures, or one kind of loss, go together."""
        reason = self.reason
        driver = self.device and (self.device.family, self.device.driver_version)
        if self.issue:
            return driver, self.issue.reason
        if self.harm is Harm.MACHINE:
            return reason.code, reason.subject or reason.message
        check = str(reason.subject)
        topic = check if self.harm is Harm.OWN_WORK else check.partition(".")[0]
        return driver, self.harm, topic if self.parts else (reason.inherited or reason.code)


def causes_of(reasons: Sequence[Reason], run: Run, matches: Sequence[Match] = ()) -> list[Cause]:
    """Among causes of one harm, that which shows in the most checks comes first."""
    by_device = {match.device.id: match for match in matches}
    by_device = by_device or {report.device.id: Match(run, report) for report in run.devices}
    groups = defaultdict(list)
    for reason in (each for each in reasons if each.effect is Effect.NO_GO):
        for symptom in _symptoms(reason, by_device.get(reason.device or "")):
            groups[symptom.key].append(symptom)
    causes = map(_cause, groups.values())
    return sorted(causes, key=lambda cause: (cause.harm.rank, -len(cause.subjects)))


def _symptoms(reason: Reason, match: Match | None) -> Iterator[_Symptom]:
    code = reason.inherited or reason.code
    if match is None or code not in _HARMS:
        yield _Symptom(reason, Harm.MACHINE)
        return
    result = next((each for each in match.report.checks if each.id == reason.subject), None)
    failing = failing_parts(result) if result and code in _OF_FAILURES else []
    failing = [p for p in failing if not reason.sub_cases or (p.sub_case or "") in reason.sub_cases]
    if not failing:
        is_own = result.is_users if result else str(reason.subject).startswith("custom.command[")
        yield _Symptom(reason, Harm.OWN_WORK if is_own else _HARMS[code], match.device)
    by_issue = defaultdict(list)
    for part in failing:
        by_issue[_issue_of(part, match)].append(part)
    for issue, parts in by_issue.items():
        parts.sort(key=lambda part: harm_of(part).rank)
        own = reason
        if len(by_issue) > 1:
            names = [part.sub_case for part in parts if part.sub_case]
            message = f"{naming(parts)} {what_happened(parts[0])}"
            own = replace(reason, message=message, sub_case=parts[0].sub_case, sub_cases=names)
        yield _Symptom(own, harm_of(parts[0]), match.device, parts, issue)


def _issue_of(part: CheckResult, match: Match) -> Exemption | None:
    """An issue that the old driver lacks explains a regression better than one that it had."""
    covering = (e for e in known_issues() if not e.skip and e.covers(part.id, match.device, part))
    olds = [earlier.report.device for earlier in match.baselines]
    return min(covering, key=lambda issue: any(map(issue.covers_device, olds)), default=None)


def _cause(symptoms: list[_Symptom]) -> Cause:
    """A program that someone wrote leads, as it is easier to read than a generated one."""
    symptoms.sort(key=lambda s: (s.harm.rank, ".generated[" in str(s.reason.subject)))
    first, reasons = symptoms[0], [each.reason for each in symptoms]
    issues = [each.issue for each in symptoms if each.issue]
    return Cause(
        harm=first.harm,
        summary=issues[0].reason if issues else first.reason.message,
        known=bool(issues),
        link=next((issue.link for issue in issues if issue.link), None),
        fixed_in=next((issue.fixed_in for issue in issues if issue.fixed_in), None),
        workaround=next((issue.workaround for issue in issues if issue.workaround), None),
        subjects=list(dict.fromkeys(reason.subject for reason in reasons if reason.subject)),
        waiver=_waiver(symptoms),
        reasons=[replace(reason, waiver=None) for reason in reasons],
    )


def _waiver(symptoms: list[_Symptom]) -> str | None:
    reasons = [each.reason for each in symptoms]
    if not all(reason.waiver for reason in reasons):
        return None
    devices = [each.device for each in symptoms if each.device]
    parts = [part for each in symptoms for part in each.parts]
    if not (devices and (parts or symptoms[1:])):
        return reasons[0].waiver
    factors = [reason.factor for reason in reasons if reason.factor]
    factor = max(factors) if len(factors) == len(reasons) else None
    return waiver_for([str(reason.subject) for reason in reasons], devices, parts, factor)
