"""Working out what a comparison comes to."""

from collections import Counter
from collections.abc import Iterator

from gpuconform.compare.comparison import Column, Comparison, category_of, relative_speeds
from gpuconform.compare.history import broken_checks, histories
from gpuconform.compare.odd_one import odd_one_out
from gpuconform.report.figures import geometric_mean
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.standings import Capability, FailedCheck, Measured, Standing, Standings
from gpuconform.report.states import results_of, tally
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Harm
from gpuconform.verdict.failures import harm_of

_ALIKE = 1.15
_ALIKE_IN_NOISE = 1.5
"""On a CPU, or from one process."""


def sum_up(comparison: Comparison) -> Standings:
    columns = comparison.columns
    devices = [_standing(comparison, number, each) for number, each in enumerate(columns, start=1)]
    failures = sorted(
        _failures(comparison), key=lambda each: (each.known, each.harm.rank, not each.passes_on)
    )
    capabilities = list(_capabilities(columns))
    turns = [each for history in histories(columns) for each in broken_checks(history)]
    turns += comparison.slowdowns
    drivers = [each for each in devices if each.backend != "host"] or devices
    is_noisy = any(
        each.run.info.profile == "smoke" or each.device.kind == "cpu"
        for each in (columns[driver.number - 1] for driver in drivers)
    )
    return Standings(
        against=next(at for at, c in enumerate(columns, start=1) if c is comparison.reference),
        devices=devices,
        failures=failures,
        capabilities=capabilities,
        odd_one_out=odd_one_out(
            drivers, failures, capabilities, _ALIKE_IN_NOISE if is_noisy else _ALIKE
        ),
        history=sorted(turns, key=lambda each: (bool(each.fixed_in), not each.confirmed)),
        ranking=[
            each.number for each in sorted(drivers, key=lambda d: [d.harms.get(h, 0) for h in Harm])
        ],
    )


def _standing(comparison: Comparison, number: int, column: Column) -> Standing:
    reference, device = comparison.reference, column.device
    categories = relative_speeds(column, reference)
    covers_most = 2 * len(categories) > len(set(map(category_of, reference.figures)))
    counts = tally(results_of(column.run, column.report))
    harms = Counter(_harm(result) for result in column.report.checks if result.outcome in FAILING)
    return Standing(
        number=number,
        label=column.label,
        id=device.id,
        name=device.name,
        model=device.model,
        backend=device.backend,
        driver=device.driver_version,
        runner=column.run.info.runner,
        folder=str(column.run.folder),
        checks={state.name: count for state, count in counts.items()},
        overall=geometric_mean([c.ratio for c in categories.values()]) if covers_most else None,
        categories=categories,
        harms={harm: harms[harm] for harm in Harm if harms[harm]},
        disturbed=column.disturbances,
        benchmarks={
            name: Measured(
                value=figure.value,
                unit=figure.benchmark.unit,
                speed=column.speed_against(reference, name),
            )
            for name, figure in column.figures.items()
        },
    )


def _harm(*results: CheckResult) -> Harm:
    parts = (part for result in results for part in failing_parts(result) or [result])
    return min(map(harm_of, parts), key=lambda harm: harm.rank)


def _failures(comparison: Comparison) -> Iterator[FailedCheck]:
    for name, results in comparison.outcomes().items():
        ran = {number: result for number, result in enumerate(results, start=1) if result}
        if failed := {number: r for number, r in ran.items() if r.outcome in FAILING}:
            first = min(failed.values(), key=lambda result: bool(result.known_issue))
            yield FailedCheck(
                id=name,
                fails_on=list(failed),
                passes_on=[number for number, result in ran.items() if result.outcome == "pass"],
                harm=_harm(*failed.values()),
                known=bool(first.known_issue),
                message=first.message.strip().partition("\n")[0],
            )


def _capabilities(columns: list[Column]) -> Iterator[Capability]:
    """The host lists no capabilities, which does not mean that it lacks them."""
    listing = {
        number: set(column.device.capabilities)
        for number, column in enumerate(columns, start=1)
        if column.device.backend != "host"
    }
    for name in sorted(set().union(*listing.values())):
        if absent := [number for number, own in listing.items() if name not in own]:
            present = [number for number, own in listing.items() if name in own]
            yield Capability(name=name, present_on=present, absent_on=absent)
