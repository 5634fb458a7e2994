"""The verdict table: what each pair of outcomes of one check or sub-case means."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from gpuconform.report.model import FAILING, OF_THE_SET_UP, CheckResult, ProfileName
from gpuconform.report.sub_cases import part_named
from gpuconform.report.verdict import Code, Effect
from gpuconform.verdict.baselines import Match, best_of, lacked_free_memory
from gpuconform.verdict.failures import (
    examples_differ,
    fails_otherwise,
    how_worse,
    says_otherwise,
    went_further,
)
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import known_issue_for
from gpuconform.verdict.wording import OUR_FAULT, what_happened


class Transition(NamedTuple):
    code: Code
    effect: Effect
    text: str
    """What follows the name of the check in a message."""
    advice: str | None = None


def precedent(old: CheckResult, new: CheckResult, part: CheckResult) -> CheckResult | None:
    """Return how a baseline fared in one part of a candidate's result."""
    if not new.sub_cases or old.outcome in ("skip", "error"):
        return old
    if new.is_users and part.sub_case and not (old.sub_cases or old.passed_sub_cases):
        if old.outcome in FAILING or part.outcome == "skip":
            return None  # The baseline does not show how this part fared.
    elif old.outcome in FAILING and not old.sub_cases:
        # It stopped at its first failure, so only the candidate's first can be held against it.
        return old if part.sub_case == (new.sub_case or "") else part
    return part_named(old, part.sub_case or "")


def fittest(results: Sequence[CheckResult], new: CheckResult) -> CheckResult | None:
    """Choose among several baselines. The same failure in any of them is not a new one."""
    if len(results) < 2:
        return results[0] if results else None

    def fitness(old: CheckResult) -> tuple[bool, ...]:
        both_fail = old.outcome in FAILING and new.outcome in FAILING
        is_alike = both_fail and not (how_worse(old, new) or fails_otherwise(old, new))
        return (
            old.revision == new.revision,
            is_alike and not says_otherwise(old, new),
            is_alike,
            old.outcome == "pass",
            old.outcome in FAILING,
            old.outcome != "error",
            old.recurrence != "intermittent",
            old.fingerprints == new.fingerprints,
        )

    return best_of(results, fitness)[0]


