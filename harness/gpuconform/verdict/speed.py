"""Which benchmarks of a device are compared and judged, and what each comparison says."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from gpuconform.report.figures import measured, same_problem, why_speed_is_not_judged
from gpuconform.report.model import Benchmark, DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason, Speed, SpeedStatus
from gpuconform.verdict import conditions, control, statistics
from gpuconform.verdict.matching import Earlier, Match
from gpuconform.verdict.policy import SpeedPolicy
from gpuconform.verdict.statistics import ONE_SIDED_TAIL, Estimate
from gpuconform.verdict.waivers import Waivers
from gpuconform.verdict.wording import slowdown

OTHER_MACHINE = "the baseline is from another machine"


def timed(report: DeviceReport) -> dict[str, Benchmark]:
    """Leave out what took no time at all: a stopped clock must not pass for a speed-up."""
    return {name: each for name, each in measured(report).items() if any(map(any, each.samples))}


class SpeedComparison:
    """The benchmarks of one device against those of its baselines."""

    def __init__(self, match: Match, policy: SpeedPolicy) -> None:
        self.match = match
        self._policy = policy
        self._baselines = _fittest_baselines(match, policy)
        self._current = timed(match.report)
        self._earlier: dict[str, list[Benchmark]] = defaultdict(list)
        for earlier in self._baselines:
            for benchmark in timed(earlier.report).values():
                self._earlier[benchmark.id].append(benchmark)
        self._exemption = (
            why_speed_is_not_judged(match.device, match.run) or self._why_not_comparable()
        )
        self.judged = {
            benchmark.id
            for benchmark in self._current.values()
            if benchmark.primary and not self._exemption and self._counterparts(benchmark)
        }

    @property
    def why_not_judged(self) -> str | None:
        if self.judged:
            return None
        return self._exemption or "no primary benchmark was measured on both sides"

    def speeds(self, tail: float) -> list[Speed]:
        """``tail`` is the chance of a false alarm that each benchmark is allowed."""
        pairs = ((self._counterparts(new), new) for new in self._current.values())
        return [self._compare(old, new, tail) for old, new in pairs if old]

    def reasons(self, speeds: Sequence[Speed], waivers: Waivers) -> list[Reason]:
        if self._exemption:
            return []
        device = self.match.device
        upsets = [waivers.apply(r, device) for r in self._upsets(self.match.report, "candidate")]
        trusted = all(reason.waived for reason in upsets)
        # A disturbed baseline can hide a slowdown, but cannot feign one.
        others = [*self._upsets(self._baselines[0].report, "baseline"), *self._not_compared()]
        others += filter(None, (self._finding(s, trusted) for s in speeds if s.judged))
        return upsets + [waivers.apply(reason, device) for reason in others]

    def _upsets(self, report: DeviceReport, side: str) -> list[Reason]:
        found = conditions.disturbances(report, self._policy, side) if self.judged else ()
        return [replace(reason, device=self.match.device.id) for reason in found]

    def _why_not_comparable(self) -> str | None:
        if not self._baselines:
            return "the device has no baseline"
        if self._baselines[0].run.info.profile != self.match.run.info.profile:
            return "the baseline has another profile"
        if not (self._baselines[0].same_machine or self._policy.across_machines):
            return OTHER_MACHINE
        return None

    def _counterparts(self, new: Benchmark) -> list[Benchmark]:
        return [old for old in self._earlier.get(new.id, []) if same_problem(old, new)]

    def _compare(self, old: list[Benchmark], new: Benchmark, tail: float) -> Speed:
        kind = self.match.device.kind
        levels = (
            control.on_a_quiet_machine(old, new, self._more_crowded)
            if self._has_control(new)
            else control.as_measured(old, new)
        )
        before, after = map(statistics.trimmed_mean, (levels.before, levels.after))
        change = statistics.difference(before, after, kind)
        error = math.hypot(change.error, levels.unrest)
        change = change._replace(error=error, machine=levels.machine)
        return Speed(
            id=new.id,
            status=status_of(change, tail, self._policy, kind),
            ratio=statistics.exp(change.value),
            low=change.lower(tail) if change.degrees else None,
            high=change.upper(ONE_SIDED_TAIL) if change.degrees else None,
            judged=new.id in self.judged,
            baseline_seconds=statistics.exp(before.value),
            candidate_seconds=statistics.exp(after.value),
            baseline_count=len(levels.before),
            candidate_count=len(levels.after),
            unit=new.unit,
            work=new.work,
        )

    @cached_property
    def _more_crowded(self) -> float:
        before = (each for earlier in self._baselines for each in timed(earlier.report).values())
        return control.crowding(self._current.values()) - control.crowding(before)

    def _has_control(self, benchmark: Benchmark) -> bool:
        """The host's speed must bear on it, and the control loop's interpreter be the same."""
        runs = [self.match.run, *(earlier.run for earlier in self._baselines)]
        same_python = len({run.info.environment.system.get("python") for run in runs}) == 1
        return same_python and control.bears_on(benchmark, self.match.device)

    def _finding(self, speed: Speed, trusted: bool) -> Reason | None:
        device = self.match.device
        if speed.status == "slower":
            effect = Effect.NO_GO if trusted else Effect.INCONCLUSIVE
            return Reason(Code.SLOWER, effect, describe_slowdown(speed), device.id, speed.id)
        if speed.high is None:
            return self._unclear(speed.id, "ran in too few processes", "Repeat the run.")
        if speed.high > self._policy.gross_ratio(device.kind):
            text = f"may be up to {slowdown(speed.high)} slower (estimate {speed.ratio:.2f}×)"
            advice = "Measure on a quiet machine with `run --baseline`, or add baseline runs."
            return self._unclear(speed.id, text, advice)
        return None

    def _not_compared(self) -> Iterator[Reason]:
        """A primary benchmark that ran on both sides must not slip out of the judgement."""
        passed = {c.id: c.revision for c in self.match.report.checks if c.outcome == "pass"}
        for name, (old, *_) in self._earlier.items():
            new = self._current.get(name)
            if not old.primary or passed.get(name) != old.revision:
                continue
            if new is None:
                yield self._unclear(name, "has no samples in the candidate", "Repeat the run.")
            elif new.primary and new.revision == old.revision and not self._counterparts(new):
                text = f"ran with {new.parameters}, but in the baseline with {old.parameters}"
                yield self._unclear(name, text, "See which limit of the device changed.")

    def _unclear(self, name: str, text: str, advice: str) -> Reason:
        message, device_id = f"{name} {text}", self.match.device.id
        return Reason(Code.SPEED_UNCLEAR, Effect.INCONCLUSIVE, message, device_id, name, advice)


def tail_for_each(comparisons: Sequence[SpeedComparison], false_alarm_rate: float) -> float:
    """Share out a verdict's chance of a false alarm among its benchmarks (Bonferroni)."""
    return false_alarm_rate / max(1, sum(len(each.judged) for each in comparisons))


