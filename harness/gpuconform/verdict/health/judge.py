"""Summing up the health of any number of machines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median, median_low

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.account import Account, Item, Scope, State
from gpuconform.report.folders import without_cycle_collection
from gpuconform.report.identity import board_name
from gpuconform.report.text import counted, listed, number, printable
from gpuconform.report.verdict import (
    BenchmarkRange,
    Code,
    Decision,
    Effect,
    HealthVerdict,
    Lag,
    ModelHealth,
    Reason,
    RunnerVerdict,
    decide,
    worst_first,
)
from gpuconform.speed.model import FALSE_ALARM_RATE
from gpuconform.verdict import headline
from gpuconform.verdict.account import BY_DECISION, stated
from gpuconform.verdict.causes import shared_causes
from gpuconform.verdict.health.peers import Outlier, Reading, outliers_among, readings
from gpuconform.verdict.health.results import odd_results
from gpuconform.verdict.health.samples import DeviceSample, SampledRuns, sample_runs
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.speed.floors import CHECK_THE_MACHINE
from gpuconform.verdict.speed.timings import Problem
from gpuconform.verdict.wording import slowdown

_RATE = FALSE_ALARM_RATE / 2
"""For each of a device's two tests: against other machines, and within its own."""


def judge_health(paths: Sequence[Path | str], policy: Policy) -> HealthVerdict:
    """Judge the runs under ``paths``, each of which is a run or a folder of runs."""
    return Health(sample_runs(paths, policy), policy).verdict()


class Health:
    @without_cycle_collection()
    def __init__(self, survey: SampledRuns, policy: Policy) -> None:
        if not survey.runs:
            raise InputError(survey.unreadable[0])
        self._survey = survey
        self._policy = policy
        self._waivers = Waivers(policy)
        self._lags: list[Lag] = []
        self.found: dict[str, list[Reason]] = defaultdict(list)
        """The reasons of each runner."""
        self._account = Account()
        for run in survey.runs:
            self.found[run.runner] += run.reasons
            self._account.add(run.account, run.runner)
        for runner, reason in odd_results(survey.runs, self._waivers, self._account):
            self.found[runner].append(reason)
        samples = [sample for run in survey.runs for sample in run.samples]
        self._tail = _RATE / max(1, sum(len(sample.timings) for sample in samples))
        self._models = [self._judge_model(alike) for alike in survey.by_model().values()]
        self._any_judged = any(sample.judged for sample in samples)
        for sample in samples:
            self.found[sample.runner] += self._remarks(sample)
        self._close_account(samples)

    def _close_account(self, samples: list[DeviceSample]) -> None:
        lagging = {(lag.runner, lag.device, lag.benchmark) for lag in self._lags}
        for sample in samples:
            place = sample.device.id, sample.runner
            own = [reason for reason in self.found[sample.runner] if reason.device == place[0]]
            slow = [reason for reason in own if reason.code in (Code.OUTLIER, Code.FLOOR_MISSED)]
            for name in (problem.id for problem in sample.timings):
                is_lagging = (sample.runner, sample.device.id, name) in lagging
                ending = stated([r for r in slow if r.subject == name or is_lagging])
                ending = ending or (State.COMPARED if sample.judged else Scope.NO_PEER)
                self._account.enter(Item.BENCHMARK, ending, name, *place)
        for runner, reasons in self.found.items():
            self._account.enter(Item.MACHINE, BY_DECISION[decide(reasons)], runner, runner=runner)

    def verdict(self) -> HealthVerdict:
        reasons = worst_first([*self._of_the_survey(), *_merged(self.found)])
        runners = [_runner_verdict(name, own) for name, own in sorted(self.found.items())]
        return HealthVerdict(
            account=self._account,
            decision=decide(reasons),
            headline=self._first_line(reasons, runners),
            reasons=reasons,
            causes=shared_causes(reasons),
            runners=sorted(runners, key=lambda runner: list(Decision).index(runner.decision)),
            lags=sorted(self._lags, key=lambda lag: -lag.ratio),
            models=sorted(self._models, key=lambda model: -model.devices),
            **self._policy.record(),
        )

    def _judge_model(self, samples: list[DeviceSample]) -> ModelHealth:
        behind, ranges = defaultdict(list), []
        for problem, found in readings(samples):
            ranges.append(_range(problem, found))
            for each in outliers_among(
                problem, found, self._tail, self._policy.speed.of(problem.id)
            ):
                behind[each.sample].append(each)
        usual_share = median_low(sample.conditions.cpu_share for sample in samples)
        for sample, own in behind.items():
            self.found[sample.runner] += self._slow_device(sample, own, usual_share)
        device = samples[0].device
        return ModelHealth(
            model=board_name(device),
            backend=device.backend,
            partition=device.partition,
            drivers=sorted({sample.device.driver_version for sample in samples}),
            runners=len({sample.runner for sample in samples}),
            devices=len({sample.identity for sample in samples}),
            judged=len({sample.identity for sample in samples if sample.judged}),
            benchmarks=ranges,
        )

    def _slow_device(
        self, sample: DeviceSample, behind: list[Outlier], usual_share: float
    ) -> Iterator[Reason]:
        """Give one reason for all of a device's slow benchmarks, and a note for each waived."""
        device, standing = sample.device, []
        for each in sorted(behind, key=lambda each: -each.lag.ratio):
            reason = self._waivers.apply(_slower(each.lag), device)
            if reason.waived:
                yield reason
            else:
                standing.append(each)
        if not standing:
            return
        self._lags += [each.lag for each in standing]
        worst, *others = standing
        reason = _slower(worst.lag)
        if names := [each.lag.benchmark for each in others]:
            reason.advice = f"Also slow: {listed(names, 2)}. {reason.advice}"
        elif worst.by_host and worst.processes == 1:
            reason.effect = Effect.INCONCLUSIVE
            reason.advice = "One process is too little to go by: run the standard profile."
        by_host = all(each.by_host for each in standing)
        yield sample.conditions.weigh(reason, worst.lag.ratio, by_host, usual_share)

    def _remarks(self, sample: DeviceSample) -> Iterator[Reason]:
        device = sample.device
        for reason in sample.conditions.disturbances:
            yield self._waivers.apply(replace(reason, effect=Effect.WARNING), device)
        if not sample.judged:
            why = "it has no peer and no floor" if sample.timings else "nothing was measured"
            message = f"the speed of {device.model} ({device.backend}) was not judged: {why}"
            insists = self._policy.speed.required or not self._any_judged
            effect = Effect.INCONCLUSIVE if insists else Effect.WARNING
            advice = (
                "Give runs with benchmarks of other machines of this model, or [[expect]] floors."
            )
            yield Reason(Code.SPEED_NOT_JUDGED, effect, message, device.id, advice=advice)

    def _of_the_survey(self) -> Iterator[Reason]:
        for message in self._survey.unreadable:
            yield Reason(Code.REPORT_UNREADABLE, Effect.INCONCLUSIVE, printable(message))
        if not self._models:
            message = "no device's speed can be judged: there are only simulators, or none at all"
            yield Reason(Code.SPEED_NOT_JUDGED, Effect.INCONCLUSIVE, message)
        if older := self._survey.superseded:
            message = f"{counted(older, 'run')} left out for a later one of the same runner"
            yield Reason(Code.REMARK, Effect.NOTE, message)

    def _first_line(self, reasons: list[Reason], runners: list[RunnerVerdict]) -> str:
        decision, everyone = decide(reasons), counted(len(runners), "runner")
        if decision is Decision.GO:
            judged = counted(sum(model.judged for model in self._models), "device")
            return "; ".join([f"PASS: {judged} on {everyone} healthy", *headline.waived(reasons)])
        count = sum(runner.decision is decision for runner in runners)
        share = f"{count:,} of {everyone}" if count else everyone
        return f"{decision.as_word()}: {share}: {headline.cause(reasons[0])}"


