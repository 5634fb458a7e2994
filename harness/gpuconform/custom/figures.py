"""Reading a command's metrics and results from its output."""

import math
import re
from typing import Any

from gpuconform.custom.manifest import FigureEntry, MetricEntry, ResultEntry
from gpuconform.custom.output import Malformed, Transcript

JSON_PATH = re.compile(r"\$?(?:\.?[^.\[\]]+|\[-?\d+\]|\[\"[^\"]*\"\]|\['[^']*'\])*+")
_STEP = re.compile(r"\[(-?\d+)\]|\[\"([^\"]*)\"\]|\['([^']*)'\]|([^.\[\]]+)")
_NUMBER = re.compile(
    r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf(inity)?)",
    re.IGNORECASE | re.ASCII,
)
_LONGEST_NUMBER = 31
"""More digits without a point are a checksum, which must not be rounded."""
_MISSING = object()


class FigureError(Exception):
    """The output does not hold the figure, or holds one that cannot be right."""


def metric_value(metric: MetricEntry, transcript: Transcript) -> float:
    found = _find(metric, transcript)
    value = as_number(found)
    if value is None:
        raise FigureError(f"{metric.name} is {_shown(found)}, which is not a number like 1,234.5")
    if not 1e-100 < value < 1e100:
        raise FigureError(f"{metric.name} is {_shown(found)}, and must be finite and above zero")
    return float(value)


def result_value(result: ResultEntry, transcript: Transcript) -> Any:
    """Return a number where the output has one, and else its text or its JSON value."""
    found = _find(result, transcript)
    is_text = isinstance(result.expected, str)
    value = None if is_text else as_number(found)
    if value is None and isinstance(found, str) and (result.rtol or result.atol):
        raise FigureError(f"{result.name} is {_shown(found)}, which is not a number like 1,234.5")
    value = found if value is None else value
    if result.expected is None and not _is_finite(value):
        raise FigureError(f"{result.name} is {_shown(value)}")
    return value


def _is_finite(value: Any) -> bool:
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each
        elif isinstance(number := as_number(each), float) and not math.isfinite(number):
            return False
    return True


def as_number(found: Any) -> int | float | None:
    """Commas may group thousands, and the punctuation of a sentence may follow."""
    if not isinstance(found, str):
        return found if type(found) in (int, float) else None
    text = found.strip().rstrip(".,;")
    if not _NUMBER.fullmatch(text):
        return None
    text = text.replace(",", "")
    if len(text) > _LONGEST_NUMBER and "." not in text:
        return None
    if text.lstrip("+-").isdigit():
        return int(text)
    is_checksum = re.search(r"\de\d{3}", text, re.IGNORECASE)  # Such as 41e7730.
    return None if is_checksum else float(text)


def _find(figure: FigureEntry, transcript: Transcript) -> Any:
    """Standard output has the say; standard error counts where that has nothing."""
    for stream in (transcript.stdout, transcript.stderr):
        if figure.regex is None:
            found = [_follow(figure.source, document) for document in stream.documents()]
            if found := [value for value in found if value is not _MISSING]:
                if isinstance(last := found[-1], Malformed):
                    line = _shown(last.text.partition("\n")[0])
                    raise FigureError(f"{figure.name} is last given in what is not JSON: {line}")
                return last
        elif figure.regex in stream.matches:
            return stream.matches[figure.regex].strip()
    where = "nothing matches" if figure.regex else "no JSON document has"
    raise FigureError(f"{figure.name} is missing from the output: {where} {figure.source}")


def _follow(path: str, value: Any) -> Any:
    steps = list(map("".join, _STEP.findall(path.removeprefix("$"))))
    if isinstance(value, Malformed):
        keys = [step for step in steps if not step.lstrip("-").isdigit()]
        return value if keys and all(f'"{key}"' in value.text for key in keys) else _MISSING
    for step in steps:
        try:
            value = value[int(step)] if isinstance(value, list) else dict.__getitem__(value, step)
        except (LookupError, TypeError, ValueError):
            return _MISSING
    return value


def _shown(found: Any) -> str:
    return repr(found)[:200]
