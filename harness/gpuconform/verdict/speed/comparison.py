"""Which benchmarks of a device are compared and judged, and what each comparison says."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import stdev

from msgspec.structs import replace

from gpuconform.report.figures import (
    same_problem,
    timed,
    why_device_is_exempt,
    why_speed_is_not_judged,
)
from gpuconform.report.model import Benchmark, DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason, Speed
from gpuconform.speed import model
from gpuconform.speed.model import Change, Process
from gpuconform.verdict.baselines import BaselineDevice, Match, best_of, lacked_free_memory
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.speed import conditions, timings
from gpuconform.verdict.wording import slowdown

_LIKE_FOR_LIKE = "Keep the baseline's libraries (`tox -- --baseline`) and its name (--runner)."
_LEAST_PAIRS = 4
_TICK_SECONDS = 1e-6
"""Of a GPU's events."""
_SPREAD_TAIL = 0.001
"""The chance that the baselines agree better than their runs usually do."""


class SpeedComparison:
    """The benchmarks of one device against those of its baselines."""

    def __init__(self, match: Match, policy: SpeedPolicy) -> None:
        self.match = match
        self._policy = policy
        self._baselines = _fittest_baselines(match, policy)
        self._current = timed(match.report)
        self._earlier: dict[str, list[Benchmark]] = defaultdict(list)
        self._source: dict[str, BaselineDevice] = {}
        self._all_earlier: list[Benchmark] = []
        for earlier in self._baselines:
            for benchmark in timed(earlier.report).values():
                self._all_earlier.append(benchmark)
                self._earlier[benchmark.id].append(benchmark)
                self._source.setdefault(benchmark.id, earlier)
        self._fall_back([e for e in match.baselines + match.in_reserve if e not in self._baselines])
        self._exemption = (
            why_speed_is_not_judged(match.device, match.run) or self._why_not_comparable()
        )
        comparable = [b for b in self._current.values() if b.primary and self._counterparts(b)]
        self.judged = set() if self._exemption else {b.id for b in comparable}

    def _fall_back(self, others: Sequence[BaselineDevice]) -> None:
        """A better baseline that lacks a benchmark must not take it out of the judgement."""
        for earlier in (e for e in others if e.run.info.profile == self.match.run.info.profile):
            for name, old in timed(earlier.report).items():
                new = self._current.get(name)
                if new and same_problem(old, new) and not self._counterparts(new):
                    self._earlier[name], self._source[name] = [old], earlier

    def _confounder(self, name: str) -> str | None:
        """Name what else than the driver has changed, and could explain a slowdown."""
        earlier, new = self._source[name], self._current[name]
        if not (earlier.same_machine or self._policy.across_machines):
            return "the baseline may be from another machine"
        # None of our software runs in a command.
        if earlier.software_inside_timing and self._by_host(new) and not new.command:
            return f"{listed(earlier.software_inside_timing)} changed too"
        return None

    def _may_be_the_memory(self, speed: Speed) -> bool:
        """The loop sees that neighbours came, but not how much cache and bandwidth they took."""
        new = self._current[speed.id]
        if not timings.streams_from_memory(new, self.match.device) or self._all_paired:
            return False
        is_as_calm = self._same_python and self._more_crowded <= model.MORE_CROWDED
        return not is_as_calm and speed.ratio < model.MOST_STREAMING_DRIFT

    @property
    def why_not_judged(self) -> str | None:
        if self.judged:
            return None
        return self._exemption or "no primary benchmark was measured on both sides"

    def speeds(self, tail: float, only_judged: bool = False) -> list[Speed]:
        """``tail`` is the chance of a false alarm that each benchmark is allowed."""
        wanted = (b for b in self._current.values() if b.id in self.judged or not only_judged)
        sides = ((self._counterparts(new), new) for new in wanted)
        return [self._compare(old, new, tail) for old, new in sides if old]

    def reasons(self, speeds: Sequence[Speed], waivers: Waivers) -> list[Reason]:
        device = self.match.device
        if self._exemption:
            return []
        upsets = [waivers.apply(r, device) for r in self._upsets(self.match.report, "candidate")]
        earlier = self._upsets(self._baselines[0].report, "baseline")
        # Throttling can only hide a slowdown. A busy host can feign one too: its cores never
        # sleep, and so short launches are faster on it.
        feigning = [waivers.apply(r, device) for r in earlier if r.code is Code.BUSY]
        trusted = all(reason.waived for reason in upsets + feigning)
        others = [*earlier, *self._not_compared()]
        others += self._without_baseline()
        others += filter(None, (self._finding(s, trusted) for s in speeds if s.judged))
        return upsets + [waivers.apply(reason, device) for reason in others]

    def _upsets(self, report: DeviceReport, side: str) -> list[Reason]:
        # Other work on the CPU falls on both processes of a pair, and shows in their spread.
        policy = replace(self._policy, busy_share=1.0) if self._all_paired else self._policy
        found = conditions.disturbances(report, policy, side) if self.judged else ()
        return [replace(reason, device=self.match.device.id) for reason in found]

    @cached_property
    def _all_paired(self) -> bool:
        judged = (self._current[name] for name in self.judged)
        return all(self._pairs(self._counterparts(new), new) for new in judged)

    def _why_not_comparable(self) -> str | None:
        if not self._baselines:
            return "the device has no baseline"
        if self._baselines[0].run.info.profile != self.match.run.info.profile:
            return "the baseline has another profile"
        return None

    def _counterparts(self, new: Benchmark) -> list[Benchmark]:
        return [old for old in self._earlier.get(new.id, []) if same_problem(old, new)]

    def _by_host(self, benchmark: Benchmark) -> bool:
        return timings.by_host_clock(benchmark, self.match.device)

    def _compare(self, old: list[Benchmark], new: Benchmark, tail: float) -> Speed:
        device = self.match.device
        problem = timings.problem_of(new, device)
        speed = timings.speed_of(problem, self._change(old, new), tail, self._policy, device.kind)
        speed.judged = new.id in self.judged
        return speed

    def _change(self, old: list[Benchmark], new: Benchmark) -> Change:
        clock = timings.clock_of(self._by_host(new), self.match.device, self._policy)
        before, after = self._processes(old), self._processes([new])
        sample = model.exp(min([process.level for process in before])) * max(old[0].calls, 1)
        on_host = self._depends_on_host(new)
        tick = 0.0 if on_host else _TICK_SECONDS / 2 / sample
        if pairs := self._pairs(old, new):
            return model.between_pairs(pairs, max(clock.pair, tick))
        spread = clock.run
        if len(old) > 1:
            deviation = max(_deviation(old), self._typical_deviation.get(self._by_host(new), 0))
            spread = model.measured_spread(deviation, len(old), clock.run / 2**0.5, _SPREAD_TAIL)
        least = max(model.DEVICE_CLOCK.run, tick)
        return model.between_runs(before, after, max(spread, least), self._more_crowded, on_host)

    def _pairs(self, old: list[Benchmark], new: Benchmark) -> list[tuple[Process, Process]]:
        """Leave out the processes that have no partner, and so every other baseline."""
        if not new.turns:
            return []
        earlier = {process.turn: process for process in self._processes(old) if process.turn}
        pairs = [(earlier[now.turn], now) for now in self._processes([new]) if now.turn in earlier]
        return pairs if len(pairs) >= _LEAST_PAIRS else []

    def _processes(self, benchmarks: list[Benchmark]) -> list[Process]:
        with_controls = self._same_python and self._depends_on_host(benchmarks[0])
        return timings.processes(benchmarks, with_controls)

    @cached_property
    def _same_python(self) -> bool:
        """The calibration loop is Python's, and says nothing between two versions of it."""
        runs = [self.match.run, *(earlier.run for earlier in self._baselines)]
        return len({run.info.environment.system.get("python") for run in runs}) == 1

    def _depends_on_host(self, benchmark: Benchmark) -> bool:
        return timings.depends_on_host(self._by_host(benchmark), self.match.device)

    @cached_property
    def _typical_deviation(self) -> dict[bool, float]:
        """By clock. One benchmark's few runs say too little, so it gets at least its kind's."""
        variances = defaultdict(list)
        for new in self._current.values():
            if len(old := self._counterparts(new)) > 1 and new.primary:
                variances[self._by_host(new)].append(_deviation(old) ** 2)
        return {clock: math.sqrt(model.mean(found).value) for clock, found in variances.items()}

    @cached_property
    def _more_crowded(self) -> float:
        return timings.crowding(self._current.values()) - timings.crowding(self._all_earlier)

    def _finding(self, speed: Speed, trusted: bool) -> Reason | None:
        device = self.match.device
        if speed.status == "slower":
            effect = Effect.NO_GO if trusted else Effect.INCONCLUSIVE
            reason = Reason(Code.SLOWER, effect, describe_slowdown(speed), device.id, speed.id)
            reason.factor = speed.ratio
            if confounder := self._confounder(speed.id):
                reason.code, reason.effect = Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE
                reason.message += f", but {confounder}"
                reason.advice = _LIKE_FOR_LIKE
            elif self._may_be_the_memory(speed):
                reason.code, reason.effect = Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE
                reason.message += ", but neighbours may have taken the CPU's cache and bandwidth"
                reason.advice = "Let the drivers take turns with `gpuconform ab`, or run again."
            return reason
        if speed.high is None:
            return self._unclear(speed.id, "ran in too few processes", "Repeat the run.")
        if speed.high > self._policy.of(speed.id).gross_ratio(device.kind, speed.host_clock):
            text = f"may be up to {slowdown(speed.high)} slower (estimate {speed.ratio:.2f}×)"
            advice = "Measure on a quiet machine with `run --baseline`, or add baseline runs."
            return self._unclear(speed.id, text, advice)
        return None

    def _not_compared(self) -> Iterator[Reason]:
        """A primary benchmark that ran on both sides must not slip out of the judgement."""
        passed = {c.id: c.revision for c in self.match.report.checks if c.outcome == "pass"}
        for name, (old, *_) in self._earlier.items():
            new = self._current.get(name)
            if not old.primary or passed.get(old.check_id) != old.revision:
                continue
            if new is None:
                yield self._unclear(name, "has no samples in the candidate", "Repeat the run.")
            elif new.primary and new.revision == old.revision and not self._counterparts(new):
                text = f"ran with {new.parameters}, but in the baseline with {old.parameters}"
                yield self._unclear(name, text, "See which limit of the device changed.")

    def _without_baseline(self) -> Iterator[Reason]:
        """A baseline that should have measured a primary benchmark, and did not, may hide much."""
        lacking = [b for b in self._current.values() if b.primary and not self._counterparts(b)]
        latest, excused = self._baselines[0], []
        results = {result.id: result for result in latest.report.checks} if lacking else {}
        for new in lacking:
            old = results.get(new.id)
            is_comparable = old is not None and old.revision == new.revision
            if not (old and is_comparable and (old.outcome == "pass" or lacked_free_memory(old))):
                excused.append(new.id)
            elif new.id not in self._earlier:
                yield self._unclear(new.id, "has no samples in the baseline", "Add a baseline run.")
        if excused:
            yield self._not_judged(excused, "the baseline has no like measurement")

    def _not_judged(self, names: list[str], why: str) -> Reason:
        which = listed(names, len(names))
        message = f"{counted(len(names), 'benchmark')} not judged, as {why}: {which}"
        return Reason(Code.SPEED_NOT_JUDGED, Effect.WARNING, message, self.match.device.id)

    def _unclear(self, name: str, text: str, advice: str) -> Reason:
        message, device_id = f"{name} {text}", self.match.device.id
        return Reason(Code.SPEED_UNCLEAR, Effect.INCONCLUSIVE, message, device_id, name, advice)


