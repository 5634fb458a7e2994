"""A verdict's reasons for a reader: merged over devices, with the evidence beside them."""

import os
import shlex
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec

from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.states import Tone
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import part_named
from gpuconform.report.text import clipped, listed, pairs
from gpuconform.report.values import show_arguments
from gpuconform.report.verdict import Cause, Effect, Reason
from gpuconform.views.content.document import Finding

GATE_LABELS = {effect: effect.value for effect in Effect}
RUN_LABELS = GATE_LABELS | {Effect.NO_GO: "fail"}
BLOCKING = (Effect.NO_GO, Effect.INCONCLUSIVE)
_TONES: dict[Effect, Tone] = {
    Effect.NO_GO: "bad",
    Effect.INCONCLUSIVE: "warn",
    Effect.WARNING: "warn",
    Effect.NOTE: "muted",
}
_BLOCKING_BEFORE_A_WARNING = 2
_LONGEST_FACT = 2000
_MOST_SUBJECTS = 12
_Failures = dict[tuple[str | None, str | None], CheckResult]


def replay_command(
    folder: Path,
    check_id: str,
    device_id: str,
    sub_case: str | None = None,
    disruptive: bool = False,
) -> str:
    only = [f"--sub-case={sub_case}"] if sub_case else []
    only += ["--disruptive"] * disruptive
    return shlex.join([_program(), "replay", str(folder), check_id, "--device", device_id, *only])


@cache
def _program() -> str:
    """Under tox, and from an environment that is not active, the user's PATH lacks our name."""
    script = Path(sys.executable).with_name("gpuconform")
    is_found = "TOX_ENV_DIR" not in os.environ and shutil.which(script.name)
    return script.name if is_found or not script.exists() else str(script)


def evidence(result: CheckResult) -> dict[str, str]:
    """Return what explains an outcome, by label."""
    facts = {
        "Failed sub-cases": "; ".join(filter(None, (case.name for case in result.sub_cases))),
        "Input": show_arguments(result.counterexample or {}),
        "Expected": result.expected,
        "Actual": result.actual,
        "Clause": result.clause,
        "Recurrence": result.recurrence,
    }
    return {label: clipped(text, _LONGEST_FACT) for label, text in facts.items() if text}


def findings(
    reasons: list[Reason], run: Run | None = None, labels: Mapping[Effect, str] = GATE_LABELS
) -> list[Finding]:
    """Merge the reasons about one subject. ``run`` gives the evidence for the first device."""
    alike = defaultdict(list)
    for reason in reasons:
        # Across runners, a message names its runner and device itself.
        is_local = reason.subject and reason.device and not reason.runners
        topic = reason.subject if is_local else reason.message
        alike[reason.effect, reason.code, topic, reason.waived].append(reason)
    failures = _failures(run) if run else {}
    merged = []
    for group in alike.values():
        first = group[0]
        facts, command = _explain(first, failures, run) if run else ({}, None)
        advice = {
            "Waived": first.waived,
            "Fault": first.accepted,
            "Advice": first.advice,
        }
        facts = facts | {label: text for label, text in advice.items() if text}
        label, tone = "accepted" if first.accepted else labels[first.effect], _TONES[first.effect]
        places = _places([reason for reason in group if reason.message == first.message])
        similar = [reason for reason in group if reason.message != first.message]
        merged.append(Finding(first, label, tone, places, similar, facts, command))
    return merged


def by_cause(
    causes: Sequence[Cause],
    reasons: list[Reason],
    run: Run | None = None,
    labels: Mapping[Effect, str] = GATE_LABELS,
    excused: Sequence[Cause] = (),
) -> list[Finding]:
    """Give a finding for each cause, and one for each other thing that checks say."""
    told = {Effect.NO_GO} if causes else set()
    others = [each for each in reasons if each.effect not in told and not each.accepted]
    found = [_of_cause(cause, run, labels) for cause in (*causes, *excused)]
    found += _said_once(findings(others, run, labels))
    return sorted(found, key=lambda finding: list(Effect).index(finding.reason.effect))


