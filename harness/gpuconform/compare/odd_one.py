"""The device that differs most from others that agree."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpuconform.report.standings import Capability, FailedCheck, OddOne, Standing
from gpuconform.report.text import counted, listed, number
from gpuconform.speed.model import HOST_CLOCK, UPPER_TAIL, Estimate, Peers

_LEAST_DEVICES = 3
_MOST_CATEGORIES = 2
_CAPABILITY, _CHECK, _CATEGORY = 0.2, 1.0, 5.0
"""The weight of each thing in which a device stands alone."""


def odd_one_out(
    devices: Sequence[Standing],
    failures: Sequence[FailedCheck],
    capabilities: Sequence[Capability],
    least_ratio: float,
) -> OddOne | None:
    """Return it, unless two are equally odd. Speeds within ``least_ratio`` count as alike."""
    among = {each.number for each in devices}
    scores: dict[int, float] = defaultdict(float)
    reasons: dict[int, list[str]] = defaultdict(list)
    for _, device, text in sorted(_alone_in_speed(devices, least_ratio), reverse=True):
        scores[device] += _CATEGORY
        if len(reasons[device]) < _MOST_CATEGORIES:
            reasons[device].append(text)
    for words, weight, sides in [
        ("fails", _CHECK, [(each.id, each.fails_on, each.passes_on) for each in failures]),
        ("passes", _CHECK, [(each.id, each.passes_on, each.fails_on) for each in failures]),
        ("lacks", _CAPABILITY, [(c.name, c.absent_on, c.present_on) for c in capabilities]),
        ("has", _CAPABILITY, [(c.name, c.present_on, c.absent_on) for c in capabilities]),
    ]:
        alone = defaultdict(list)
        for name, these, those in sides:
            if len(own := among.intersection(these)) == 1 and len(among.intersection(those)) > 1:
                alone[own.pop()].append(name)
        for device, found in alone.items():
            scores[device] += weight * len(found)
            several = counted(len(found), "check") if weight == _CHECK else listed(found, 1)
            reasons[device].append(f"alone {words} {several if found[1:] else found[0]}")
    ranked = Counter(scores).most_common(2)
    if not ranked or (len(ranked) > 1 and ranked[0][1] == ranked[1][1]):
        return None
    return OddOne(device=ranked[0][0], reasons=reasons[ranked[0][0]])


def _alone_in_speed(devices: Sequence[Standing], least: float) -> Iterator[tuple[float, int, str]]:
    """Yield the gap of each device that lies outside the others' prediction interval."""
    by_category = defaultdict(list)
    for each in devices:
        for name, speed in each.categories.items():
            by_category[name].append((math.log(speed.ratio), each.number))
    for name, found in by_category.items():
        if len(found) < _LEAST_DEVICES:
            continue
        for level, device in (min(found), max(found)):
            others = Peers.at([at for at, number in found if number != device], HOST_CLOCK)
            ratio = others.against(Estimate(level, 0, math.inf, 1), UPPER_TAIL)
            if ratio.status(UPPER_TAIL, least, least) in ("slower", "faster"):
                gap = ratio.value
                way = "faster" if gap > 0 else "slower"
                yield abs(gap), device, f"{number(math.exp(abs(gap)))}× {way} in {name}"
