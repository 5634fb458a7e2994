"""Going through one device's checks, each against its results in the baselines."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from gpuconform import areas
from gpuconform.report.model import FAILING, CheckResult, Missing
from gpuconform.report.results import PYTEST_NODE, WHOLE_SUITE
from gpuconform.report.sub_cases import other_names, part_named, parts
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, DeviceVerdict, Effect, Reason
from gpuconform.verdict.baselines import Match
from gpuconform.verdict.checks.outputs import without_comparisons
from gpuconform.verdict.checks.transitions import Table, Transition, fittest, precedent
from gpuconform.verdict.policy.rules import retired_checks
from gpuconform.verdict.policy.waivers import Waivers, waiver_for, with_waiver
from gpuconform.verdict.wording import naming

ResultPair = tuple[CheckResult, CheckResult]


class OutcomeComparison:
    """Yields the reasons that a device's checks give, and fills in the lists of its verdict."""

    def __init__(
        self, match: Match, verdict: DeviceVerdict, waivers: Waivers, did_not_load: bool
    ) -> None:
        self._match = match
        self._verdict = verdict
        self._waivers = waivers
        flaws = [earlier.flaw for earlier in match.baselines]
        self._table = Table(match, all(flaws) if flaws else did_not_load)
        self.passed_on_both: list[ResultPair] = []

    def reasons(self) -> Iterator[Reason]:
        earlier = _results_by_id(self._match)
        results = [*self._match.report.checks, *lost_at_import(self._match)]
        for new in map(without_comparisons, results):
            olds = earlier.pop(new.id, [])
            old = fittest(olds, new)
            if old and old.outcome == new.outcome == "pass" and old.revision == new.revision:
                self._verdict.compared += 1
                self.passed_on_both.append((old, new))
                if old.passed_sub_cases or new.sub_cases:
                    yield from self._judge(olds, new) if new.is_users else ()
                    yield from self._not_run(old, new)
            else:
                found = list(self._judge(olds, new))
                self._list(old, new, has_reason=bool(found))
                yield from found or self._not_run(old, new)
        yield from self._dropped(set(earlier))
        yield from self._other_examples()

    def _judge(self, olds: Sequence[CheckResult], new: CheckResult) -> Iterator[Reason]:
        """Judge each sub-case, and give one reason for those that fared alike."""
        device = self._match.device
        alike: dict[tuple[Code, Effect, str | None], list[tuple[Transition, CheckResult]]] = (
            defaultdict(list)
        )
        for part in parts(new):
            precedents = list(filter(None, (precedent(old, new, part) for old in olds)))
            found = self._table.look_up(precedents, part)
            # A waiver is of use even where the gate has no complaint: it keeps `run` green.
            can_waive = part.outcome in FAILING or part.missing == Missing.QUIRK or found
            waived = self._waivers.covering(new.id, device, part) if can_waive else None
            if found:
                waived = None if found.code is Code.OWN_ERROR else waived
                alike[found.code, found.effect, waived].append((found, part))
        for (*_, waived), group in alike.items():
            (first, part), affected = group[0], [part for _, part in group]
            message = f"{naming(affected)} {first.text}"
            reason = Reason(first.code, first.effect, message, device.id, new.id, first.advice)
            reason.sub_case = part.sub_case or None
            reason.sub_cases = [each.sub_case or "" for each in affected if new.sub_cases]
            if first.effect is Effect.NO_GO and not waived:
                reason.waiver = waiver_for([new.id], [device], affected)
            yield with_waiver(reason, waived)

    def _list(self, old: CheckResult | None, new: CheckResult, has_reason: bool) -> None:
        verdict = self._verdict
        if old is None:
            verdict.added += [new.id] * self._is_new_in_the_suite(new)
        elif old.revision != new.revision:
            verdict.revised.append(new.id)
        elif "error" not in (old.outcome, new.outcome):
            verdict.compared += 1
            if old.outcome in FAILING and not has_reason:
                (verdict.mended if new.outcome == "pass" else verdict.already_failing).append(
                    new.id
                )

    def _is_new_in_the_suite(self, new: CheckResult) -> bool:
        """A result may also be lacking because the baseline stopped early, or ran less."""
        match = self._match
        if not match.baselines or match.latest.run.info.profile != match.run.info.profile:
            return False
        return new.id not in match.latest.run.info.expected_checks.get(match.device.backend, ())

    def _not_run(self, old: CheckResult | None, new: CheckResult) -> Iterator[Reason]:
        """Sub-cases must not go with an old failure that comes sooner, nor with an edited suite."""
        if old is None or old.revision != new.revision or new.outcome in ("skip", "error"):
            return
        comparisons = {output.sub_case for output in old.outputs.values()}
        passed = (name for name in other_names(old, new) if name not in comparisons)
        if lost := [name for name in passed if part_named(new, name) is None]:
            message = f"{new.id} did not reach {counted(len(lost), 'sub-case')} that passed"
            message += f" in the baseline: {listed(lost)}"
            reason = Reason(
                Code.CHECK_MISSING, Effect.INCONCLUSIVE, message, self._verdict.id, new.id
            )
            yield self._waivers.apply(reason, self._match.device, new)

    def _dropped(self, only_in_baseline: set[str]) -> Iterator[Reason]:
        device = self._match.device
        expected = self._match.run.info.expected_checks.get(device.backend, only_in_baseline)
        gone = only_in_baseline.difference(expected)
        gone -= moved_to_a_device(self._match, gone)
        self._verdict.retired = sorted(gone & retired_checks().keys())
        by_waiver = defaultdict(list)
        for check_id in sorted(gone - retired_checks().keys()):
            by_waiver[self._waivers.covering_absence(check_id, device)].append(check_id)
        for waived, ids in by_waiver.items():
            message = (
                f"the candidate lacks {counted(len(ids), 'check')} of the baseline: {listed(ids)}"
            )
            advice = 'Restore them, or waive your own with outcome = "missing".'
            reason = Reason(Code.CHECK_DROPPED, Effect.INCONCLUSIVE, message, device.id)
            yield with_waiver(replace(reason, advice=advice, subjects=ids), waived)

    def _other_examples(self) -> Iterator[Reason]:
        ids = [
            new.id
            for old, new in self.passed_on_both
            if old.examples and new.examples and old.examples.digest != new.examples.digest
        ]
        if ids:
            message = f"{counted(len(ids), 'check')} passed on other examples: {listed(ids)}"
            yield Reason(Code.EXAMPLES_DIFFER, Effect.WARNING, message, self._match.device.id)


