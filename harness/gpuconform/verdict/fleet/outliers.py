"""Devices that stand out from their peers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist, median

from msgspec.structs import replace

from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict import statistics
from gpuconform.verdict.fleet.members import Member
from gpuconform.verdict.fleet.pooling import Measurement, error_of
from gpuconform.verdict.policy import SpeedPolicy
from gpuconform.verdict.wording import slowdown

_LEAST_PEERS = 5
_NORMAL = NormalDist()
_DEVIATION_PER_MAD = 1 / _NORMAL.inv_cdf(0.75)


def outliers(
    measured: dict[str, list[Measurement]], tail: float, policy: SpeedPolicy
) -> Iterator[Reason]:
    """Flag devices that are slower than their peers, whether or not the upgrade made them so."""
    lags: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)
    for name, found in measured.items():
        for member, ratio in _laggards(found, tail / len(found), policy.of(name)):
            lags[member.runner, member.device.id].append((ratio, name))
    for (runner, device_id), behind in lags.items():
        ratio, name = max(behind)
        message = f"on {runner}, {name} is {slowdown(ratio)} slower than on this device's peers"
        if others := [other for _, other in behind if other != name]:
            message += f", with {counted(len(others), 'other benchmark')}: {listed(others)}"
        advice = "Check its cooling, its power limit and its PCIe link."
        reason = Reason(Code.OUTLIER, Effect.WARNING, message, device_id, name, advice)
        yield replace(reason, runners=[runner])


def _laggards(
    found: Sequence[Measurement], tail: float, policy: SpeedPolicy
) -> Iterator[tuple[Member, float]]:
    """Medians keep a sick device from hiding itself by widening the spread."""
    reach = _NORMAL.inv_cdf(1 - tail)
    by_size = defaultdict(list)
    for member, speed in found:
        by_size[speed.work].append((member, speed, math.log(speed.candidate_seconds)))
    for peers in (peers for peers in by_size.values() if len(peers) >= _LEAST_PEERS):
        centre = median(level for _, _, level in peers)
        spread = _DEVIATION_PER_MAD * median(abs(level - centre) for _, _, level in peers)
        for member, speed, level in peers:
            noise = max(spread, error_of(speed))
            if level - centre > math.log(policy.slow_ratio) + reach * noise:
                yield member, statistics.exp(level - centre)
