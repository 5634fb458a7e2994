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


_WAIVERS_ELSEWHERE = Text("    waivers to paste: in the report's files, and in --json", "dim")


def print_verdict(console: Console, document: Document) -> None:
    """Print the headline, and as many of the reasons as fit on one screen."""
    width = max(console.width, 40)
    lines, shown = _fitted(document, width, with_waiver=True)
    if any(
        f.reason.effect in BLOCKING and f not in shown for f in document.findings[:SCREEN_LINES]
    ):
        lines, shown = _fitted(document, width, with_waiver=False)
    causes = [finding for finding in document.findings if finding.cause]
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
    """Explain the worst cause, and give the others as many lines each as there is room for."""
    first = causes[0]
    head = [_headline(document), *wrapped(document.guidance, width, indent=0, most=5)]
    head += _finding_lines(first, width) + _explanation(first, width)
    tail = [_WAIVERS_ELSEWHERE] * any(finding.reason.waiver for finding in causes)
    tail += _summary(document.summary[:2], width)
    room = max(SCREEN_LINES - _height(head + tail, width) - 1, 1)
    firsts = {finding.reason.effect: finding for finding in reversed(document.findings)}
    doubts = [firsts[each] for each in (Effect.INCONCLUSIVE, Effect.WARNING) if each in firsts]
    others = shortlist(causes + doubts, room + 1)[1:]
    for at, finding in enumerate(others):
        most = min(room // (len(others) - at), 4)
        head += (
            lines := _finding_lines(finding, width, most, most > 1 and finding.where != first.where)
        )
        room -= len(lines)
    if rest := left_out(document.findings, [first, *others]):
        head.append(Text(f"  {rest}", "dim"))
    return head + tail


def _screen(document: Document, shown: list[Finding], width: int, with_waiver: bool) -> list[Text]:
    """Lay out a verdict. The headline and the command stay whole, to be grepped and copied."""
    lines = [_headline(document), *wrapped(document.guidance, width, indent=0, most=5)]
    explained = next((f for f in shown if f.command and f.reason.effect in BLOCKING), None)
    waivable = next((f for f in shown if f.reason.waiver), None)
    advised = set()
    for finding in shown:
        lines += _finding_lines(finding, width, 1 if finding.reason.accepted else 4)
        if finding is explained:
            lines += _explanation(finding, width)
        if finding is waivable and document.kind != "Run":
            lines += _waiver(finding.reason.waiver or "") if with_waiver else [_WAIVERS_ELSEWHERE]
        if finding.reason.advice and finding.reason.advice not in advised:
            advised.add(finding.reason.advice)
            lines += wrapped(f"→ {finding.reason.advice}", width, indent=4, most=2)
    if rest := left_out(document.findings, shown):
        lines.append(Text(f"  {rest}", "dim"))
    return lines + _summary(document.summary, width)


def _headline(document: Document) -> Text:
    return Text(one_line(document.headline), f"bold {STYLES[document.tone]}")


def _finding_lines(finding: Finding, width: int, most: int = 4, placed: bool = True) -> list[Text]:
    lead = f"{finding.label} {finding.where * placed}".rstrip()
    # A line that is cut short must still say what harm is meant.
    harm = (
        finding.cause.harm.words if finding.cause and not finding.cause.known and most < 3 else ""
    )
    text = ": ".join(filter(None, [lead, harm, finding.title]))
    lines = wrapped(text, width, indent=2, most=most)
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
    lines = textwrap.wrap(
        one_line(clipped(text, 2 * most * width)),
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_on_hyphens=False,
        max_lines=most,
        placeholder=" …",
    )
    return [Text(line) for line in lines]


def _height(lines: list[Text], width: int) -> int:
    return sum(math.ceil(line.cell_len / width) for line in lines)


def _slices(table: Table, room: int) -> list[dict[int, int]]:
    """Return, for each slice that fits the screen, the width of its columns by their index."""
    first, *others = (_column_width(table, column) for column in range(len(table.header)))
    first = min(first, max(room * 3 // 8, room - sum(others) - _GUTTER * len(others)))
    share = max((room - first) // len(others) - _GUTTER, _NARROW_COLUMN)
    slices = [{0: first}]
    for column, wanted in enumerate(others, start=1):
        width = min(wanted, share)
        if sum(taken + _GUTTER for taken in slices[-1].values()) + width > room:
            slices.append({0: first})
        slices[-1][column] = width
    return slices


def _column_width(table: Table, column: int) -> int:
    """Keep a cell's text and any word of the header whole. Notes may wrap."""
    texts = [*table.header[column].split(), *(row[column].text for row in table.rows)]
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
