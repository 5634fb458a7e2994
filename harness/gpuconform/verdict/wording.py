"""Phrases that several kinds of reason share."""

from gpuconform.report.model import CheckResult

_VERBS = {
    "pass": "passes",
    "fail": "fails",
    "crash": "crashes",
    "timeout": "times out",
    "skip": "is skipped",
    "error": "could not be run",
}
_LONGEST_DETAIL = 240


def what_happened(result: CheckResult) -> str:
    """Such as ``fails intermittently: expected 1, got 2``."""
    how = " intermittently" if result.recurrence == "intermittent" else ""
    detail = result.message.strip().partition("\n")[0]
    if len(detail) > _LONGEST_DETAIL:
        detail = detail[:_LONGEST_DETAIL] + "…"
    return _VERBS[result.outcome] + how + (f": {detail}" if detail else "")


def slowdown(ratio: float) -> str:
    """Such as ``8.0%`` or ``2.1×``."""
    return f"{ratio:.1f}×" if ratio >= 2 else f"{ratio - 1:.1%}"
