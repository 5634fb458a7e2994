"""Runs without the checks on which they all agree, of which no rule has anything to say.

Nearly every check of a fleet passes alike on both sides. Those are found once for all the runners
that have the same, and are only counted in the account.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.account import Account, Ending, Item, State
from gpuconform.report.digest import DigestedRun, Passes
from gpuconform.report.model import CheckResult, DeviceReport, RunInfo
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import passed_names
from gpuconform.verdict.baselines import flaw_of
from gpuconform.verdict.policy.exemption import Patterns, names
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.recordings import launches_of


class LeftOut(NamedTuple):
    """The passed checks that a report lacks, and the number of their sub-cases."""

    ids: frozenset[str] = frozenset()
    sub_cases: int = 0

    def enter(self, account: Account, ending: Ending = State.COMPARED) -> None:
        if self.ids:
            account.count(Item.CHECK, ending, len(self.ids))
        if self.sub_cases:
            account.count(Item.SUB_CASE, State.COMPARED, self.sub_cases)


class Abridged(NamedTuple):
    runs: list[Run]
    left_out: dict[str, LeftOut]
    """By backend."""


class _Agreement(NamedTuple):
    left_out: LeftOut
    others: dict[Passes, list[CheckResult | None]]


def abridged(runs: Sequence[DigestedRun], policy: Policy) -> Abridged:
    """The runs may be judged alone or against each other, but against no other."""
    spared = (*(floor.benchmark for floor in policy.expect), *_named_in_faults(runs))
    by_backend: dict[str, list[tuple[DeviceReport, Passes]]] = defaultdict(list)
    for run in runs:
        for report, passes in zip(run.rest.devices, run.passes, strict=True):
            by_backend[report.device.backend].append((report, passes))
    gone: dict[str, LeftOut] = {}
    short: dict[int, DeviceReport] = {}
    for backend, own in by_backend.items():
        gone[backend], others = _agreement(frozenset(passes for _, passes in own), spared)
        reports = [_with(report, others[passes]) for report, passes in own]
        if _may_turn_on_counts(reports):
            gone[backend], reports = LeftOut(), [_with(r, passes.results) for r, passes in own]
        if not policy.expect:  # A floor may name any benchmark.
            _keep_gating(reports)
        short |= {id(rest): report for (rest, _), report in zip(own, reports, strict=True)}
    return Abridged(
        [
            Run(run.folder, _expecting_less(run.info, gone), [short[id(r)] for r in run.devices])
            for run, _ in runs
        ],
        gone,
    )


def _named_in_faults(runs: Sequence[DigestedRun]) -> list[str]:
    records = (each for run, _ in runs for each in (run.info.verdict, run.info.accepted) if each)
    return sorted({fault.subject for each in records for fault in each.faults if fault.subject})


@lru_cache(maxsize=8)
def _agreement(offered: frozenset[Passes], spared: tuple[Patterns, ...]) -> _Agreement:
    """The first of each area stays, to show that something there has passed."""
    first, *others = ({r.id: r for r in each.results if r} for each in offered)
    by_area: dict[str, list[str]] = defaultdict(list)
    for name, result in sorted(first.items()):
        if all(other.get(name) == result for other in others):
            by_area[result.area] += [] if any(names(each, name) for each in spared) else [name]
    ids = frozenset(name for own in by_area.values() for name in own[1:])
    return _Agreement(
        LeftOut(ids, sum(len(passed_names(first[name])) for name in ids)),
        {p: [r for r in p.results if not (r and r.id in ids)] for p in offered},
    )


def _with(report: DeviceReport, passes: list[CheckResult | None]) -> DeviceReport:
    others = iter(report.checks)
    return replace(report, checks=[each or next(others) for each in passes])


def _keep_gating(reports: list[DeviceReport]) -> None:
    gating = {each.id for report in reports for each in report.benchmarks if each.primary}
    gating.update(*map(launches_of, reports))  # Every launch counts for its program.
    for report in reports:
        report.benchmarks = [each for each in report.benchmarks if each.id in gating]


def _may_turn_on_counts(reports: list[DeviceReport]) -> bool:
    """A run is unsound if most of its checks crashed, or if it has under half of another's."""
    counts = [len(report.checks) for report in reports]
    return max(counts) > 2 * min(counts) or any(map(flaw_of, reports))


def _expecting_less(info: RunInfo, gone: dict[str, LeftOut]) -> RunInfo:
    expected = {
        backend: [name for name in listed if name not in ids]
        for backend, listed in info.expected_checks.items()
        for ids in [gone.get(backend, LeftOut()).ids]
    }
    return replace(info, expected_checks=expected)