def _deviation(runs: Sequence[Benchmark]) -> float:
    return stdev(timings.level_of(run).value for run in runs)


def tail_for_each(comparisons: Sequence[SpeedComparison], false_alarm_rate: float) -> float:
    """Share out a verdict's chance of a false alarm among its benchmarks (Bonferroni)."""
    return false_alarm_rate / max(1, sum(len(each.judged) for each in comparisons))


def describe_slowdown(speed: Speed) -> str:
    return f"{speed.id} is {slowdown(speed.ratio)} slower (at least {slowdown(speed.low or 1)})"


def not_ruled_out(speeds: Sequence[Speed]) -> Speed | None:
    """Return the judged benchmark with the highest upper bound."""
    bounded = [speed for speed in speeds if speed.judged and speed.high]
    return max(bounded, key=lambda speed: speed.high or 0, default=None)


def _fittest_baselines(match: Match, policy: SpeedPolicy) -> list[BaselineDevice]:
    """Pool only baselines of equal standing: like for like, and undisturbed if there are any."""

    def standing(earlier: BaselineDevice) -> tuple[bool, ...]:
        return (
            earlier.run.info.profile == match.run.info.profile,
            earlier.same_machine or policy.across_machines,
            not earlier.flaw,
            not earlier.software_inside_timing,
            not any(conditions.disturbances(earlier.report, policy, "baseline")),
        )

    return best_of(match.baselines, standing)


_ADVICE = "The policy sets speed.required: measure both sides alike, in the standard profile."


def insisting_on_speed(
    reasons: list[Reason], device: DeviceInfo, run: Run, why_not_judged: str | None
) -> list[Reason]:
    """Return a device's reasons, with whatever went unjudged as INCONCLUSIVE."""
    if device.backend == "host" and why_device_is_exempt(device, run):
        return reasons
    if why_not_judged and all(reason.code is not Code.SPEED_NOT_JUDGED for reason in reasons):
        message = f"speed not judged: {why_not_judged}"
        reasons = [*reasons, Reason(Code.SPEED_NOT_JUDGED, Effect.WARNING, message, device.id)]
    return [
        replace(reason, effect=Effect.INCONCLUSIVE, advice=reason.advice or _ADVICE)
        if reason.code is Code.SPEED_NOT_JUDGED
        else reason
        for reason in reasons
    ]
