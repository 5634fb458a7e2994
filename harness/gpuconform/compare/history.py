"""One device's runs in the order of their drivers, and the versions at which checks broke."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gpuconform.compare.comparison import Column
from gpuconform.report.identity import pair_devices, same_machine
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.standings import Regression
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
    """A version is bad if any of its runs fails. One that skips a check says nothing of it."""
    versions = by_version(history)
    for name in dict.fromkeys(name for column in history for name in column.checks):
        good: dict[int, Column] = {}
        broken: dict[int, Regression] = {}
        for runs in versions:
            for revision, (column, result) in _worst_results(runs, name).items():
                if result.outcome == "pass":
                    good[revision] = column
                    if mended := broken.pop(revision, None):
                        mended.fixed_in = column.device.driver_version
                elif before := good.pop(revision, None):
                    detail = f"{result.outcome}: {result.message.strip().partition(chr(10))[0]}"
                    broken[revision] = turn("check", name, before, column, detail)
                    yield broken[revision]


def _worst_results(runs: list[Column], name: str) -> dict[int, tuple[Column, CheckResult]]:
    found = [(column, column.checks[name]) for column in runs if name in column.checks]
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