def _slower(lag: Lag) -> Reason:
    message = (
        f"{lag.benchmark} is {slowdown(lag.ratio)} slower than on {lag.peers} "
        f"({number(lag.value)} against {number(lag.typical)} {lag.unit})"
    )
    reason = Reason(Code.OUTLIER, Effect.NO_GO, message, lag.device, lag.benchmark)
    return replace(reason, advice=CHECK_THE_MACHINE, factor=lag.ratio)


def _merged(found: dict[str, list[Reason]]) -> Iterator[Reason]:
    """Tell once what many runners share. Each slow device keeps a reason of its own."""
    alike: dict[object, list[tuple[str, Reason]]] = defaultdict(list)
    for runner, reasons in sorted(found.items()):
        for reason in reasons:
            place = (runner, reason.device) if reason.code is Code.OUTLIER else None
            topic = reason.subject or reason.message
            alike[reason.code, reason.effect, topic, place].append((runner, reason))
    for group in alike.values():
        runner, first = group[0]
        where = " ".join(filter(None, [runner, first.device]))
        if others := len({(name, reason.device) for name, reason in group}) - 1:
            where += f" and {others:,} more"
        runners = list(dict.fromkeys(name for name, _ in group))
        yield replace(first, message=f"{where}: {first.message}", runners=runners)


def _runner_verdict(name: str, reasons: list[Reason]) -> RunnerVerdict:
    worst = worst_first(reasons)[:1]
    summary = ": ".join(filter(None, [worst[0].device, worst[0].message])) if worst else ""
    return RunnerVerdict(name=name, decision=decide(reasons), summary=summary)


def _range(problem: Problem, found: Sequence[Reading]) -> BenchmarkRange:
    levels = [timing.value for _, timing in found]
    return BenchmarkRange(
        id=problem.id,
        unit=problem.unit,
        slowest=problem.value(max(levels)),
        median=problem.value(median(levels)),
        fastest=problem.value(min(levels)),
        devices=len(levels),
    )
