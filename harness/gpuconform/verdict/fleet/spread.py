"""How far healthy devices of one model lie apart. All figures are logarithms of seconds."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, median
from typing import NamedTuple

from gpuconform.verdict.student import t_quantile

_STRAY = 3
"""Peers this many of the widest deviations from the median are sick, and widen nothing."""


class Noise(NamedTuple):
    """Standard deviations that are assumed for one kind of clock."""

    least: float
    """Between healthy devices, however well those at hand agree."""
    widest: float
    """Between healthy devices, where too few are at hand to tell."""
    process: float
    """Of a figure that comes from a single process."""


BY_DEVICE = Noise(0.01, 0.06, 0.05)
"""The GEMMs of eight GPUs in one machine lie 0.1 to 6.1% apart, in superbench-results v0.2.1."""
BY_HOST = Noise(0.07, 0.12, 0.15)
"""Their launch overheads lie 2 to 11% apart, and two runs on one CPU 7%."""


def noise_of(device_kind: str, host_clock: bool) -> Noise:
    return BY_HOST if host_clock or device_kind == "cpu" else BY_DEVICE


@cache
def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


class Spread(NamedTuple):
    centre: float
    deviation: float
    peers: int
    noise: Noise

    def allowance(self, tail: float) -> float:
        """Return the deviation to allow one more device from the centre.

        A few peers may agree by luck, so the assumption gives way only as far as Student's t lets
        it at this ``tail``.
        """
        allowed = self.noise.widest
        if self.peers > 1:
            doubt = t_quantile(tail, self.peers - 1) / normal_quantile(tail)
            allowed = min(allowed, doubt * self.deviation)
        return max(allowed, self.deviation, self.noise.least) * math.sqrt(1 + 1 / self.peers)


def spread_of(levels: Sequence[float], noise: Noise) -> Spread:
    centre = median(levels)
    distances = [abs(level - centre) for level in levels]
    reach = _STRAY * max(noise.widest, median(distances))
    kept = [distance for distance in distances if distance <= reach]
    deviation = math.sqrt(sum(distance**2 for distance in kept) / max(len(kept) - 1, 1))
    return Spread(centre, deviation, len(kept), noise)
