"""Which benchmarks of a device are compared and judged, and what each comparison says."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean

from msgspec.structs import replace

from gpuconform.report.figures import same_problem, timed, trimmed, why_speed_is_not_judged
from gpuconform.report.model import Benchmark, DeviceInfo, DeviceReport
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason, Speed, SpeedStatus
from gpuconform.verdict import conditions, control, pairs, statistics
from gpuconform.verdict.flaws import lacked_free_memory
from gpuconform.verdict.matching import Earlier, Match
from gpuconform.verdict.policy import SpeedPolicy
from gpuconform.verdict.statistics import ONE_SIDED_TAIL, Estimate
from gpuconform.verdict.waivers import Waivers
from gpuconform.verdict.wording import slowdown

OTHER_MACHINE = "the baseline is from another machine"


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
        self._software = self._baselines[0].software_inside_timing if self._baselines else []
        comparable = [b for b in self._current.values() if b.primary and self._counterparts(b)]
        ours = [b for b in comparable if not b.command]  # None of our software runs in a command.
        self._across_software = [b.id for b in ours if self._software and self._by_host(b)]
        self.judged = set() if self._exemption else {b.id for b in comparable}
        self.judged.difference_update(self._across_software)

    @property
    def why_not_judged(self) -> str | None:
        if self.judged:
            return None
        if self._across_software and not self._exemption:
            return f"{listed(self._software)} changed"
        return self._exemption or "no primary benchmark was measured on both sides"

    def speeds(self, tail: float) -> list[Speed]:
        """``tail`` is the chance of a false alarm that each benchmark is allowed."""
        sides = ((self._counterparts(new), new) for new in self._current.values())
        return [self._compare(old, new, tail) for old, new in sides if old]

    def reasons(self, speeds: Sequence[Speed], waivers: Waivers) -> list[Reason]:
        if self._exemption:
            return []
        device = self.match.device
        upsets = [waivers.apply(r, device) for r in self._upsets(self.match.report, "candidate")]
        trusted = all(reason.waived for reason in upsets)
        # A disturbed baseline can hide a slowdown, but cannot feign one.
        others = [*self._upsets(self._baselines[0].report, "baseline"), *self._not_compared()]
        others += [*self._without_baseline(), *self._not_judged_across_software()]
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
        return all(pairs.are_paired(self._counterparts(new), new) for new in judged)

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

    def _by_host(self, benchmark: Benchmark) -> bool:
        return by_host_clock(benchmark, self.match.device)

    def _drift(self, old: list[Benchmark], before: Estimate, after: Estimate) -> float:
        """Measure the drift between the baselines if there are several, and else assume it."""
        by_host = self._by_host(old[0])
        kind, calls = self.match.device.kind, min(each.calls for each in old)
        assumed = statistics.assumed_drift(before, after, kind, by_host, calls)
        if len(old) < 2:
            return assumed
        deviation = max(_deviation(old), self._typical_deviation.get(by_host, 0))
        return statistics.measured_drift(deviation, len(old), assumed)

    @cached_property
    def _typical_deviation(self) -> dict[bool, float]:
        """By clock. One benchmark's few runs say too little, so it gets at least its kind's."""
        variances = defaultdict(list)
        for new in self._current.values():
            if len(old := self._counterparts(new)) > 1 and new.primary:
                variances[self._by_host(new)].append(_deviation(old) ** 2)
        return {clock: math.sqrt(fmean(trimmed(found))) for clock, found in variances.items()}

    def _change(self, old: list[Benchmark], new: Benchmark) -> tuple[control.Levels, Estimate]:
        """Return the processes that count on each side, and the logarithm of their ratio."""
        device = self.match.device
        if pairs.are_paired(old, new):
            found = pairs.pairs_of(old, new, self._has_control(new))
            before, by_gpu = (
                statistics.trimmed_mean(found.before),
                not control.bears_on(new, device),
            )
            change = statistics.paired_difference(found.differences, before, by_gpu, old[0].calls)
            return control.Levels(found.before, found.after), change
        if not self._has_control(new):
            return self._unpaired(old, control.as_measured(old, new))
        # Where a benchmark scatters for reasons of its own, its few quiet processes say less
        # than all of them. The ratio has no part in the choice.
        choices = (
            control.on_a_quiet_machine(old, new, self._more_crowded, count_all=count_all)
            for count_all in (False, True)
        )
        estimates = (self._unpaired(old, levels) for levels in choices)
        return min(estimates, key=lambda found: found[1].width)

    def _unpaired(
        self, old: list[Benchmark], levels: control.Levels
    ) -> tuple[control.Levels, Estimate]:
        kind = self.match.device.kind
        before, after = map(statistics.trimmed_mean, (levels.before, levels.after))
        change = statistics.difference(before, after, kind, self._drift(old, before, after))
        error = math.hypot(change.error, levels.unrest)
        return levels, change._replace(error=error, machine=levels.machine, doubt=levels.doubt)

    def _compare(self, old: list[Benchmark], new: Benchmark, tail: float) -> Speed:
        kind = self.match.device.kind
        levels, change = self._change(old, new)
        before = statistics.trimmed_mean(levels.before)
        return Speed(
            id=new.id,
            status=status_of(change, tail, self._policy.of(new.id), kind, self._by_host(new)),
            ratio=statistics.exp(change.value),
            low=change.lower(tail) if change.degrees else None,
            high=change.upper(ONE_SIDED_TAIL) if change.degrees else None,
            judged=new.id in self.judged,
            baseline_seconds=statistics.exp(before.value),
            candidate_seconds=statistics.exp(before.value + change.value),
            baseline_count=len(levels.before),
            candidate_count=len(levels.after),
            unit=new.unit,
            work=new.work,
            host_clock=self._by_host(new),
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

    def _not_judged_across_software(self) -> Iterator[Reason]:
        if self._across_software:
            why = f"{listed(self._software)} changed, which the host's clock times too"
            yield self._not_judged(self._across_software, why)

    def _not_judged(self, names: list[str], why: str) -> Reason:
        which = listed(names, len(names))
        message = f"{counted(len(names), 'benchmark')} not judged, as {why}: {which}"
        return Reason(Code.SPEED_NOT_JUDGED, Effect.WARNING, message, self.match.device.id)

    def _unclear(self, name: str, text: str, advice: str) -> Reason:
        message, device_id = f"{name} {text}", self.match.device.id
        return Reason(Code.SPEED_UNCLEAR, Effect.INCONCLUSIVE, message, device_id, name, advice)


def by_host_clock(benchmark: Benchmark, device: DeviceInfo) -> bool:
    return benchmark.clock != "device" or device.backend == "host"


def _deviation(runs: Sequence[Benchmark]) -> float:
    """Return the standard deviation of a benchmark's logarithm between runs."""
    levels = [statistics.trimmed_mean(statistics.process_levels([run])).value for run in runs]
    mean = fmean(levels)
    return math.sqrt(sum((level - mean) ** 2 for level in levels) / (len(levels) - 1))


def tail_for_each(comparisons: Sequence[SpeedComparison], false_alarm_rate: float) -> float:
    """Share out a verdict's chance of a false alarm among its benchmarks (Bonferroni)."""
    return false_alarm_rate / max(1, sum(len(each.judged) for each in comparisons))


def status_of(
    change: Estimate, tail: float, policy: SpeedPolicy, device_kind: str, host_clock: bool = False
) -> SpeedStatus:
    if not change.degrees:
        return "unclear"
    threshold = policy.slow_ratio
    if change.lower(tail) > threshold:
        return "slower"
    if change.upper(tail) < 1 / threshold:
        return "faster"
    near = 1 / threshold <= statistics.exp(change.value) <= threshold
    bounded = change.upper(ONE_SIDED_TAIL) <= policy.gross_ratio(device_kind, host_clock)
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
            not earlier.flaw,
            not earlier.software_inside_timing,
            not any(conditions.disturbances(earlier.report, policy, "baseline")),
        )

    best = max(map(standing, match.baselines), default=None)
    return [earlier for earlier in match.baselines if standing(earlier) == best]
