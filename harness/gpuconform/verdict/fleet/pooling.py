"""Speed over a group of runners. Here the unit of replication is the runner."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean, geometric_mean, median

from msgspec.structs import replace

from gpuconform.report.verdict import Speed, SpeedStatus
from gpuconform.verdict import statistics
from gpuconform.verdict.fleet.members import Member
from gpuconform.verdict.policy import SpeedPolicy
from gpuconform.verdict.speed import status_of
from gpuconform.verdict.statistics import ONE_SIDED_TAIL, Estimate

LEAST_RUNNERS = 3
_UPPER_BOUND_ERRORS = NormalDist().inv_cdf(1 - ONE_SIDED_TAIL)

Measurement = tuple[Member, Speed]


def measurements(members: Sequence[Member]) -> dict[str, list[Measurement]]:
    """Return the undisturbed measurements by benchmark."""
    found = defaultdict(list)
    for member in members:
        for speed in () if member.disturbed else member.speeds:
            if speed.high is not None:
                found[speed.id].append((member, speed))
    return found


def pool(found: Sequence[Measurement], tail: float, policy: SpeedPolicy) -> Speed:
    """Average each runner's devices first: they share a host, and so much of their noise."""
    by_runner = defaultdict(list)
    for member, speed in found:
        by_runner[member.runner].append(math.log(speed.ratio))
    change = statistics.trimmed_mean([fmean(ratios) for ratios in by_runner.values()])
    speeds = [speed for _, speed in found]
    own_error = median(map(error_of, speeds)) / math.sqrt(len(by_runner))
    # New runners are all held against the same baselines, whose error no number of them lessens.
    shared = fmean(member.shared_errors.get((member.device.id, s.id), 0) for member, s in found)
    error = math.hypot(max(change.error, own_error), shared)
    change = Estimate(change.value, error, change.degrees)
    baseline_seconds = geometric_mean(speed.baseline_seconds for speed in speeds)
    ratio = statistics.exp(change.value)
    # What every device's own interval rules out is ruled out, however few the runners.
    pooled = replace(
        speeds[0],
        status=_common_status(speeds),
        ratio=ratio,
        low=min(speed.low or ratio for speed in speeds),
        high=max(speed.high or ratio for speed in speeds),
        baseline_seconds=baseline_seconds,
        candidate_seconds=baseline_seconds * ratio,
        baseline_count=len(by_runner),
        candidate_count=len(by_runner),
    )
    if len(by_runner) >= LEAST_RUNNERS:
        status = status_of(change, tail, policy, found[0][0].device.kind, pooled.host_clock)
        pooled.status = pooled.status if status == "unclear" else status
        pooled.low = max(pooled.low or 0, change.lower(tail))
        pooled.high = min(pooled.high or math.inf, change.upper(ONE_SIDED_TAIL))
    return pooled


def error_of(speed: Speed) -> float:
    """Recover a ratio's standard error from its upper bound. This errs on the high side."""
    return math.log((speed.high or speed.ratio) / speed.ratio) / _UPPER_BOUND_ERRORS


def _common_status(speeds: Sequence[Speed]) -> SpeedStatus:
    statuses = {speed.status for speed in speeds}
    return statuses.pop() if len(statuses) == 1 else "unclear"