def _results_by_id(match: Match) -> dict[str, list[CheckResult]]:
    """The crashes of a broken run excuse nothing, so they are left out."""
    broken = (result for each in match.baselines if each.flaw for result in each.report.checks)
    unfit = {id(result) for result in broken if result.outcome in ("crash", "timeout")}
    results = match.earlier_results.copy()
    for name, olds in match.earlier_results.items():
        if unfit or olds[1:] or olds[0].outcome != "pass":
            results[name] = [without_comparisons(old) for old in olds if id(old) not in unfit]
    return results


def moved_to_a_device(match: Match, gone: Collection[str]) -> set[str]:
    """Return the host's tests that now run only on the other devices, and are judged there."""
    expected = match.run.info.expected_checks
    if match.device.backend != "host":
        return set()
    own = {name for name in gone if name.partition(".")[0] in areas.reading("custom")}
    return {name for name in own if any(name in listed for listed in expected.values())}


def lost_at_import(match: Match) -> Iterator[CheckResult]:
    """Give each test of the baseline the outcome of its file, if that now skips or fails whole."""
    if not match.baselines:
        return
    present = {result.id for result in match.report.checks}
    wholes = [r for r in match.report.checks if r.id.endswith("]") and ".import[" in r.id]
    for whole in wholes:
        place = whole.details.get(PYTEST_NODE)
        for old in match.latest.report.checks:
            node = str(old.details.get(PYTEST_NODE, ""))
            is_inside = node.startswith((f"{place}::", f"{place}/"))
            is_inside |= bool(node) and whole.id == WHOLE_SUITE
            if is_inside and old.id not in present:
                present.add(old.id)
                yield replace(whole, id=old.id, revision=old.revision)
