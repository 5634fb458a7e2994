"""Whether two runs on one driver show that a machine's verdicts can be trusted."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import (
    Code,
    Decision,
    Effect,
    GateVerdict,
    Reason,
    Verdict,
    decide,
    worst_first,
)
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.upgrade import gate

_BLOCKING = (Effect.NO_GO, Effect.INCONCLUSIVE)


class Pair(NamedTuple):
    first: Run
    repeat: Run


class Sensitivity(Struct):
    device: str
    benchmark: str
    ratio: float
    """The smallest ratio of times that a gate on this machine is all but sure to call slower."""


class Qualification(Verdict, kw_only=True):
    kind: str = "qualification"
    sensitivities: list[Sensitivity]
    """Finest first."""
    speed_summary: str
    coverage: list[str]
    """What each pair of runs covered, and what there was no time for."""


def qualify(pairs: Sequence[Pair], policy: Policy, left_out: Sequence[str] = ()) -> Qualification:
    """Each run must pass, the gate between them be GO, and no failure come and go."""
    gates = [gate([pair.first], pair.repeat, policy) for pair in pairs]
    alone = [reason for pair in pairs for run in pair for reason in judge_run(run, policy).reasons]
    between = [reason for each in gates for reason in _between(each)]
    if not pairs:
        advice = "Allow more --minutes, or choose less with --device or --only."
        message = "there was no time to run the checks twice"
        between.append(Reason(Code.UNFINISHED, Effect.INCONCLUSIVE, message, advice=advice))
    reasons = _distinct([*between, *alone])
    sensitivities = sorted(
        (found for each in gates for found in _sensitivities(each)), key=lambda found: found.ratio
    )
    decision = decide(reasons)
    cause = _cause(reasons, decide(between), bool(sensitivities))
    if decision is Decision.GO and (untested := _untested_areas(pairs)):
        cause += f"; not tested: {listed(untested)}"
    return Qualification(
        decision=decision,
        headline=f"{decision.as_word('QUALIFIED', 'NOT QUALIFIED')}: {cause}",
        reasons=reasons,
        sensitivities=sensitivities,
        speed_summary=_speed_summary(sensitivities),
        coverage=[*map(_covered, pairs, gates), *left_out],
        **policy.record(),
    )


def _between(gated: GateVerdict) -> Iterator[Reason]:
    """Drop the warning that the driver is unchanged, and report fail → pass as flaky."""
    yield from (reason for reason in gated.reasons if reason.code is not Code.DRIVER_UNCHANGED)
    for device in gated.devices:
        if device.mended:
            message = f"failed in the first run and passed in the second: {listed(device.mended)}"
            advice = "A gate could blame this on an upgrade. Replay it to find the cause."
            yield Reason(Code.CHECK_FAILED, Effect.NO_GO, message, device.id, advice=advice)
        if (
            device.baseline_id
            and device.candidate_id
            and device.driver_before != device.driver_after
        ):
            message = f"the driver changed between the runs, to {device.driver_after}"
            yield Reason(Code.SETTINGS_DIFFER, Effect.INCONCLUSIVE, message, device.id)


def _untested_areas(pairs: Sequence[Pair]) -> list[str]:
    infos = [pair.first.info for pair in pairs]
    tested = {area for info in infos for area in info.selection.areas or info.suite_areas}
    return [area for area in infos[0].suite_areas if area not in tested]


def _distinct(reasons: list[Reason]) -> list[Reason]:
    found = {(r.code, r.effect, r.device, r.subject or r.message): r for r in reversed(reasons)}
    return worst_first(reversed(found.values()))


def _sensitivities(gated: GateVerdict) -> Iterator[Sensitivity]:
    """The interval's lower end must clear the threshold, though the estimate falls short as far as
    the upper end allows for."""
    for device in gated.devices:
        for speed in device.speeds:
            if speed.judged and speed.low and speed.high:
                ratio = gated.slowdown_threshold * speed.high / speed.low
                yield Sensitivity(device.id, speed.id, round(ratio, 4))


def _cause(reasons: list[Reason], between: Decision, speed_is_judged: bool) -> str:
    blocking = [reason for reason in reasons if reason.effect in _BLOCKING]
    if not blocking:
        what = "verdicts" if speed_is_judged else "verdicts on correctness"
        return f"two runs pass and gate to GO, so this machine's {what} can be trusted"
    if between is Decision.GO:
        return f"two runs gate to GO, but do not pass alone: {blocking[0].message}"
    return blocking[0].message


def _speed_summary(sensitivities: list[Sensitivity]) -> str:
    if not sensitivities:
        return "how small a slowdown it can show is unknown: no speed was judged"
    typical, worst = median(each.ratio for each in sensitivities), sensitivities[-1]
    return (
        f"it can show a slowdown of {typical - 1:.0%} in half of {len(sensitivities)} benchmarks, "
        f"and of {worst.ratio - 1:.0%} in all (the noisiest is {worst.benchmark})"
    )


def _covered(pair: Pair, gated: GateVerdict) -> str:
    info = pair.first.info
    compared = counted(sum(device.compared for device in gated.devices), "check")
    areas = f" ({', '.join(info.selection.areas)})" if info.selection.areas else ""
    devices = counted(len(gated.devices), "device")
    has_gpu = any(device.kind == "gpu" for device in gated.devices)
    text = f"{info.profile} profile{areas}: {compared} compared on {devices}"
    return text if has_gpu else f"{text}; no GPU tested"
