"""Counting calls, and what was passed over."""

from collections import Counter
from dataclasses import dataclass
from heapq import nlargest

from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.workload.calls import Call

_MOST_REASONS = 40
_REASON_LENGTH = 100


@dataclass
class PassedOver:
    reason: str
    first_line: int
    detail: str
    """Of the first."""
    count: int = 0

    def __str__(self) -> str:
        detail = f": {self.detail!r}" if self.detail else ""
        return f"{self.count} × {self.reason} (first on line {self.first_line}{detail})"


class Tally:
    def __init__(self) -> None:
        self.calls = 0
        self.flops = 0
        """Of every call whose sizes could be read, whether or not it can be run."""
        self.uncounted = 0
        """The records whose sizes could not."""
        self.assumed: Counter[str] = Counter()
        self.passed_over: dict[str, PassedOver] = {}
        self.problems: dict[GemmProblem, int] = {}

    def add(self, call: Call) -> None:
        self.calls += call.times
        self.flops += call.cost
        self.problems[call.problem] = self.problems.get(call.problem, 0) + call.times

    def drop(self, flops: int | None) -> None:
        """Count a call that will not be run."""
        self.flops += flops or 0
        self.uncounted += flops is None

    def pass_over(self, line_number: int, reason: str, detail: str = "") -> None:
        reason = reason[:_REASON_LENGTH]
        if reason not in self.passed_over and len(self.passed_over) >= _MOST_REASONS:
            reason, detail = "further reasons", reason
        if reason not in self.passed_over:
            self.passed_over[reason] = PassedOver(reason, line_number, detail[:_REASON_LENGTH])
        self.passed_over[reason].count += 1

    def most_expensive(self, count: int) -> list[Call]:
        """Rank by operations times calls; of equals, the one seen first leads."""
        calls = (Call(problem, times) for problem, times in self.problems.items())
        return nlargest(count, calls, key=lambda call: call.cost)