def status_of(change: Estimate, tail: float, policy: SpeedPolicy, device_kind: str) -> SpeedStatus:
    if not change.degrees:
        return "unclear"
    threshold = policy.slow_ratio
    if change.lower(tail) > threshold:
        return "slower"
    if change.upper(tail) < 1 / threshold:
        return "faster"
    near = 1 / threshold <= statistics.exp(change.value) <= threshold
    bounded = change.upper(ONE_SIDED_TAIL) <= policy.gross_ratio(device_kind)
    return "same" if near and bounded else "unclear"


def describe_slowdown(speed: Speed) -> str:
    return f"{speed.id} is {slowdown(speed.ratio)} slower (at least {slowdown(speed.low or 1)})"


def not_ruled_out(speeds: Sequence[Speed]) -> Speed | None:
    """Return the judged benchmark with the highest upper bound."""
    bounded = [speed for speed in speeds if speed.judged and speed.high]
    return max(bounded, key=lambda speed: speed.high or 0, default=None)


def _fittest_baselines(match: Match, policy: SpeedPolicy) -> list[Earlier]:
    """Pool only baselines of equal standing: like for like, and undisturbed if there are any."""

    def standing(earlier: Earlier) -> tuple[bool, ...]:
        return (
            earlier.run.info.profile == match.run.info.profile,
            earlier.same_machine or policy.across_machines,
            not any(conditions.disturbances(earlier.report, policy, "baseline")),
        )

    best = max(map(standing, match.baselines), default=None)
    return [earlier for earlier in match.baselines if standing(earlier) == best]
