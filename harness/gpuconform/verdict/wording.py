"""Phrases that several kinds of reason share."""

from collections.abc import Sequence

from gpuconform.report.model import CheckResult
from gpuconform.report.text import counted

_VERBS = {
    "pass": "passes",
    "fail": "fails",
    "crash": "crashes",
    "timeout": "times out",
    "skip": "is skipped",
    "error": "could not be run",
}
_LONGEST_DETAIL = 240
OUR_FAULT = "This is a fault of gpuconform or its set-up, not of the device."


def what_happened(result: CheckResult) -> str:
    """Such as ``fails intermittently: expected 1, got 2``."""
    how = " intermittently" if result.recurrence == "intermittent" else ""
    detail = result.message.strip().partition("\n")[0]
    if len(detail) > _LONGEST_DETAIL:
        detail = detail[:_LONGEST_DETAIL] + "…"
    return _VERBS[result.ending] + how + (f": {detail}" if detail else "")


def naming(parts: Sequence[CheckResult]) -> str:
    """Name a check and the sub-cases meant: ``numerics.exact[x], in a and 2 more sub-cases,``."""
    first, others = parts[0], len(parts) - 1
    if not first.sub_case:
        return first.id
    more = f" and {counted(others, 'more sub-case')}" if others else ""
    return f"{first.id}, in {first.sub_case}{more},"


def slowdown(ratio: float) -> str:
    """Such as ``8.0%`` or ``2.1×``."""
    return f"{ratio:.1f}×" if ratio >= 2 else f"{ratio - 1:.1%}"
