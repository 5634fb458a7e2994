"""Writing ``[[expect]]`` floors from a fleet that is known to be good."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.identity import board_name
from gpuconform.report.text import counted, listed, one_line
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.speed.model import Estimate, Peers
from gpuconform.verdict.health.judge import Health
from gpuconform.verdict.health.samples import DeviceSample, sample_runs
from gpuconform.verdict.policy.expectation import parse_unit
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import toml_table
from gpuconform.verdict.speed.timings import Problem, clock_of

_TAIL = 1e-4
"""The chance that one more healthy device misses one floor, before the threshold is added."""
_UNFIT = (Code.OUTLIER, Code.DEVICE_DIED, Code.HARDWARE_ERROR, Code.THROTTLED)

_Scope = tuple[tuple[str, str], ...]
"""The keys that say where a floor applies."""


def suggest_floors(paths: Sequence[Path], policy: Policy) -> str:
    """Return TOML: for each gating benchmark of each model, a floor that sound devices meet."""
    policy = replace(policy, expect=())
    survey = sample_runs(paths, policy)
    if survey.unreadable:
        raise InputError(survey.unreadable[0])
    found = Health(survey, policy).found
    samples = [sample for run in survey.runs for sample in run.samples]
    unfit = {each for each in samples if _is_unfit(each, found[each.runner])}
    sound = [each for each in samples if each not in unfit]
    tables = list(_tables(sound, policy))
    if not tables:
        why = "were slow, shared or throttled" if unfit else "have no gating benchmark's figure"
        raise InputError(f"no floor can be suggested: the devices of these runs {why}")
    runners = counted(len({each.runner for each in sound}), "runner")
    notes = [f"Floors from {counted(len(sound), 'device')} on {runners}."]
    if unfit:
        names = sorted(f"{each.runner} {each.device.id}" for each in unfit)
        notes.append(f"Left out as slow, disturbed or faulty: {listed(names, 8)}.")
    if busy := sorted({each.runner for each in sound if each.conditions.disturbances}):
        notes.append(f"The host was busy on {listed(busy, 8)}, so some floors may be too low.")
    return "\n\n".join(["\n".join(f"# {one_line(note)}" for note in notes), *tables]) + "\n"


def _is_unfit(sample: DeviceSample, reasons: list[Reason]) -> bool:
    return sample.conditions.was_shared or any(
        reason.code in _UNFIT
        and reason.device == sample.device.id
        and reason.effect is not Effect.NOTE
        for reason in reasons
    )


def _tables(samples: Sequence[DeviceSample], policy: Policy) -> Iterator[str]:
    """A floor cannot tell problem sizes or hosts apart, so it takes the lowest of their bounds."""
    by_floor: dict[tuple[_Scope, str], dict[Problem, list[DeviceSample]]]
    by_floor = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        scope = _scope(sample)
        for problem in sample.timings:
            if parse_unit(problem.unit):
                by_floor[scope, problem.id][problem].append(sample)
    for (scope, name), problems in by_floor.items():
        first = next(iter(problems))
        bounds = [_bound(each, alike, policy) for each, alike in problems.items()]
        key, bound = ("at_least", min(bounds)) if first.work else ("at_most", max(bounds))
        rounded = Context(3, ROUND_FLOOR if first.work else ROUND_CEILING).create_decimal(bound)
        table = {"benchmark": name, **dict(scope), key: f"{rounded:f} {first.unit}"}
        yield f"[[expect]]\n{toml_table(table)}"


def _scope(sample: DeviceSample) -> _Scope:
    device = sample.device
    # Two drivers of one CPU share its model, but not their ids.
    keys = {
        "device": device.id if device.kind == "cpu" else board_name(device),
        "backend": device.backend,
        "partition": device.partition,
        "profile": sample.profile,
    }
    return tuple((key, value) for key, value in keys.items() if value)


def _bound(problem: Problem, samples: Sequence[DeviceSample], policy: Policy) -> float:
    timings = [Estimate(*sample.timings[problem]) for sample in samples]
    levels = [timing.value for timing in timings]
    peers = Peers.at(levels, clock_of(problem.host_clock, samples[0].device, policy.speed))
    typical = (timing._replace(value=peers.centre) for timing in timings)
    reach = max(peers.against(timing, _TAIL).upper(_TAIL) for timing in typical)
    slowest = max(peers.centre + math.log(reach), *levels)
    return problem.value(slowest + math.log(policy.speed.of(problem.id).slow_ratio))
