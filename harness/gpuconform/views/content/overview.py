"""The one screen with which a comparison begins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import median

from gpuconform.compare.comparison import in_order
from gpuconform.report.standings import Capability, FailedCheck, Regression, Standing, Standings
from gpuconform.report.states import PASSED, Tone
from gpuconform.report.text import counted, listed
from gpuconform.views.content.document import ABSENT, Cell, Table, cells
from gpuconform.views.content.speeds import times_as_fast

_NOTABLE = 1.25


@dataclass(frozen=True)
class Topic:
    """A sentence, and the items under it, of which a screen shows as many as fit."""

    lead: Cell
    items: list[str]
    weight: int = 1
    """How many of its items are shown for each one of another topic's."""


def topics(standings: Standings) -> list[Topic]:
    names = short_names(standings.devices)
    found = [_fastest(standings, names), _by_harm(standings, names)]
    if odd := standings.odd_one_out:
        found.append(Topic(Cell(f"Odd one out: {names[odd.device]}: {'; '.join(odd.reasons)}"), []))
    found += [_history(standings.history), _failures(standings.failures)]
    found.append(_capabilities(standings.capabilities))
    return [topic for topic in found if topic]


def legend(standings: Standings) -> Topic:
    """Say what the numbers stand for, where no table of speeds does."""
    items = [
        f"{each.number}: {each.id}, driver {each.driver}: {each.name}" for each in standings.devices
    ]
    return Topic(Cell("Devices"), items, 2)


def short_names(devices: Sequence[Standing]) -> dict[int, str]:
    """Name each device by no more than tells it from the others."""
    real = [each for each in devices if each.backend != "host"] or devices

    def varies(fact: str) -> bool:
        return len({getattr(each, fact) for each in real}) > 1

    by_runner, by_backend, by_driver = map(varies, ("runner", "backend", "driver"))
    names = {}
    for each in devices:
        name = each.id if by_backend else each.id.removeprefix(f"{each.backend}-")
        parts = [by_runner and each.runner, name.removesuffix("-cpu0"), by_driver and each.driver]
        names[each.number] = f"{each.number}: {' '.join(str(part) for part in parts if part)}"
    return names


def speed_table(standings: Standings, most_rows: int | None = None) -> Table:
    """Beyond ``most_rows``, the devices of one model and driver share a row: their median."""
    devices = [each for each in standings.devices if each.categories]
    names = short_names(standings.devices)
    categories = in_order({name for each in devices for name in each.categories})
    groups: dict[object, list[Standing]] = defaultdict(list)
    for each in devices:
        is_crowded = most_rows is not None and len(devices) > most_rows
        groups[(each.backend, each.model, each.driver) if is_crowded else each.number].append(each)
    rows = []
    for first, *others in groups.values():
        group = [first, *others]
        name = f"{len(group)} × {first.model} {first.driver}" if others else names[first.number]
        name = f"(disturbed) {name}" if any(each.disturbed for each in group) else name
        overall = _ratio_cell([each.overall for each in group if each.overall], exact=True)
        rows.append(cells(name, overall, *(_category_cell(group, each) for each in categories)))
    caption = f"Times as fast as device {standings.against}."
    if any(not speed.same_size for each in devices for speed in each.categories.values()):
        caption += " ~ compares rates at different sizes."
    shown = rows if len(devices) > 1 else []
    return Table("Relative speed", ["Device", "overall", *categories], shown, caption)


def harm_table(standings: Standings) -> Table:
    ranked = [standings.devices[number - 1] for number in standings.ranking]
    rows = [cells(each.label, _harms(each)) for each in ranked]
    shown = rows if any(each.harms for each in ranked) else []
    return Table("Harm", ["Device", "Failed checks"], shown, "The least harmful device is first.")


def failure_table(standings: Standings) -> Table:
    rows = [
        cells(
            Cell(each.id, note=each.message[:200]),
            Cell(_numbers(each.fails_on), "warn" if each.known else "bad", _known(each)),
            _numbers(each.passes_on) or ABSENT,
        )
        for each in standings.failures
    ]
    return Table("Failures", ["Check", "Fails on", "Passes on"], rows)


def turn_table(standings: Standings) -> Table:
    rows = [
        cells(
            Cell(each.id, note=_detail(each)[:200]),
            Cell(each.device, note=each.runner),
            Cell(each.last_good, "good"),
            Cell(each.first_bad, "bad" if each.confirmed else "warn"),
            Cell(each.fixed_in, "good") if each.fixed_in else ABSENT,
        )
        for each in standings.history
    ]
    header = ["Check or benchmark", "Device", "Last good", "First bad", "Fixed in"]
    return Table("What each version broke", header, rows)


