"""What the runner knows of the check in progress: enough to report it if the worker dies."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from gpuconform.process.child import Exited, TimedOut
from gpuconform.report.model import CheckResult, Examples, Signature, SubCase
from gpuconform.report.sub_cases import OUTSIDE, as_sub_case, summed_up
from gpuconform.runner.job import EVERY_CALL, Attempt, Planned

_STDERR_OF_A_PASS = 400


class Journal:
    """It outlives a worker that dies in a sub-case, so that the next one can go on."""

    def __init__(self, planned: Planned, skipped: Mapping[str, int] | None = None) -> None:
        self.planned = planned
        self.losses: Counter[str] = Counter()
        """The workers that were lost since a sub-case last ended in an orderly way, by cause."""
        self._skipped = skipped or {}
        self._calls: Counter[str] = Counter()
        self._failed: dict[str, SubCase] = {}
        self._stderr = ""
        self.started = 0.0
        self.failure: CheckResult | None = None
        self.begin()

    def begin(self) -> None:
        """Follow a worker from the start of the check."""
        self.watched_since = time.monotonic()
        if not self._calls:
            self.started = self.watched_since
        self.failure = None
        self.sub_case: str | None = None
        """The one in progress."""
        self._arguments: dict[str, Any] | None = None
        self._count = 0
        self._hash = hashlib.sha256()
        self._trail: list[str] = []

    @property
    def skipped(self) -> dict[str, int]:
        """The calls of sub-cases that the next worker must not make."""
        return {**self._calls, **self._skipped, **dict.fromkeys(self._failed, EVERY_CALL)}

    @property
    def passed(self) -> list[str]:
        return [name for name in self._calls if name not in self._failed]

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

    def enter(self, name: str) -> None:
        self.sub_case, self.watched_since = name, time.monotonic()
        self._calls[name] += 1

    def leave(self, failure: SubCase | None) -> None:
        self.sub_case, self.watched_since = None, time.monotonic()
        if failure:
            self._failed[failure.name] = failure

    def lose_sub_case(self, ending: Exited | TimedOut, stderr: str) -> None:
        """Blame the sub-case in progress for the end of its worker."""
        self._stderr = self._stderr or stderr
        self.leave(as_sub_case(self._ended_by(ending), self.sub_case or OUTSIDE))

    def completed(self, result: CheckResult, stderr: str) -> CheckResult:
        """Add to a result what only the runner saw."""
        if self._failed or (self.passed and result.is_command):
            cases = [*self._failed.values()]
            cases += [as_sub_case(result, OUTSIDE)] * (result.outcome != "pass")
            result = summed_up(result, cases, self.passed)
            result.seconds = round(time.monotonic() - self.started, 3)
        stderr = "\n".join(filter(None, [result.stderr, self._stderr, stderr])).strip()
        result.stderr = stderr[-_STDERR_OF_A_PASS:] if result.outcome == "pass" else stderr
        if self._count:
            digest = self._hash.hexdigest()[:16]
            result.examples = Examples(count=self._count, digest=digest, trail=self._trail)
        return result

    def cut_short(self, ending: Exited | TimedOut, stderr: str) -> CheckResult:
        """Return the result of a check whose worker died or hung outside its sub-cases."""
        if self.failure:
            self.failure.message += f"\n(While shrinking this input, {_what_happened(ending)}.)"
        return self.completed(self.failure or self._ended_by(ending), stderr)

    def given_up(self, why: str) -> CheckResult:
        """Return the result of a check whose remaining sub-cases will not be run."""
        return self.completed(self.planned.result(outcome="pass", message=""), why)

    def _ended_by(self, ending: Exited | TimedOut) -> CheckResult:
        return self.planned.result(
            outcome="crash" if isinstance(ending, Exited) else "timeout",
            message=_what_happened(ending),
            seconds=round(time.monotonic() - self.started, 3),
            signature=signature_of(ending),
            counterexample=self._arguments,
        )


def _what_happened(ending: Exited | TimedOut) -> str:
    return f"{'the worker' if isinstance(ending, Exited) else 'the check'} {ending}"


def signature_of(ending: Exited | TimedOut) -> Signature:
    if isinstance(ending, TimedOut):
        return Signature(kind="timeout")
    if ending.signal_name:
        return Signature(kind="signal", status=ending.signal_name)
    return Signature(kind="exit", status=str(ending.code))
