"""Taking stock of all that the runs hold, apart from the rules that judge it.

The rules explain what went wrong. They cannot be trusted to notice what they never looked at, so
here an item counts as settled only on positive evidence, and whatever is left blocks a GO.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gpuconform.report.account import Account, Ending, Item, Scope, State
from gpuconform.report.figures import measured, same_problem, why_speed_is_not_judged
from gpuconform.report.model import FAILING, Benchmark, CheckResult, Missing
from gpuconform.report.sub_cases import other_names, part_named, passed_names
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Decision, Effect, Reason, decide
from gpuconform.verdict.baselines import Match
from gpuconform.verdict.checks.outcomes import lost_at_import, moved_to_a_device
from gpuconform.verdict.checks.outputs import without_comparisons
from gpuconform.verdict.policy.rules import retired_checks

BY_DECISION = {
    Decision.GO: State.COMPARED,
    Decision.NO_GO: State.WORSE,
    Decision.INCONCLUSIVE: State.UNACCOUNTED,
}
_OF_SPEED = {Code.SLOWER, Code.SPEED_UNCLEAR, Code.SPEED_CONFOUNDED, Code.MORE_MEMORY}
_OF_SPEED |= {Code.FLOOR_MISSED, Code.SPEED_NOT_JUDGED}
_OF_RESULTS = {Code.NUMERIC_DRIFT, Code.OUTPUT_NOT_COMPARED, Code.CHECK_EDITED}
_OF_PARTS = _OF_SPEED | {Code.NUMERIC_DRIFT, Code.OUTPUT_NOT_COMPARED}


def stated(reasons: Sequence[Reason]) -> Ending | None:
    """Return the state that the rules gave to the subject of these reasons, if they gave one."""
    if not reasons:
        return None
    if (decision := decide(reasons)) is not Decision.GO:
        return BY_DECISION[decision]
    if any(reason.waived for reason in reasons):
        return State.WAIVED
    is_known = any(reason.code in (Code.KNOWN_ISSUE, Code.LENIENT) for reason in reasons)
    return Scope.KNOWN if is_known else None


class Inventory:
    """Enters one device's items."""

    def __init__(self, account: Account, match: Match, reasons: Iterable[Reason]) -> None:
        self._account, self._match = account, match
        self._reasons: dict[str | None, list[Reason]] = defaultdict(list)
        for reason in (each for each in reasons if each.device == match.device.id):
            for subject in reason.subjects or [reason.subject or ""]:
                self._reasons[subject].append(reason)
        self._now = {r.id: r for r in (*match.report.checks, *lost_at_import(match))}
        self._before = match.earlier_results
        self.endings: dict[str, Ending] = {}
        """Of the checks."""

    def enter_checks(self, alone: bool = False) -> None:
        """A run that is judged ``alone`` has only its oracles to be compared with."""
        expected = self._match.run.info.expected_checks.get(self._match.device.backend, ())
        for name in dict.fromkeys([*self._now, *self._before, *expected]):
            olds, new = self._before.get(name, []), self._now.get(name)
            new = without_comparisons(new) if new and not alone else new
            own = self._reasons.get(name, [])
            ending = stated([r for r in own if r.code not in _OF_PARTS]) if own else None
            ending = self.endings[name] = ending or self._by_evidence(name, olds, new, alone)
            self._enter(Item.CHECK, ending, name)
            results = [*olds, new] if new else olds
            if any(each.sub_cases or each.passed_sub_cases or each.outputs for each in results):
                if passed := passed_names(new) if new else set():
                    self._account.count(Item.SUB_CASE, State.COMPARED, len(passed))
                for case, fate in _sub_cases(olds, new, ending, passed):
                    self._enter(Item.SUB_CASE, fate, f"{name}: {case}")
                for output, fate in () if alone else _results(olds, new, ending, own):
                    self._enter(Item.RESULT, fate, f"{name}: {output}")

    def _by_evidence(
        self, name: str, olds: list[CheckResult], new: CheckResult | None, alone: bool
    ) -> Ending:
        if new is None:
            is_retired = name in retired_checks() or moved_to_a_device(self._match, [name])
            return Scope.RETIRED if is_retired else State.UNACCOUNTED
        ran = [old for old in olds if old.outcome not in ("skip", "error")]
        if new.outcome == "skip":
            is_moot = not ran or new.missing == Missing.QUIRK
            return Scope.SKIPPED if is_moot else State.UNACCOUNTED
        like = [old for old in ran if old.revision == new.revision]
        if new.outcome != "pass":
            was_failing = new.outcome in FAILING and any(old.outcome in FAILING for old in like)
            return State.COMPARED if was_failing else State.UNACCOUNTED
        if like or alone:
            return State.COMPARED
        if ran and new.is_users:
            return State.UNACCOUNTED
        return Scope.ADDED if self._match.baselines else Scope.NEW_DEVICE

    def enter_benchmarks(self, judged: Iterable[str]) -> None:
        """``judged`` are those that had a figure on both sides to go by."""
        match, judged = self._match, set(judged)
        now = measured(match.report)
        before = {b.id: b for each in match.baselines[::-1] for b in measured(each.report).values()}
        judged |= {
            name
            for name, new in now.items()
            if new.is_size and name in before and same_problem(before[name], new)
        }
        is_exempt = why_speed_is_not_judged(match.device, match.run) and not match.device.in_use
        for name, benchmark in (before | now).items():
            if not benchmark.primary:
                continue
            own = [each for each in self._reasons.get(name, []) if each.code in _OF_SPEED]
            ending = stated(own) or (State.COMPARED if name in judged else None)
            ending = ending or (Scope.SPEED_EXEMPT if is_exempt else None)
            ending = ending or self._unjudged(benchmark, before.get(name), now.get(name))
            self._enter(Item.BENCHMARK, ending, name)

    def _unjudged(self, either: Benchmark, old: Benchmark | None, new: Benchmark | None) -> Ending:
        of_check = self.endings.get(either.check_id, State.UNACCOUNTED)
        if of_check is not State.COMPARED:
            return of_check
        if stated(self._reasons.get("speed.busy", [])) is State.WAIVED:
            return State.WAIVED
        results = self._before.get(either.check_id, [])
        if new is None:  # It failed, as it did in some baseline.
            has_failed = self._now[either.check_id].outcome in FAILING
            return State.COMPARED if has_failed else State.UNACCOUNTED
        is_mended = old is None and all(each.outcome != "pass" for each in results)
        return Scope.ADDED if is_mended or (old is None and new.command) else State.UNACCOUNTED

    def _enter(self, item: Item, ending: Ending, name: str) -> None:
        self._account.enter(item, ending, name, self._match.device.id)


