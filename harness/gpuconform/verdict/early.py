"""What can be said of a run before it ends: which failures are certain, and where to look first."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import parts
from gpuconform.report.verdict import Code, Effect
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.upgrade import gate

_OF_DEVICES = {
    Code.REQUIREMENT_UNMET,
    Code.DEVICE_VANISHED,
    Code.CAPABILITY_LOST,
    Code.LIMIT_LOWERED,
}
_OF_CHECKS = {Code.CHECK_FAILED, Code.CHECK_REGRESSED, Code.CHECK_WORSENED, Code.CHECK_NOW_SKIPPED}


class EarlyVerdict:
    """Asks the usual judge about one result at a time. A slowdown is never certain early."""

    def __init__(self, baselines: Sequence[Run], policy: Policy) -> None:
        self._baselines, self._policy = baselines, policy
        self._passed = {c.id for c in _results_of(baselines) if c.outcome == "pass"}

    def certain(self, run: Run, device_id: str | None, result: CheckResult | None) -> str | None:
        """Return why the run must fail. Without a result, its devices alone are judged."""
        if result and not self._is_suspect(result):
            return None
        own = [_at_its_mildest(result)] if result else []
        reports = [
            replace(report, checks=own * (report.device.id == device_id), benchmarks=[])
            for report in run.devices
        ]
        part, policy = Run(run.folder, run.info, reports), self._policy
        baselines = self._baselines
        try:
            verdict = gate(baselines, part, policy) if baselines else judge_run(part, policy)
        except InputError:
            return None  # The run is still worth having, and its own verdict will say this.
        for reason in (each for each in verdict.reasons if each.effect is Effect.NO_GO):
            is_own = result and (reason.device, reason.subject) == (device_id, result.id)
            if reason.code in (_OF_CHECKS if is_own else () if result else _OF_DEVICES):
                word = verdict.decision if self._baselines else verdict.decision.as_word()
                return ": ".join(
                    filter(None, [f"{word} is certain", reason.device, reason.message])
                )
        return None

    def _is_suspect(self, result: CheckResult) -> bool:
        """Spare the judge the skips and the known issues that are no news."""
        if result.outcome == "pass":
            return False
        if result.outcome in FAILING and not result.known_issue:
            return True
        return result.id in self._passed


def _at_its_mildest(result: CheckResult) -> CheckResult:
    """A failure has yet to be run again, and may then pass."""
    cases = [replace(case, recurrence="intermittent") for case in result.sub_cases]
    return replace(result, recurrence="intermittent", sub_cases=cases)


def promise_of_areas(baselines: Sequence[Run]) -> dict[str, float]:
    """Return the regressions to expect of each area for a second's work, on a scale of its own.

    Faults are taken to lie where the old driver has some already, and each area counts one more.
    """
    faults: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for result in _results_of(baselines):
        faults[result.area] += result.outcome in FAILING
        seconds[result.area] = seconds.get(result.area, 1) + result.seconds
    return {area: (faults[area] + 1) / spent for area, spent in seconds.items()}


def seen_passing(baselines: Sequence[Run]) -> set[str]:
    """Return the ids of the checks that passed in a baseline, if only when they were run again."""
    return {
        result.id
        for result in _results_of(baselines)
        if result.outcome == "pass" or any(p.recurrence == "intermittent" for p in parts(result))
    }


def _results_of(baselines: Sequence[Run]) -> Iterator[CheckResult]:
    return (result for run in baselines for report in run.devices for result in report.checks)