def _said_once(found: list[Finding]) -> Iterator[Finding]:
    alike = defaultdict(list)
    for each in found:
        reason = each.reason
        said = reason.message.replace(reason.subject, "", 1) if reason.subject else reason.message
        alike[reason.effect, reason.code, reason.waived, said].append(each)
    for first, *others in alike.values():
        subjects = [str(each.reason.subject) for each in (first, *others)]
        yield replace(
            first,
            places=list(dict.fromkeys(name for each in (first, *others) for name in each.places)),
            similar=first.similar + [r for each in others for r in (each.reason, *each.similar)],
            facts=first.facts | ({"Shown by": listed(subjects, _MOST_SUBJECTS)} if others else {}),
            alike=len(subjects),
        )


def _of_cause(cause: Cause, run: Run | None, labels: Mapping[Effect, str]) -> Finding:
    lead = cause.reasons[0]
    first = findings([each for each in cause.reasons if each.message == lead.message], run, labels)[
        0
    ]
    bounds = [f"{each.subject}: {pairs(each.bounds)}" for each in cause.reasons if each.bounds]
    facts = {
        "Shown by": listed(cause.subjects, _MOST_SUBJECTS) if cause.subjects[1:] else None,
        "Symptom": lead.message if cause.known else None,
        "Upstream": cause.link,
        "Fixed in": cause.fixed_in,
        "Workaround": cause.workaround,
        **first.facts,
        "Bounds": "; ".join(dict.fromkeys(bounds)),
    }
    found = replace(first, reason=msgspec.structs.replace(lead, waiver=cause.waiver), cause=cause)
    if lead.effect is Effect.NOTE and not lead.accepted:
        found = replace(found, label="known")
    if cause.parts:
        parts = [_of_cause(part, run, labels) for part in cause.parts]
        return replace(found, places=_places(cause.reasons), facts={}, command=None, parts=parts)
    similar = [each for each in cause.reasons if each.message != lead.message]
    return replace(found, similar=similar, facts={k: text for k, text in facts.items() if text})


def shortlist(found: list[Finding], count: int) -> list[Finding]:
    """Choose what to show in little room, keeping the order.

    The causes of a NO-GO go in first. Then the first of each kind goes in before the second of
    any, so that a hundred doubts about speed do not hide a lost result. Notes take what is left.
    """
    seen: Counter[tuple[Effect, str]] = Counter()
    ranks = []
    for position, finding in enumerate(found):
        effect = finding.reason.effect
        code = finding.reason.code
        repeats = seen[effect, code]
        seen[effect, code] += 1
        minor = effect is Effect.NOTE or (repeats > 0 and effect not in BLOCKING)
        turn = repeats + (0 if effect in BLOCKING else _BLOCKING_BEFORE_A_WARNING)
        ranks.append((minor, 0 if finding.is_cause else turn, position))
    chosen = sorted(position for *_, position in sorted(ranks)[:count])
    return [found[position] for position in chosen]


def left_out(found: list[Finding], shown: list[Finding]) -> str:
    """Say how many findings of each weight a shortlist lacks."""
    counts = Counter(f.label for f in found) - Counter(f.label for f in shown)
    parts = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    return f"… and {counts.total():,} more ({parts})" if counts else ""


def _places(reasons: list[Reason]) -> list[str]:
    names = (name for reason in reasons for name in reason.runners or [reason.device or ""])
    return list(dict.fromkeys(filter(None, names)))


def _failures(run: Run) -> _Failures:
    return {
        (report.device.id, result.id): result
        for report in run.devices
        for result in report.checks
        if result.outcome in FAILING
    }


def _explain(reason: Reason, failures: _Failures, run: Run) -> tuple[dict[str, str], str | None]:
    """Return the evidence for a reason about a failed check, and the command that repeats it."""
    result = failures.get((reason.device, reason.subject))
    if result is None or reason.device is None:
        return {}, None
    # Beside other failures of the check, a replay must repeat just the one that is meant.
    only = reason.sub_case if len(result.sub_cases) > 1 else None
    part = (only and part_named(result, only)) or result
    meant = {"Failed sub-cases": clipped("; ".join(filter(None, reason.sub_cases)), _LONGEST_FACT)}
    facts = evidence(result) | evidence(part) | (meant if any(reason.sub_cases) else {})
    return facts, replay_command(
        run.folder, result.id, reason.device, only, run.info.selection.disruptive
    )
