"""The states in which a reader sees checks."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from gpuconform.report.model import FAILING, CheckResult, DeviceReport
from gpuconform.report.store import Run

Tone = Literal["plain", "good", "bad", "warn", "muted"]


@dataclass(frozen=True)
class State:
    """An outcome as a reader groups it: a known failure is apart from a new one."""

    name: str
    words: str
    symbol: str
    tone: Tone


FAILED = State("failed", "failed", "✕", "bad")
ERROR = State("error", "in error", "!", "warn")
MISSING = State("missing", "not run", "?", "warn")
KNOWN = State("known", "known", "▲", "warn")
PASSED = State("passed", "passed", "✓", "good")
SKIPPED = State("skipped", "skipped", "–", "muted")
STATES = (FAILED, ERROR, MISSING, KNOWN, PASSED, SKIPPED)
"""Worst first."""

Results = dict[str, CheckResult | None]
"""By check id. ``None`` stands for a check that was expected and has no result."""


def state_of(result: CheckResult | None) -> State:
    if result is None:
        return MISSING
    if result.outcome in FAILING:
        return KNOWN if result.known_issue else FAILED
    return {"pass": PASSED, "skip": SKIPPED, "error": ERROR}[result.outcome]


def results_of(run: Run, report: DeviceReport) -> Results:
    results: Results = dict.fromkeys(run.info.expected_checks.get(report.device.backend, []))
    return results | {result.id: result for result in report.checks}


def tally(results: Results) -> Counter[State]:
    return Counter(map(state_of, results.values()))