class Table:
    """The table as it applies to one device."""

    def __init__(self, match: Match, baseline_failed: bool) -> None:
        """``baseline_failed`` says that the old driver was tried, and left no usable results."""
        self._match = match
        self._baseline_failed = baseline_failed
        self._same_seed = all(b.run.info.seed == match.run.info.seed for b in match.baselines)
        runs = [match.run, *(earlier.run for earlier in match.baselines)]
        depths = [get_args(ProfileName).index(run.info.profile) for run in runs]
        self._is_deeper = depths[0] > max(depths[1:], default=0)
        """A deeper profile draws more programs, and a check that passed has not named its own."""

    def look_up(self, olds: Sequence[CheckResult], new: CheckResult) -> Transition | None:
        old = fittest(olds, new)
        if new.outcome == "error":
            return _own_error(what_happened(new))
        if old and old.outcome == "error" and old.revision == new.revision:
            return _own_error(f"has no precedent: in the baseline, it {what_happened(old)}")
        if lacked_free_memory(new):
            text = "is skipped: another process holds the memory that it needs"
            return Transition(Code.MEMORY_TAKEN, Effect.INCONCLUSIVE, text, "Run on a free device.")
        if new.outcome == "skip":
            return _newly_skipped(old, new) if old and old.outcome != "skip" else None
        if new.outcome == "pass":
            return None
        if old is None:
            return self._without_precedent(new, "has no baseline result")
        if old.revision != new.revision:
            return self._without_precedent(new, "was revised since the baseline")
        if old.outcome == "skip":
            return self._without_precedent(new, "was skipped in the baseline")
        return self._after_run(olds, old, new)

    def _after_run(
        self, olds: Sequence[CheckResult], old: CheckResult, new: CheckResult
    ) -> Transition | None:
        if old.outcome == "pass":
            return self._regression(Code.CHECK_REGRESSED, "passed, and now", old, new)
        if worse := how_worse(old, new):
            return self._regression(Code.CHECK_WORSENED, f"got worse ({worse}), and now", old, new)
        if other := fails_otherwise(old, new):
            lead = f"fails in another way ({other}), and now"
            if self._is_known_of_both(new):
                return Transition(Code.KNOWN_ISSUE, Effect.WARNING, f"{lead} {what_happened(new)}")
            return self._regression(Code.CHECK_WORSENED, lead, old, new)
        if says_otherwise(old, new):
            text = f"failed in the baseline too, but with other output: now it {what_happened(new)}"
            advice = "Mend it on the old driver, or name its `junit` file so that each test counts."
            return Transition(Code.FAILS_OTHERWISE, Effect.INCONCLUSIVE, text, advice)
        if not _became_steady(olds, old, new):
            return None
        lead = "failed only now and then, and now steadily"
        if self._is_known_of_both(new):
            return Transition(Code.KNOWN_ISSUE, Effect.WARNING, f"{lead} {what_happened(new)}")
        return self._regression(Code.CHECK_WORSENED, lead, old, new)

    def _without_precedent(self, new: CheckResult, why: str) -> Transition:
        if known := self._is_known_of_both(new):
            text = f"{why}, and fails as a known issue of both drivers: {known}"
            return Transition(Code.KNOWN_ISSUE, Effect.NOTE, text)
        text = f"{why}, and {what_happened(new)}"
        if self._baseline_failed and not known_issue_for(new, self._match.device, Policy()):
            return Transition(Code.CHECK_FAILED, Effect.NO_GO, text)
        advice = "Run it on the old driver too, or waive it if the fault is not new."
        return Transition(Code.NEW_CHECK_FAILS, Effect.INCONCLUSIVE, text, advice)

    def _is_known_of_both(self, new: CheckResult) -> str | None:
        """Return the reason of the shipped known issue that both drivers have, if there is one."""
        match = self._match
        if match.baselines and known_issue_for(new, match.latest.report.device, Policy()):
            return known_issue_for(new, match.device, Policy())
        return None

    def _regression(self, code: Code, lead: str, old: CheckResult, new: CheckResult) -> Transition:
        """A failure on inputs that the baseline never saw may be luck of the draw."""
        text = f"{lead} {what_happened(new)}"
        other_inputs = (
            (not self._same_seed and old.examples is not None)
            or examples_differ(old.examples, new.examples)
            or (old.outcome == "pass" and went_further(old.examples, new.examples))
            or (old.outcome == "pass" and self._is_deeper and old.examples and new.sub_case)
        )
        if not other_inputs:
            return Transition(code, Effect.NO_GO, text)
        text += " (the two sides did not see the same examples)"
        advice = "Replay the failure on the old driver, to see whether it is new."
        return Transition(Code.EXAMPLES_DIFFER, Effect.INCONCLUSIVE, text, advice)


def _own_error(text: str) -> Transition:
    return Transition(Code.OWN_ERROR, Effect.INCONCLUSIVE, text, OUR_FAULT)


def _newly_skipped(old: CheckResult, new: CheckResult) -> Transition:
    regressed = old.outcome == "pass" and old.revision == new.revision
    effect = Effect.NO_GO if regressed and new.missing not in OF_THE_SET_UP else Effect.INCONCLUSIVE
    text = f"{'passed' if regressed else 'ran'}, and now {what_happened(new)}"
    return Transition(Code.CHECK_NOW_SKIPPED, effect, text)


def _became_steady(olds: Sequence[CheckResult], old: CheckResult, new: CheckResult) -> bool:
    """A hang is never run again, so it counts as steady."""
    if old.recurrence == "intermittent":
        return new.recurrence != "intermittent"
    passed_once = any(o.outcome == "pass" and o.revision == new.revision for o in olds)
    return passed_once and (new.recurrence == "steady" or new.outcome == "timeout")
