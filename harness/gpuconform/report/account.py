"""The account behind a verdict: what the runs hold, and the one state in which each item ended."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, field


class Item(StrEnum):
    MACHINE = "machine"
    DEVICE = "device"
    CHECK = "check"
    SUB_CASE = "sub-case"
    RESULT = "result"
    BENCHMARK = "benchmark"


class State(StrEnum):
    COMPARED = "compared"
    """And no worse than the baseline; or, with none, than its oracle, its peers or its floor."""
    WORSE = "worse"
    WAIVED = "waived"
    OUT_OF_SCOPE = "out-of-scope"
    UNACCOUNTED = "unaccounted"


class Scope(StrEnum):
    """The only reasons for which an item may be left out of a GO."""

    SKIPPED = "skipped"
    ADDED = "added"
    RETIRED = "retired"
    KNOWN = "known"
    NEW_DEVICE = "new-device"
    SPEED_EXEMPT = "speed-exempt"
    NO_PEER = "no-peer"
    NOT_IN_CANARY = "not-in-canary"


SCOPE_IN_WORDS = {
    Scope.SKIPPED: "skipped, and never run before",
    Scope.ADDED: "added, mended or revised by us, and passing",
    Scope.RETIRED: "retired, or judged on another device",
    Scope.KNOWN: "a known issue, or harmless",
    Scope.NEW_DEVICE: "on a new device beside one that was compared",
    Scope.SPEED_EXEMPT: "timed in smoke, on a simulator or on the host beside a GPU",
    Scope.NO_PEER: "with no peer and no floor",
    Scope.NOT_IN_CANARY: "outside the canary",
}
Ending = State | Scope


class Entry(Struct, frozen=True):
    item: Item
    state: State
    name: str
    device: str | None = None
    runner: str | None = None


class Account(Struct, kw_only=True):
    totals: dict[Item, dict[State, int]] = field(default_factory=dict)
    out_of_scope: dict[Scope, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    """Each item that is worse, waived or unaccounted for."""

    def enter(
        self,
        item: Item,
        ending: Ending,
        name: str,
        device: str | None = None,
        runner: str | None = None,
    ) -> None:
        if ending is not State.COMPARED and not isinstance(ending, Scope):
            self.entries.append(Entry(item, ending, name, device, runner))
        self.count(item, ending, 1)

    def count(self, item: Item, ending: Ending, number: int) -> None:
        if isinstance(ending, Scope):
            self.out_of_scope[ending] = self.out_of_scope.get(ending, 0) + number
            ending = State.OUT_OF_SCOPE
        row = self.totals.get(item) or self.totals.setdefault(item, dict.fromkeys(State, 0))
        row[ending] += number

    def add(self, other: "Account", runner: str) -> None:
        for item, row in other.totals.items():
            for state, number in row.items():
                self.count(item, state, number)
        self.out_of_scope = dict(Counter(self.out_of_scope) + Counter(other.out_of_scope))
        self.entries += [Entry(e.item, e.state, e.name, e.device, runner) for e in other.entries]

    def restate(self, endings: Iterable[tuple[Entry, Ending]]) -> None:
        """Move entries to the states that wider evidence gives them."""
        moved, entries, self.entries = dict(endings), self.entries, []
        for entry in entries:
            self.count(entry.item, entry.state, -1)
            ending = moved.get(entry, entry.state)
            self.enter(entry.item, ending, entry.name, entry.device, entry.runner)

    def total(self, state: State) -> int:
        return sum(row[state] for row in self.totals.values())
