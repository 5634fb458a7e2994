"""A comparison's overview, fitted to one screen."""

from rich.console import Console
from rich.text import Text

from gpuconform.report.text import one_line
from gpuconform.views.content.document import Cell, Table
from gpuconform.views.content.overview import Topic
from gpuconform.views.formats.terminal import SCREEN_LINES, STYLES, wrapped

MOST_DEVICES = 7
_LEAST_LABEL = 18
_ELSEWHERE = "Everything else: --all, --json, or --out compare.html"


def print_screen(console: Console, headline: str, speeds: Table, topics: list[Topic]) -> None:
    width = max(console.width, 40)
    lines = [Text(one_line(headline), "bold"), *_grid(speeds, width)]
    leads = [wrapped(topic.lead.text, width, indent=0, most=2) for topic in topics]
    room = SCREEN_LINES - len(lines) - sum(map(len, leads)) - 1
    for topic, lead, items in zip(topics, leads, _dealt(topics, room, width), strict=True):
        lines += [Text(line.plain, STYLES[topic.lead.tone]) for line in lead] + items
    console.print(*lines[: SCREEN_LINES - 1], Text(_ELSEWHERE, "dim"), sep="\n", soft_wrap=True)


def _dealt(topics: list[Topic], room: int, width: int) -> list[list[Text]]:
    """Deal the free lines out among the topics' items, in turn and by weight."""
    turns = sorted(
        (nth / topic.weight, at, item)
        for at, topic in enumerate(topics)
        for nth, item in enumerate(topic.items[:SCREEN_LINES])
    )
    dealt: list[list[Text]] = [[] for _ in topics]
    for _, at, item in turns:
        lines = wrapped(item, width, indent=2, most=2)
        if len(lines) <= room:
            dealt[at] += lines
            room -= len(lines)
    return dealt


def _grid(table: Table, width: int) -> list[Text]:
    """Leave out the columns and rows for which there is no room."""
    if not table.rows:
        return []
    rows = [[Cell(name, "muted") for name in table.header], *table.rows[:MOST_DEVICES]]
    first, *widths = (max(len(one_line(c.text)) for c in each) for each in zip(*rows, strict=True))
    while widths[1:] and min(first, _LEAST_LABEL) + sum(widths) + len(widths) > width:
        widths.pop()
    first = min(first, width - sum(widths) - len(widths))
    rest = len(table.rows) - MOST_DEVICES
    lines = [_cut(one_line(table.caption) + (f" {rest} rows more." if rest > 0 else ""), width)]
    for label, *others in rows:
        line = _cut(one_line(label.text), first, pad=True)
        for cell, room in zip(others, widths, strict=False):
            line.append(one_line(cell.text).rjust(room + 1), STYLES[cell.tone])
        lines.append(line)
    return lines


def _cut(text: str, width: int, pad: bool = False) -> Text:
    line = Text(text)
    line.truncate(width, overflow="ellipsis", pad=pad)
    return line