def _sub_cases(
    olds: list[CheckResult], new: CheckResult | None, of_check: Ending, passed: set[str]
) -> Iterator[tuple[str, Ending]]:
    results = [*olds, new] if new else olds
    names = {name: None for each in olds for name in other_names(each, new)}
    names |= {case.name: None for each in results for case in each.sub_cases if case.name}
    comparisons = {output.sub_case for each in results for output in each.outputs.values()}
    for name in (each for each in names if each not in passed):
        part = part_named(new, name) if new else None
        if part and part.outcome == "pass":
            yield name, State.COMPARED
        elif part or of_check is not State.COMPARED:
            yield name, of_check
        elif name not in comparisons and any(name in old.passed_sub_cases for old in olds):
            yield name, State.UNACCOUNTED


def _results(
    olds: list[CheckResult], new: CheckResult | None, of_check: Ending, reasons: list[Reason]
) -> Iterator[tuple[str, Ending]]:
    before = {name for old in olds for name in old.outputs}
    now = new.outputs.keys() if new else set()
    for name in sorted(before | now):
        if ending := stated([each for each in reasons if each.code in _OF_RESULTS]):
            yield name, ending
        elif of_check is not State.COMPARED:
            yield name, of_check
        elif name in now:
            yield name, State.COMPARED if name in before else Scope.ADDED
        else:
            yield name, State.COMPARED if new and new.outcome in FAILING else State.UNACCOUNTED


def left_over(account: Account, reasons: Sequence[Reason]) -> Iterator[Reason]:
    """Block a GO on what is unaccounted for, wherever no reason does so already."""
    blocking = [each for each in reasons if each.effect in (Effect.NO_GO, Effect.INCONCLUSIVE)]
    # A fleet may let its other runners answer for these, but only for the benchmarks concerned.
    lasting = {r.device for r in blocking if r.code not in _OF_SPEED | {Code.BUSY, Code.THROTTLED}}
    named = {(reason.device, reason.subject) for reason in blocking}
    named |= {(r.device, "") for r in blocking if r.code in (Code.BUSY, Code.SPEED_NOT_JUDGED)}
    names = defaultdict(list)
    for entry in account.entries:
        is_told = {None, entry.device} & lasting or (entry.device, entry.name) in named
        is_told = is_told or (entry.item is Item.BENCHMARK and (entry.device, "") in named)
        if entry.state is State.UNACCOUNTED and not is_told:
            names[entry.item, entry.device].append(entry.name)
    for (item, device), own in names.items():
        message = f"{counted(len(own), item)} could not be compared: {listed(own)}"
        advice = "Run both sides alike, on one machine."
        yield Reason(Code.UNACCOUNTED, Effect.INCONCLUSIVE, message, device, advice=advice)
