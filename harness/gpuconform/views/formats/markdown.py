"""Documents as GitHub-flavoured Markdown, for job summaries and merge requests."""

import html
import re
import textwrap

from gpuconform.report.text import clipped, fence_for, fenced, one_line, printable
from gpuconform.views.content.document import Cell, Document, Finding, Table
from gpuconform.views.content.findings import left_out, shortlist

# An underscore inside a word is no markup. The colon and the dot would make links.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+=.)])(?=[-+= ]|$)")
_LONGEST_TEXT = 400
_MOST_FINDINGS = 30
_MOST_PARTS = 12
_FEW_CAUSES = 2
"""The evidence for more does not fit a screen, so a list of them comes first."""


def render_markdown(document: Document, most_rows: int | None = None) -> str:
    """Write a document. ``most_rows`` keeps it within the 1 MiB of a GitHub job summary."""
    blocks = [
        f"# {escape(document.headline)}",
        escape(document.guidance),
        document.link and f"[The gate's report]({document.link}.md)",
        "\n".join(f"- {_cell(cell)}" for cell in document.summary),
        *_findings(document.findings),
        escape(document.next_steps),
        *(_table(table, most_rows) for table in document.filled_tables),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(clipped(text, _LONGEST_TEXT)))
    return html.escape(_LIST_MARKER.sub(r"\1\\\2", escaped), quote=False)


def _code(text: str) -> str:
    fence = fence_for(text, 1)
    line = printable(text).replace("\n", r"\n")
    return f"{fence} {line} {fence}"


def _findings(found: list[Finding]) -> list[str]:
    if not found:
        return []
    shown = shortlist(found, _MOST_FINDINGS)
    causes = [f"{n}. {escape(each.title)}" for n, each in enumerate(found, 1) if each.is_cause]
    overview = ["## Causes", "\n".join(causes)] if causes[_FEW_CAUSES:] else []
    return [*overview, "## Reasons", "\n".join(map(_finding, shown)), left_out(found, shown)]


def _finding(finding: Finding) -> str:
    lead = f"**{finding.label}** {escape(finding.where)}".rstrip()
    lines = [f"- {lead}: {escape(finding.title)}"]
    for label, text in finding.facts.items():
        lines.append(f"  - {label}: {f'<{text}>' if label == 'Upstream' else escape(text)}")
    if finding.command:
        lines.append(f"  - Replay: {_code(finding.command)}")
    lines += (textwrap.indent(_finding(part), "  ") for part in finding.parts[:_MOST_PARTS])
    if rest := len(finding.parts[_MOST_PARTS:]):
        lines.append(f"  - … and {rest:,} more on the HTML page.")
    if waiver := finding.reason.waiver:
        block = fenced(waiver, "toml")
        lines += ["  - To accept it, add to the policy:", textwrap.indent(block, " " * 4)]
    return "\n".join(lines)


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    if cell.tone == "bad" and text:
        text = f"**{text}**"
    return f"{text} ({escape(cell.note)})" if cell.note else text


def _table(table: Table, most_rows: int | None) -> str:
    shown = table.rows[:most_rows]
    lines = [map(escape, table.header), ["---"] * len(table.header)]
    lines += [map(_cell, row) for row in shown]
    blocks = ["\n".join(f"| {' | '.join(line)} |" for line in lines)]
    if table.caption:
        blocks.insert(0, escape(table.caption))
    if rest := len(table.rows) - len(shown):
        blocks.append(f"… and {rest:,} more on the HTML page.")
    body = "\n\n".join(blocks)
    if table.folded:
        return f"<details><summary>{escape(table.title)}</summary>\n\n{body}\n\n</details>"
    return f"## {escape(table.title)}\n\n{body}"
