"""What the runner knows of the check in progress: enough to report it if the worker dies."""

import hashlib
import time
from typing import Any

import msgspec

from gpuconform.report.model import CheckResult, Examples, Signature
from gpuconform.runner.job import Attempt, Planned
from gpuconform.runner.process import Exited, TimedOut

_STDERR_OF_A_PASS = 400


class Journal:
    def __init__(self, planned: Planned) -> None:
        self.planned = planned
        self.started = time.monotonic()
        self.failure: CheckResult | None = None
        self._arguments: dict[str, Any] | None = None
        self._count = 0
        self._hash = hashlib.sha256()
        self._trail: list[str] = []

    def record(self, attempt: Attempt) -> None:
        """Note an example. Those tried while shrinking stay out of the digest."""
        self._arguments = attempt.arguments
        if self.failure:
            return
        self._hash.update(msgspec.json.encode(attempt.arguments))
        if not attempt.extends:
            self._count += 1
            if self._count.bit_count() == 1:
                self._trail.append(self._hash.hexdigest()[:8])

    def completed(self, result: CheckResult, stderr: str) -> CheckResult:
        """Add to a result what only the runner saw."""
        stderr = f"{result.stderr}\n{stderr}".strip()
        result.stderr = stderr[-_STDERR_OF_A_PASS:] if result.outcome == "pass" else stderr
        if self._count:
            digest = self._hash.hexdigest()[:16]
            result.examples = Examples(count=self._count, digest=digest, trail=self._trail)
        return result

    def cut_short(self, ending: Exited | TimedOut, stderr: str) -> CheckResult:
        """Return the result of a check whose worker died or hung."""
        subject = "the worker" if isinstance(ending, Exited) else "the check"
        if self.failure:
            self.failure.message += f"\n(While shrinking this input, {subject} {ending}.)"
            return self.completed(self.failure, stderr)
        result = self.planned.result(
            outcome="crash" if isinstance(ending, Exited) else "timeout",
            message=f"{subject} {ending}",
            seconds=round(time.monotonic() - self.started, 3),
            signature=_signature(ending),
            counterexample=self._arguments,
        )
        return self.completed(result, stderr)


def _signature(ending: Exited | TimedOut) -> Signature:
    if isinstance(ending, TimedOut):
        return Signature(kind="timeout")
    if ending.signal_name:
        return Signature(kind="signal", status=ending.signal_name)
    return Signature(kind="exit", status=str(ending.code))
