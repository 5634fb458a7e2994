"""Documents on a terminal or in a CI log. Nothing is ever read as Rich markup."""

import math
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from gpuconform.report.states import Tone
from gpuconform.report.text import clipped, one_line, printable
from gpuconform.report.verdict import Effect
from gpuconform.views.content.document import Cell, Document, Finding, Table
from gpuconform.views.content.findings import BLOCKING, left_out, shortlist

SCREEN_LINES = 22
"""A screen of 24 lines, less one for the report's location and one for the prompt."""
_SUMMARY_LINES = 8
_NARROW_COLUMN = 14
_GUTTER = 2
STYLES: dict[Tone, str] = {
    "plain": "none",
    "good": "green",
    "bad": "red",
    "warn": "yellow",
    "muted": "dim",
}


_WAIVERS_ELSEWHERE = "waivers to paste: in the report's files, and in --json"


def print_verdict(console: Console, document: Document) -> None:
    """Print the headline, and as many of the reasons as fit on one screen."""
    width = max(console.width, 40)
    lines, shown = _fitted(document, width, with_waiver=True)
    if any(
        f.reason.effect in BLOCKING and f not in shown for f in document.findings[:SCREEN_LINES]
    ):
        lines, shown = _fitted(document, width, with_waiver=False)
    causes = [finding for finding in document.findings if finding.is_cause]
    if any(finding not in shown for finding in causes):
        lines = _causes_in_brief(document, causes, width)
    console.print(*lines, sep="\n", soft_wrap=True)


def print_tables(console: Console, document: Document) -> None:
    """Print the tables, splitting those with more columns than the screen can hold."""
    summary = map(_summary_line, document.summary)
    console.print(_headline(document), *summary, sep="\n", soft_wrap=True)
    for table in document.filled_tables:
        if not table.folded:
            console.print(Text(f"\n{one_line(table.title)}", "bold"))
            if table.caption:
                console.print(Text(one_line(table.caption), "dim"))
            for widths in _slices(table, console.width):
                console.print(_grid(table, widths))


def _fitted(document: Document, width: int, with_waiver: bool) -> tuple[list[Text], list[Finding]]:
    for count in range(min(len(document.findings), SCREEN_LINES), -1, -1):
        shown = shortlist(document.findings, count)
        lines = _screen(document, shown, width, with_waiver)
        if count <= 1 or _height(lines, width) <= SCREEN_LINES:
            break
    return lines, shown


