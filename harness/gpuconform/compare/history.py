"""One device's runs in the order of their drivers, and the versions at which checks broke."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from gpuconform.compare.comparison import Column
from gpuconform.report.identity import pair_devices, same_machine
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.standings import Regression
from gpuconform.report.sub_cases import part_named
from gpuconform.report.text import counted, listed
from gpuconform.versions import Version, parse_version


def histories(columns: Sequence[Column]) -> list[list[Column]]:
    """Return the runs of each device that has several, oldest driver first."""
    by_device: list[list[Column]] = []
    for column in sorted(columns, key=_age):
        if earlier := next((runs for runs in by_device if _follows(runs[-1], column)), None):
            earlier.append(column)
        else:
            by_device.append([column])
    return [runs for runs in by_device if len(runs) > 1]


def by_version(history: Sequence[Column]) -> list[list[Column]]:
    return [list(runs) for _, runs in groupby(history, lambda each: each.device.driver_version)]


def turn(kind: str, name: str, good: Column, bad: Column, detail: str) -> Regression:
    return Regression(
        kind=kind,
        id=name,
        runner=bad.run.info.runner,
        device=bad.device.id,
        last_good=good.device.driver_version,
        first_bad=bad.device.driver_version,
        detail=detail,
    )


def broken_checks(history: Sequence[Column]) -> Iterator[Regression]:
    """Sub-cases are named where their check had failed already, and those that go together once."""
    versions = by_version(history)
    for name in dict.fromkeys(name for column in history for name in column.checks):
        whole = list(_breaks(versions, name, None))
        yield from whole
        told = {each.first_bad for each in whole}
        alike: dict[tuple[str, str, str | None], Regression] = {}
        for case in _failing_cases(c.checks[name] for c in history if name in c.checks):
            for each in (b for b in _breaks(versions, name, case) if b.first_bad not in told):
                key = each.last_good, each.first_bad, each.fixed_in
                alike.setdefault(key, each).sub_cases.append(case)
        for each in alike.values():
            cases = listed([case or "(outside any)" for case in each.sub_cases])
            each.detail = f"{counted(len(each.sub_cases), 'sub-case')}, {cases}: {each.detail}"
            yield each


def has_broken(old: CheckResult, new: CheckResult) -> bool:
    """Tell whether the check, or any sub-case, passes in one result and fails in the other."""
    if old.revision != new.revision or new.outcome not in FAILING:
        return False
    before = (_part(old, case) for case in (None, *_failing_cases([new])))
    return any(each and each.outcome == "pass" for each in before)


def _breaks(versions: list[list[Column]], name: str, case: str | None) -> list[Regression]:
    """A version is bad if any of its runs fails. One that skips a check says nothing of it."""
    found = []
    good: dict[int, Column] = {}
    broken: dict[int, Regression] = {}
    for runs in versions:
        for revision, (column, result) in _worst_results(runs, name, case).items():
            if result.outcome == "pass":
                good[revision] = column
                if mended := broken.pop(revision, None):
                    mended.fixed_in = column.device.driver_version
            elif before := good.pop(revision, None):
                detail = f"{result.outcome}: {result.message.strip().partition(chr(10))[0]}"
                broken[revision] = turn("check", name, before, column, detail)
                found.append(broken[revision])
    return found


def _failing_cases(results: Iterable[CheckResult]) -> list[str]:
    return list(dict.fromkeys(c.name for r in results for c in r.sub_cases if c.outcome in FAILING))


def _part(result: CheckResult, case: str | None) -> CheckResult | None:
    """``None`` is the whole check. One that failed and lists no sub-cases says nothing of them."""
    if case is None:
        return result
    is_listed = result.outcome == "pass" or (result.outcome in FAILING and result.sub_cases)
    return part_named(result, case) if is_listed else None


def _worst_results(
    runs: list[Column], name: str, case: str | None
) -> dict[int, tuple[Column, CheckResult]]:
    found = [(c, r) for c in runs if name in c.checks and (r := _part(c.checks[name], case))]
    passes = {r.revision: (column, r) for column, r in found if r.outcome == "pass"}
    return passes | {r.revision: (column, r) for column, r in found if r.outcome in FAILING}


def _follows(first: Column, second: Column) -> bool:
    pair = first.device, second.device
    if not same_machine(pair, first.run.info.runner == second.run.info.runner):
        return False
    old, new = ([report.device for report in column.run.devices] for column in (first, second))
    return pair in pair_devices(old, new) or pair[::-1] in pair_devices(new, old)


def _age(column: Column) -> tuple[Version, str]:
    return parse_version(column.device.driver_version), column.run.info.started
