"""The totals of a verdict's account."""

from gpuconform.report.account import SCOPE_IN_WORDS, Account, State
from gpuconform.report.verdict import Decision, Verdict
from gpuconform.views.content.document import Cell, Table, cells

_WORDS = {
    State.COMPARED: "no worse",
    State.WORSE: "worse",
    State.WAIVED: "waived",
    State.OUT_OF_SCOPE: "out of scope",
    State.UNACCOUNTED: "not accounted for",
}


def account_summary(verdict: Verdict) -> list[Cell]:
    """A GO says what it rests on. Any other verdict needs the screen for its reasons."""
    account = verdict.account
    if verdict.decision is not Decision.GO or not account.totals:
        return []
    totals = (
        f"{account.total(state):,} {_WORDS[state]}" for state in State if account.total(state)
    )
    scopes = (f"{count:,} {SCOPE_IN_WORDS[scope]}" for scope, count in account.out_of_scope.items())
    lines = [f"account: {', '.join(totals)}"]
    return cells(*lines, *[f"out of scope: {'; '.join(scopes)}"] * bool(account.out_of_scope))


def account_table(account: Account) -> Table:
    rows = [
        cells(item, *(f"{row[state]:,}" for state in State)) for item, row in account.totals.items()
    ]
    for scope, count in account.out_of_scope.items():
        rows.append(cells(f"… {SCOPE_IN_WORDS[scope]}", "", "", "", f"{count:,}", ""))
    return Table("Account", ["Item", *(_WORDS[state].capitalize() for state in State)], rows)
