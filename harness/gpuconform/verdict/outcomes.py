"""The verdict table: what each pair of outcomes of one check means."""

from collections import defaultdict
from collections.abc import Iterator

from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, DeviceVerdict, Effect, Reason
from gpuconform.verdict import soundness
from gpuconform.verdict.failures import examples_differ, how_worse, went_further
from gpuconform.verdict.matching import Match
from gpuconform.verdict.waivers import Waivers
from gpuconform.verdict.wording import what_happened

ResultPair = tuple[CheckResult, CheckResult]


class OutcomeComparison:
    """Goes through one device's checks, and fills in the lists of its verdict."""

    def __init__(self, match: Match, verdict: DeviceVerdict, waivers: Waivers) -> None:
        self._match = match
        self._verdict = verdict
        self._waivers = waivers
        self._same_seed = all(b.run.info.seed == match.run.info.seed for b in match.baselines)
        self.passed_on_both: list[ResultPair] = []

    def reasons(self) -> Iterator[Reason]:
        earlier = _results_by_id(self._match)
        for new in self._match.report.checks:
            old = _counterpart(earlier.pop(new.id, []), new)
            if old and old.outcome == new.outcome == "pass" and old.revision == new.revision:
                self._verdict.compared += 1
                self.passed_on_both.append((old, new))
            elif reason := self._judge(old, new):
                yield reason
        expected = self._match.run.info.expected_checks.get(self._match.device.backend)
        if expected is not None:
            self._verdict.retired = sorted(earlier.keys() - set(expected))
        yield from self._other_examples()

    def _judge(self, old: CheckResult | None, new: CheckResult) -> Reason | None:
        device = self._match.device
        if new.outcome == "error":
            return soundness.own_error(new, device.id)
        if old and old.outcome == "error" and old.revision == new.revision:
            return soundness.own_error(old, device.id, where="in the baseline, ")
        if soundness.lacked_free_memory(new):
            reason = soundness.memory_taken(new, device.id, Effect.INCONCLUSIVE)
            return self._waivers.apply(reason, device, new)
        found = self._transition(old, new)
        if found is None and new.outcome in FAILING:
            self._waivers.covering(new.id, device, new)  # It still keeps `run` green.
        return found and self._waivers.apply(found, device, new)

    def _transition(self, old: CheckResult | None, new: CheckResult) -> Reason | None:
        if old is None:
            if self._is_new_in_the_suite(new):
                self._verdict.added.append(new.id)
            return self._without_precedent(new, "has no baseline result")
        same_revision = old.revision == new.revision
        if same_revision:
            self._verdict.compared += 1
        else:
            self._verdict.revised.append(new.id)
        if new.outcome == "skip":
            return None if old.outcome == "skip" else self._newly_skipped(old, new)
        if not same_revision:
            return self._without_precedent(new, "was revised since the baseline")
        if old.outcome == "skip":
            return self._without_precedent(new, "was skipped in the baseline")
        if old.outcome == "pass":
            return self._regression(Code.CHECK_REGRESSED, "passed, and now", old, new)
        return self._after_failure(old, new)

    def _is_new_in_the_suite(self, new: CheckResult) -> bool:
        """A result may also be lacking because the baseline stopped early, or had no device."""
        if not self._match.baselines:
            return False
        expected = self._match.latest.run.info.expected_checks
        return new.id not in expected.get(self._match.device.backend, ())

    def _without_precedent(self, new: CheckResult, why: str) -> Reason | None:
        if new.outcome not in FAILING:
            return None
        advice = "Run it on the old driver too, or waive it if the fault is not new."
        text = f"{why}, and {what_happened(new)}"
        return self._reason(Code.NEW_CHECK_FAILS, Effect.INCONCLUSIVE, new, text, advice)

    def _newly_skipped(self, old: CheckResult, new: CheckResult) -> Reason:
        regressed = old.outcome == "pass" and old.revision == new.revision
        effect = Effect.NO_GO if regressed else Effect.INCONCLUSIVE
        text = f"{'passed' if regressed else 'ran'}, and now {what_happened(new)}"
        return self._reason(Code.CHECK_NOW_SKIPPED, effect, new, text)

    def _after_failure(self, old: CheckResult, new: CheckResult) -> Reason | None:
        if new.outcome == "pass":
            self._verdict.mended.append(new.id)
            return None
        if worse := how_worse(old, new):
            return self._regression(Code.CHECK_WORSENED, f"got worse ({worse}), and now", old, new)
        self._verdict.already_failing.append(new.id)
        return None

    def _regression(self, code: Code, lead: str, old: CheckResult, new: CheckResult) -> Reason:
        """A failure on inputs that the baseline never saw may be luck of the draw."""
        text = f"{lead} {what_happened(new)}"
        other_inputs = (
            (not self._same_seed and old.examples is not None)
            or examples_differ(old.examples, new.examples)
            or (old.outcome == "pass" and went_further(old.examples, new.examples))
        )
        if not other_inputs:
            return self._reason(code, Effect.NO_GO, new, text)
        text += " (the two sides did not see the same examples)"
        advice = "Replay the failure on the old driver, to see whether it is new."
        return self._reason(Code.EXAMPLES_DIFFER, Effect.INCONCLUSIVE, new, text, advice)

    def _other_examples(self) -> Iterator[Reason]:
        ids = [
            new.id
            for old, new in self.passed_on_both
            if old.examples and new.examples and old.examples.digest != new.examples.digest
        ]
        if ids:
            message = f"{counted(len(ids), 'check')} passed on other examples: {listed(ids)}"
            yield Reason(Code.EXAMPLES_DIFFER, Effect.WARNING, message, self._match.device.id)

    def _reason(
        self, code: Code, effect: Effect, new: CheckResult, text: str, advice: str | None = None
    ) -> Reason:
        return Reason(code, effect, f"{new.id} {text}", self._match.device.id, new.id, advice)


def _results_by_id(match: Match) -> dict[str, list[CheckResult]]:
    results = defaultdict(list)
    for earlier in match.baselines:
        for result in earlier.report.checks:
            results[result.id].append(result)
    return results


def _counterpart(results: list[CheckResult], new: CheckResult) -> CheckResult | None:
    """Choose among several baselines. A failure that any of them had is not a new one."""
    if len(results) < 2:
        return results[0] if results else None

    def fitness(old: CheckResult) -> tuple[bool, ...]:
        both_fail = old.outcome in FAILING and new.outcome in FAILING
        return (
            old.revision == new.revision,
            both_fail and not how_worse(old, new),
            both_fail,
            old.outcome == "pass",
            old.outcome in FAILING,
            old.outcome != "error",
            old.fingerprints == new.fingerprints,
        )

    return max(results, key=fitness)
