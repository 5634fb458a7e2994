"""The reasons for a NO-GO, grouped by their cause and ranked by the harm that it does."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.model import CheckResult
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import OF_FAILURES, Cause, Code, Effect, Harm, Reason
from gpuconform.verdict.baselines import Match
from gpuconform.verdict.failures import harm_of
from gpuconform.verdict.policy.exemption import Exemption, names
from gpuconform.verdict.policy.rules import known_issues
from gpuconform.verdict.policy.waivers import joined, waiver_for
from gpuconform.verdict.wording import naming, what_happened

MOST_GROUPS = 10
_MOST_NAMED = 4
_LEADS: dict[str, str] = {
    Code.CHECK_REGRESSED: "passed, and now ",
    Code.CHECK_WORSENED: "got worse, and now ",
}


class _Symptom(NamedTuple):
    """A reason, or as much of it as has one cause."""

    reason: Reason
    harm: Harm
    issue: Exemption | None = None
    driver: tuple[str, str] | None = None
    status: str | None = None
    """The error with which a valid call was refused."""
    is_unchecked_call: bool = False
    """Whether it is a crash or a hang that only an invalid call meets."""

    @property
    def key(self) -> Hashable:
        """Without a known issue: one error, one area's failures, or one kind of loss."""
        reason, subject = self.reason, str(self.reason.subject)
        if self.harm is Harm.MACHINE or reason.code is Code.OUTLIER:
            return reason.code, reason.message
        topic: Hashable = reason.first_code
        if self.harm is Harm.OWN_WORK:
            topic = subject
        elif reason.first_code in OF_FAILURES:
            topic = self.status or subject.partition(".")[0]
        cause = self.issue.reason if self.issue else (self.harm, topic)
        return self.driver, reason.accepted, self.is_unchecked_call, cause


def causes_of(reasons: Iterable[Reason], run: Run, matches: Sequence[Match] = ()) -> list[Cause]:
    """Group the reasons of a run or a gate. Each is told its ``causes``, for a fleet to go by."""
    by_device = {report.device.id: Match(run, report) for report in run.devices}
    by_device |= {match.device.id: match for match in matches}
    symptoms = []
    for reason in reasons:
        match = by_device.get(reason.device or "")
        own = list(_symptoms(reason, match)) if match else [_Symptom(reason, reason.harm)]
        least_first = sorted(own, key=lambda each: -each.harm.rank)
        reason.causes = {each.issue.reason if each.issue else "": each.harm for each in least_first}
        symptoms += own
    return _ranked(symptoms)


def shared_causes(reasons: Iterable[Reason]) -> list[Cause]:
    """Group the NO-GO reasons of many runners, whose runs are no longer at hand."""
    return _ranked(
        _Symptom(reason, harm, _issue_called(sentence, reason))
        for reason in reasons
        if reason.effect is Effect.NO_GO
        for sentence, harm in (reason.causes or {"": reason.harm}).items()
    )


def one_by_one(causes: Iterable[Cause]) -> Iterator[Cause]:
    """Undo the gathering. Checks that no known issue ties together may have a fault each."""
    for cause in (single for each in causes for single in each.parts or [each]):
        by_check = defaultdict(list)
        for reason in cause.reasons:
            is_apart = not cause.known and reason.first_code in OF_FAILURES
            by_check[is_apart and str(reason.subject).partition("[")[0]].append(reason)
        for own in by_check.values():
            summary = cause.summary if cause.known else own[0].message
            yield replace(cause, summary=summary, subjects=_subjects(own), reasons=own)


def _symptoms(reason: Reason, match: Match) -> Iterator[_Symptom]:
    device = match.device
    driver = device.family, device.driver_version
    result = next((each for each in match.report.checks if each.id == reason.subject), None)
    failing = failing_parts(result) if result and reason.first_code in OF_FAILURES else []
    failing = [p for p in failing if not reason.sub_cases or (p.sub_case or "") in reason.sub_cases]
    if not failing:
        is_own = result.is_users if result else str(reason.subject).startswith("custom.command[")
        is_own = is_own and reason.harm is not Harm.MACHINE
        yield _Symptom(reason, Harm.OWN_WORK if is_own else reason.harm, None, driver)
    by_cause = defaultdict(list)
    for part in failing:
        issue = _issue_of(part, match)
        by_cause[issue.reason if issue else harm_of(part)].append(part)
    for parts in by_cause.values():
        first, own = min(parts, key=lambda part: harm_of(part).rank), reason
        if len(by_cause) > 1:
            lead = _LEADS.get(reason.first_code, "")
            own = replace(
                reason,
                message=f"{naming(parts)} {lead}{what_happened(parts[0])}",
                sub_case=parts[0].sub_case,
                sub_cases=[part.sub_case or "" for part in parts],
                waiver=reason.waiver and waiver_for([first.id], [device], parts),
            )
        signature = first.signature
        status = signature.status if signature and signature.kind == "driver-error" else None
        is_unchecked = first.invalid_input and harm_of(first) is Harm.CRASH
        yield _Symptom(own, harm_of(first), _issue_of(first, match), driver, status, is_unchecked)


