"""Every check's state on every device of a run, and the tallies of those states."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from gpuconform.report.model import AREAS, CheckResult, in_words
from gpuconform.report.states import (
    ERROR,
    FAILED,
    KNOWN,
    MISSING,
    STATES,
    Results,
    State,
    results_of,
    state_of,
)
from gpuconform.report.store import Run
from gpuconform.report.text import clipped, pairs
from gpuconform.views.content.document import Cell
from gpuconform.views.content.findings import evidence, replay_command

_LONGEST_LOG = 4000


@dataclass
class Account:
    """What happened in one check, on the devices where the same thing happened."""

    state: State
    outcome: str
    message: str
    facts: dict[str, str]
    log: str
    devices: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CheckRow:
    id: str
    area: str
    states: list[State | None]
    """One for each device; ``None`` where the check is not for its backend."""
    accounts: list[Account]


def tally_cell(counts: Counter[State]) -> Cell:
    """Lead with the worst state, and note the others."""
    present = [state for state in STATES if counts[state]]
    if not present:
        return Cell("no checks", "muted")
    worst, *others = (f"{counts[state]:,} {state.words}" for state in present)
    return Cell(worst, present[0].tone, ", ".join(others))


def area_matrix(run: Run) -> dict[str, list[Cell]]:
    """Return for each area a cell for each device."""
    counts: dict[str, list[Counter[State]]] = defaultdict(lambda: [Counter() for _ in run.devices])
    for column, report in enumerate(run.devices):
        for check_id, result in results_of(run, report).items():
            counts[area_of(check_id, result)][column][state_of(result)] += 1
    areas = dict.fromkeys([*AREAS, *counts])
    return {area: list(map(tally_cell, counts[area])) for area in areas if area in counts}


def check_rows(run: Run) -> list[CheckRow]:
    """Return the checks worst first, and otherwise in the order in which they ran."""
    by_device = {report.device.id: results_of(run, report) for report in run.devices}
    check_ids = dict.fromkeys(check_id for results in by_device.values() for check_id in results)
    rows = [_check_row(run, check_id, by_device) for check_id in check_ids]
    return sorted(rows, key=lambda row: STATES.index(row.accounts[0].state))


def area_of(check_id: str, result: CheckResult | None) -> str:
    return result.area if result else check_id.partition(".")[0]


def _check_row(run: Run, check_id: str, by_device: dict[str, Results]) -> CheckRow:
    found = {name: results[check_id] for name, results in by_device.items() if check_id in results}
    accounts: dict[object, Account] = {}
    for device_id, result in found.items():
        account = _account(result)
        key = (account.outcome, account.message, account.log, *account.facts.items())
        account = accounts.setdefault(key, account)
        account.devices.append(device_id)
        if account.state in (FAILED, KNOWN, ERROR):
            account.commands.append(
                replay_command(
                    run.folder, check_id, device_id, disruptive=run.info.selection.disruptive
                )
            )
    return CheckRow(
        check_id,
        area_of(check_id, next(iter(found.values()))),
        [state_of(found[name]) if name in found else None for name in by_device],
        sorted(accounts.values(), key=lambda account: STATES.index(account.state)),
    )


def _account(result: CheckResult | None) -> Account:
    if result is None:
        return Account(MISSING, "no result", "", {}, "")
    further = {
        "Status": result.signature and result.signature.status,
        "Known issue": result.known_issue,
        "Needs": result.missing and in_words(result.missing),
        "Observed": pairs(result.observations),
        "Details": pairs(result.details),
    }
    facts = {label: clipped(text, _LONGEST_LOG) for label, text in further.items() if text}
    message, log = clipped(result.message, _LONGEST_LOG), clipped(result.stderr, _LONGEST_LOG)
    return Account(state_of(result), result.outcome, message, evidence(result) | facts, log)