def _category_cell(group: list[Standing], category: str) -> Cell:
    speeds = [each.categories[category] for each in group if category in each.categories]
    return _ratio_cell([each.ratio for each in speeds], all(each.same_size for each in speeds))


def _ratio_cell(ratios: list[float], exact: bool) -> Cell:
    if not ratios:
        return ABSENT
    ratio = median(ratios)
    tone: Tone = "good" if ratio >= _NOTABLE else "warn" if ratio <= 1 / _NOTABLE else "plain"
    if ratio < 0.01:
        return Cell("<0.01", tone)
    text = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2f}"
    return Cell(text if exact else f"~{text}", tone)


def _fastest(standings: Standings, names: dict[int, str]) -> Topic | None:
    ranked = sorted(((e.overall, e.number) for e in standings.devices if e.overall), reverse=True)
    if len(ranked) < 2:
        why = f"no other device shares most benchmarks with device {standings.against}"
        return Topic(Cell(f"No overall speed: {why}", "muted"), []) if len(names) > 1 else None
    (best, first), (next_best, second) = ranked[:2]
    margin = f"{times_as_fast(best / next_best)} than device {second}"
    if round(best / next_best, 2) == 1:
        margin = f"level with device {second}"
    if standings.devices[first - 1].disturbed or standings.devices[second - 1].disturbed:
        margin += ", in a disturbed run"
    return Topic(Cell(f"Fastest overall: {names[first]}, {margin}"), [])


def _by_harm(standings: Standings, names: dict[int, str]) -> Topic | None:
    ranked = [standings.devices[number - 1] for number in standings.ranking]
    if all(each.harms == ranked[0].harms for each in ranked):
        return None
    items = [f"{names[each.number]}: {_harms(each)}" for each in ranked]
    return Topic(Cell(f"Least harm first: {_numbers(standings.ranking)}"), items)


def _harms(device: Standing) -> str:
    """A device that ran few checks has few failures, so the count comes first."""
    harms = ", ".join(f"{harm.words} ({count:,})" for harm, count in device.harms.items())
    ran = device.checks.get(PASSED.name, 0) + sum(device.harms.values())
    return f"of {counted(ran, 'check')}, {harms or 'no failure'}"


def _failures(failures: Sequence[FailedCheck]) -> Topic:
    if not failures:
        return Topic(Cell("Failures: none", "good"), [])
    known = sum(each.known for each in failures)
    lead = f"Failures: {counted(len(failures), 'check')}, {known:,} of them known issues"
    items = [
        " ".join(filter(None, [f"on {_numbers(each.fails_on)}:", each.id, _known(each, "({})")]))
        for each in failures
    ]
    return Topic(Cell(lead, "bad" if known < len(failures) else "warn"), items, 2)


def _history(turns: Sequence[Regression]) -> Topic | None:
    """Checks and benchmarks take turns, so that many of one kind do not hide the other."""
    kinds = [[each for each in turns if each.kind == kind] for kind in ("check", "benchmark")]
    broke, slowed = (len({each.id for each in own}) for own in kinds)
    ranked = sorted(((at, each) for own in kinds for at, each in enumerate(own)), key=itemgetter(0))
    items = [_turn_line(each) for _, each in ranked]
    lead = f"{counted(broke, 'check')} broke and {counted(slowed, 'benchmark')} slowed"
    lead = f"History: {lead} (last good → first bad)"
    return Topic(Cell(lead, "bad"), list(dict.fromkeys(items)), 4) if turns else None


def _turn_line(turn: Regression) -> str:
    fixed = f", fixed in {turn.fixed_in}" if turn.fixed_in else ""
    detail = f" {_detail(turn)}" if turn.kind == "benchmark" else ""
    detail += f" in {counted(len(turn.sub_cases), 'more sub-case')}" * bool(turn.sub_cases)
    return f"{turn.last_good} → {turn.first_bad}{fixed}: {turn.id}{detail}"


def _detail(turn: Regression) -> str:
    return turn.detail if turn.confirmed else f"{turn.detail} (unconfirmed)"


def _capabilities(capabilities: Sequence[Capability]) -> Topic | None:
    alike = defaultdict(list)
    for each in sorted(capabilities, key=lambda each: len(each.name)):
        few_lack = len(each.absent_on) < len(each.present_on)
        words, where = ("not on", each.absent_on) if few_lack else ("only on", each.present_on)
        alike[f"{words} {_numbers(where)}"].append(each.name)
    items = [f"{where}: {listed(names, 2)}" for where, names in alike.items()]
    return Topic(Cell(f"Capabilities that differ: {len(capabilities):,}"), items) if items else None


def _known(failure: FailedCheck, form: str = "{}") -> str:
    return form.format("known") if failure.known else ""


def _numbers(numbers: Sequence[int]) -> str:
    return listed(list(map(str, numbers)), 6)