def _issue_of(part: CheckResult, match: Match) -> Exemption | None:
    """An issue that the old driver lacks explains a regression better than one that it had."""
    covering = (e for e in known_issues() if e.covers(part.id, match.device, part))
    olds = [earlier.report.device for earlier in match.baselines]
    return min(covering, key=lambda issue: any(map(issue.covers_device, olds)), default=None)


def _issue_called(sentence: str, reason: Reason) -> Exemption | None:
    called = (each for each in known_issues() if each.reason == sentence) if sentence else ()
    return next((each for each in called if names(each.check, str(reason.subject))), None)


def _ranked(symptoms: Iterable[_Symptom]) -> list[Cause]:
    """Among causes of one harm, that which shows in the most checks comes first.

    Crashes that no valid program meets go together, after the others.
    """
    groups = defaultdict(list)
    for symptom in symptoms:
        groups[symptom.key].append(symptom)
    unchecked = [_cause(own) for own in groups.values() if own[0].is_unchecked_call]
    causes = [_cause(own) for own in groups.values() if not own[0].is_unchecked_call]
    causes.sort(key=lambda cause: -len(cause.subjects))
    causes += [_gathered(unchecked, "kinds of invalid call")] if unchecked[1:] else unchecked
    return _fitted(sorted(causes, key=lambda cause: cause.harm.rank))


def _fitted(causes: list[Cause]) -> list[Cause]:
    """Gather the last causes of each harm, the mildest harm first, until a screen holds all."""
    for harm in reversed(Harm):
        excess = len(causes) - MOST_GROUPS
        places = [at for at, cause in enumerate(causes) if cause.harm is harm]
        if excess > 0 and len(last := places[-excess - 1 :]) > 1:
            span = slice(last[0], last[-1] + 1)
            causes[span] = [_gathered(causes[span])]
    return causes


def _gathered(causes: list[Cause], called: str = "causes") -> Cause:
    parts = [part for cause in causes for part in cause.parts or [cause]]
    reasons = [reason for part in parts for reason in part.reasons]
    named = [part.summary.removesuffix(".") for part in parts[:_MOST_NAMED]]
    return Cause(
        harm=parts[0].harm,
        summary=f"{len(parts):,} {called}: {'; '.join(named + ['…'] * (len(parts) > len(named)))}",
        known=all(part.known for part in parts),
        subjects=_subjects(reasons),
        waiver=joined([part.waiver for part in parts]),
        reasons=reasons,
        parts=parts,
    )


def _cause(symptoms: list[_Symptom]) -> Cause:
    """The largest loss leads; or a program that someone wrote, before any generated one."""
    symptoms.sort(
        key=lambda s: (s.harm.rank, -(s.reason.factor or 0), ".generated[" in str(s.reason.subject))
    )
    first, reasons = symptoms[0], [each.reason for each in symptoms]
    issues = [each.issue for each in symptoms if each.issue]
    return Cause(
        harm=first.harm,
        summary=issues[0].reason if issues else first.reason.message,
        known=bool(issues),
        link=next((issue.link for issue in issues if issue.link), None),
        fixed_in=next((issue.fixed_in for issue in issues if issue.fixed_in), None),
        workaround=next((issue.workaround for issue in issues if issue.workaround), None),
        subjects=_subjects(reasons),
        waiver=joined([reason.waiver for reason in reasons]),
        reasons=[replace(reason, waiver=None, causes={}) for reason in reasons],
    )


def _subjects(reasons: Iterable[Reason]) -> list[str]:
    return list(dict.fromkeys(reason.subject for reason in reasons if reason.subject))