def _causes_in_brief(document: Document, causes: list[Finding], width: int) -> list[Text]:
    """Give each cause a line, and explain the worst. The rest share what room that leaves."""
    first, explanation = causes[0], _explanation(causes[0], width)
    is_told = bool(first.cause and first.cause.known and first.cause.title in document.headline)
    lead = 1 if is_told else 2
    room = SCREEN_LINES - _height([_headline(document), *explanation], width) - len(causes) - lead

    def fits(*lines: Text) -> bool:
        nonlocal room
        if is_room := _height([*lines], width) <= room:
            room -= _height([*lines], width)
        return is_room

    firsts = {finding.reason.effect: finding for finding in reversed(document.findings)}
    doubts = [firsts[each] for each in (Effect.INCONCLUSIVE, Effect.WARNING) if each in firsts]
    shown = causes + [each for each in doubts if fits(*_finding_lines(each, width, 1))]
    guidance = wrapped(document.guidance, width, indent=0, most=min(max(room, 1), 5))
    lines = [_headline(document), *filter(fits, guidance)]
    tail = [*_next_steps(document, causes), *map(_summary_line, document.summary[:3])]
    tail = list(filter(fits, tail))
    for at, finding in enumerate(shown):
        due = lead if finding is first else 1
        most = min(due + max(room, 0) // (len(shown) - at), 4)
        is_placed = finding is first or (most > 1 and finding.where != first.where)
        own = _finding_lines(finding, width, most, is_placed)
        lines += own + explanation * (finding is first)
        room -= len(own) - due
    if rest := left_out(document.findings, shown):
        lines.append(Text(f"  {rest}", "dim"))
    return lines + tail


def _screen(document: Document, shown: list[Finding], width: int, with_waiver: bool) -> list[Text]:
    """Lay out a verdict. The headline and the command stay whole, to be grepped and copied."""
    lines = [_headline(document), *wrapped(document.guidance, width, indent=0, most=5)]
    explained = next((f for f in shown if f.command and f.reason.effect in BLOCKING), None)
    waivable = next((f for f in shown if f.reason.waiver), None)
    advised = set()
    for finding in shown:
        lines += _finding_lines(finding, width, 2 if finding.cause and not finding.is_cause else 4)
        if finding is explained:
            lines += _explanation(finding, width)
        if finding is waivable and with_waiver and document.kind != "Run":
            lines += _waiver(finding.reason.waiver or "")
        if finding.reason.advice and finding.reason.advice not in advised:
            advised.add(finding.reason.advice)
            lines += wrapped(f"→ {finding.reason.advice}", width, indent=4, most=2)
    if rest := left_out(document.findings, shown):
        lines.append(Text(f"  {rest}", "dim"))
    steps = _next_steps(document, [] if with_waiver else shown)
    return lines + steps + _summary(document.summary, width)


def _next_steps(document: Document, unwaived: list[Finding]) -> list[Text]:
    text = document.next_steps or _WAIVERS_ELSEWHERE * any(f.reason.waiver for f in unwaived)
    return [Text(f"  {text}", "dim")] if text else []


def _headline(document: Document) -> Text:
    return Text(one_line(document.headline), f"bold {STYLES[document.tone]}")


def _finding_lines(finding: Finding, width: int, most: int = 4, placed: bool = True) -> list[Text]:
    lead = f"{finding.label} {finding.where * placed}".rstrip()
    lines = wrapped(f"{lead}: {finding.title}", width, indent=2, most=most)
    lines[0].stylize(STYLES[finding.tone], 2, 2 + len(finding.label))
    return lines


def _explanation(finding: Finding, width: int) -> list[Text]:
    lines = []
    is_known = finding.cause and finding.cause.known
    for label in ("Symptom", "Fixed in", "Workaround", *["Input", "Clause"] * (not is_known)):
        if label in finding.facts:
            lines += wrapped(f"{label.lower()}: {finding.facts[label]}", width, 4, most=1)
    whole = filter(None, [finding.facts.get("Upstream"), finding.command])
    return lines + [Text("    " + printable(text).replace("\n", r"\n"), "cyan") for text in whole]


def _waiver(toml: str) -> list[Text]:
    first, *others = printable(toml).splitlines()
    return [
        Text(f"    {line}", "dim") for line in [f"{first}  # in --policy, this accepts it", *others]
    ]


def _summary(summary: list[Cell], width: int) -> list[Text]:
    lines = [_summary_line(cell) for cell in summary]
    while _height(lines, width) > _SUMMARY_LINES:
        lines.pop()
    if rest := len(summary) - len(lines):
        lines.append(Text(f"… and {rest:,} more", "dim"))
    return lines


def _summary_line(cell: Cell) -> Text:
    note = f" ({one_line(cell.note)})" if cell.note else ""
    return Text.assemble((one_line(cell.text), STYLES[cell.tone]), (note, "dim"))


def wrapped(text: str, width: int, indent: int, most: int) -> list[Text]:
    """The last line is filled to its end, since a check's id may be most of it."""
    texts = textwrap.wrap(
        one_line(clipped(text, 2 * (most + 1) * width)),
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_on_hyphens=False,
    )
    lines = list(map(Text, texts[:most]))
    if rest := texts[most:]:
        lines[-1].append(f" {' '.join(map(str.strip, rest))}")
        lines[-1].truncate(width, overflow="ellipsis")
    return lines


def _height(lines: list[Text], width: int) -> int:
    return sum(math.ceil(line.cell_len / width) for line in lines)


def _slices(table: Table, room: int) -> list[dict[int, int]]:
    """Return, for each slice that fits the screen, the width of its columns by their index."""
    first, *others = (_column_width(table, column) for column in range(len(table.header)))
    first = min(first, max(room * 3 // 8, room - sum(others) - _GUTTER * len(others)))
    share = max((room - first) // len(others) - _GUTTER, _NARROW_COLUMN)
    fits = first + sum(others) + _GUTTER * len(others) <= room
    if fits:  # Notes in the last column take the room that is left, before they wrap.
        spare = room - first - sum(others) - _GUTTER * len(others)
        longest = max(len(row[-1].note) for row in table.rows)
        others[-1] = max(others[-1], min(longest, others[-1] + spare))
    slices = [{0: first}]
    for column, wanted in enumerate(others, start=1):
        width = wanted if fits else min(wanted, share)
        if sum(taken + _GUTTER for taken in slices[-1].values()) + width > room:
            slices.append({0: first})
        slices[-1][column] = width
    return slices


def _column_width(table: Table, column: int) -> int:
    """Keep a cell's text and any other word whole. Notes may wrap."""
    texts = [*table.header[column].split(), *(row[column].text for row in table.rows)]
    texts += [word for row in table.rows for word in row[column].note.split()]
    notes = (min(len(row[column].note), _NARROW_COLUMN) for row in table.rows)
    return max(1, *notes, *(Text(one_line(text)).cell_len for text in texts))


def _grid(table: Table, widths: dict[int, int]) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for column, width in widths.items():
        grid.add_column(Text(one_line(table.header[column])), overflow="fold", width=width)
    for row in table.rows:
        grid.add_row(*(_stacked(row[column]) for column in widths))
    return grid


def _stacked(cell: Cell) -> Text:
    note = f"\n{one_line(cell.note)}" if cell.note else ""
    return Text.assemble((one_line(cell.text), STYLES[cell.tone]), (note, "dim"))
