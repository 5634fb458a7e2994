"""Speed over a group of runners: the pooled change, and the devices that stand out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from msgspec.structs import replace

from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason, Speed
from gpuconform.speed import model
from gpuconform.speed.model import Change, Estimate, Peers
from gpuconform.verdict.fleet.members import Member
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.recordings import Launch
from gpuconform.verdict.speed.floors import CHECK_THE_MACHINE
from gpuconform.verdict.speed.timings import clock_of, speed_of
from gpuconform.verdict.wording import slowdown

LEAST_RUNNERS = 3

Measurement = tuple[Member, Speed]


def measured_by(members: Sequence[Member]) -> dict[str, list[Member]]:
    """Return the undisturbed devices by benchmark."""
    found = defaultdict(list)
    for member in members:
        for name in () if member.disturbed else member.speeds:
            found[name].append(member)
    return found


def measurements(name: str, members: Sequence[Member]) -> list[Measurement]:
    """Unpack one benchmark's figures. All of them at once would not fit a large fleet's memory."""
    return [(member, member.speed(name)) for member in members]


def pool(found: Sequence[Measurement], tail: float, policy: SpeedPolicy) -> Speed:
    """Average each runner's devices first: they share a host, and so much of their noise."""
    by_runner = defaultdict(list)
    for member, speed in found:
        by_runner[member.runner].append(math.log(speed.ratio))
    speeds = [speed for _, speed in found]
    ratio = model.over_machines(
        [fmean(ratios) for ratios in by_runner.values()],
        median(speed.error for speed in speeds),
        fmean(member.shared_errors.get((member.device.id, s.id), 0) for member, s in found),
    )
    before = ratio._replace(value=fmean(math.log(speed.baseline_seconds) for speed in speeds))
    if len(by_runner) < LEAST_RUNNERS:
        ratio = ratio._replace(degrees=0)
    pooled = speed_of(speeds[0], Change(before, ratio), tail, policy, found[0][0].device.kind)
    statuses = {speed.status for speed in speeds}
    # What every device's own interval rules out is ruled out, however few the runners.
    return replace(
        pooled,
        status=statuses.pop()
        if pooled.status == "unclear" and len(statuses) == 1
        else pooled.status,
        low=max(pooled.low or 0, min(speed.low or pooled.ratio for speed in speeds)),
        high=min(pooled.high or math.inf, max(speed.high or pooled.ratio for speed in speeds)),
    )


def launches(members: Sequence[Member]) -> dict[str, Launch]:
    """Return each recorded launch with its mean change on the undisturbed devices."""
    first: dict[str, Launch] = {}
    logs = defaultdict(list)
    for member in (each for each in members if not each.disturbed):
        for name, fields in member.launches.items() if member.launches else ():
            first.setdefault(name, launch := Launch(*fields))
            logs[name].append(math.log(launch.ratio))
    return {name: each._replace(ratio=model.exp(fmean(logs[name]))) for name, each in first.items()}


def outliers(laggards: dict[str, list[tuple[Member, float]]]) -> Iterator[Reason]:
    """Give one reason for each device that lags. ``laggards`` is by benchmark."""
    lags: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)
    for name, found in laggards.items():
        for member, ratio in found:
            lags[member.runner, member.device.id].append((ratio, name))
    for (runner, device_id), behind in lags.items():
        ratio, name = max(behind)
        message = f"on {runner}, {name} is {slowdown(ratio)} slower than on this device's peers"
        if others := [other for _, other in behind if other != name]:
            message += f", with {counted(len(others), 'other benchmark')}: {listed(others)}"
        reason = Reason(Code.OUTLIER, Effect.WARNING, message, device_id, name, CHECK_THE_MACHINE)
        yield replace(reason, runners=[runner])


def laggards_among(
    found: Sequence[Measurement], tail: float, policy: SpeedPolicy
) -> Iterator[tuple[Member, float]]:
    """Find devices that are slower than their peers, whether or not the upgrade made them so."""
    tail /= len(found)
    by_size = defaultdict(list)
    for member, speed in found:
        by_size[speed.work].append((member, math.log(speed.candidate_seconds), speed.error))
    clock = clock_of(found[0][1].host_clock, found[0][0].device, policy)
    for alike in by_size.values():
        peers = Peers.at([level for _, level, _ in alike], clock)
        least = peers.centre + math.log(policy.slow_ratio)
        for member, level, error in (each for each in alike if each[1] > least):
            ratio = peers.against(Estimate(level, error, math.inf, 1), tail)
            if ratio.lower(tail) > policy.slow_ratio:
                yield member, model.exp(ratio.value)
