"""The parts that the terminal, Markdown and HTML views are all made from."""

from dataclasses import dataclass, field

from gpuconform.report.states import Tone
from gpuconform.report.text import listed
from gpuconform.report.verdict import Cause, Decision, Effect, Harm, Reason

DECISION_TONES: dict[Decision, Tone] = {
    Decision.GO: "good",
    Decision.NO_GO: "bad",
    Decision.INCONCLUSIVE: "warn",
}


@dataclass(frozen=True, kw_only=True)
class Bar:
    """A chart of one value, the size of a table cell. Positions run from 0 to 1."""

    value: float
    filled: bool = True
    """Whether the axis begins at zero, so that a length means something."""
    span: tuple[float, float] | None = None
    dots: list[float] = field(default_factory=list)
    origin: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    note: str = ""
    bar: Bar | None = None
    """Only pages draw it, so it never says more than the text does."""


ABSENT = Cell("–", "muted")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    caption: str = ""
    legend: str = ""
    """How to read the bars, where they are drawn."""
    folded: bool = False
    """Background that a page shows on request, and the terminal leaves out."""


@dataclass(frozen=True)
class Finding:
    """A reason, told once for all the devices that share it."""

    reason: Reason
    label: str
    tone: Tone
    places: list[str]
    """The devices or runners of which the message is true."""
    similar: list[Reason]
    """What other devices say of the same check or benchmark, in other words or figures."""
    facts: dict[str, str]
    command: str | None
    cause: Cause | None = None
    """For a fault. The reason is then its first, and the others are ``similar``."""
    parts: list["Finding"] = field(default_factory=list)
    """One for each cause that it gathers."""
    alike: int = 1
    """How many checks had the very same thing happen."""

    @property
    def is_cause(self) -> bool:
        """Whether it is a cause of the NO-GO, and no fault that is accepted or known."""
        return self.cause is not None and self.reason.effect is Effect.NO_GO

    @property
    def title(self) -> str:
        cause, message = self.cause, self.reason.message
        if not cause:
            return f"{self.alike:,} checks alike: {message}" if self.alike > 1 else message
        if cause.parts or cause.harm is Harm.MACHINE:
            return cause.title
        if cause.known:
            return f"{cause.title} In {listed(cause.subjects, 2)}"
        count = f" ({len(cause.subjects):,} in all)" * (len(cause.subjects) > 1)
        return f"{cause.harm.words}{count}: {message}"

    @property
    def where(self) -> str:
        """A fleet's messages name their runners themselves, but a cause's sentence does not."""
        cause = self.cause
        if self.reason.runners and cause and (cause.known or cause.parts):
            runners = {name for reason in cause.reasons for name in reason.runners}
            return listed(sorted(runners), 1)
        if self.reason.runners or not self.places:
            return ""
        others = {reason.device for reason in self.similar}.difference(self.places)
        more = f", similarly on {len(others):,} more" if others else ""
        return listed(self.places, 2) + more


@dataclass(frozen=True, kw_only=True)
class Document:
    kind: str
    headline: str
    tone: Tone = "plain"
    guidance: str = ""
    """It follows the headline at once."""
    next_steps: str = ""
    summary: list[Cell]
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table]
    link: str | None = None
    """The stem of the files, in the same folder, that explain the headline."""

    @property
    def filled_tables(self) -> list[Table]:
        return [table for table in self.tables if table.rows]


def cells(*values: object) -> list[Cell]:
    return [value if isinstance(value, Cell) else Cell(str(value)) for value in values]


def decision_cell(decision: Decision) -> Cell:
    return Cell(decision.value, DECISION_TONES[decision])
