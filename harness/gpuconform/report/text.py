"""Text from drivers and users made safe to show, and numbers made easy to read."""

import re
from collections.abc import Mapping, Sequence


def printable(text: str) -> str:
    """Spell out control characters as escapes, keeping only line breaks and tabs."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def clipped(text: str, length: int) -> str:
    """Cut the middle out of a long text: a log's cause may be at either end."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]} … {text[-length // 2 :]}"


def fence_for(text: str, least: int = 3) -> str:
    """Return the backticks that Markdown needs around a text, to keep it text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def fenced(text: str, language: str = "") -> str:
    return f"{fence_for(text)}{language}\n{printable(text)}\n{fence_for(text)}"


def number(value: float) -> str:
    """Show three significant digits, with no exponent for everyday sizes."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())
