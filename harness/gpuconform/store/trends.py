"""What a machine's history shows: its drivers, flaky checks, drift and change points."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import fmean, median

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gpuconform.report.history import (
    ChangePoint,
    DriverPeriod,
    Flaky,
    InForce,
    MachineHistory,
    Series,
)
from gpuconform.report.store import Run
from gpuconform.report.verdict import Decision
from gpuconform.speed import model
from gpuconform.store.choice import in_force
from gpuconform.store.entries import DeviceEntry, Entry
from gpuconform.store.shelf import Store
from gpuconform.verdict.policy.rules import SpeedPolicy

NIGHTS_OF_DRIFT = 60
_LEAST_NIGHTS = 8
_LEAST_SEGMENT = 3
_LEAST_CHANGE = math.log(1.02)
_LEAST_SCORE = 6
"""Standard errors. A year of a fleet offers some 10^5 places for a change."""
_DEVIATIONS_PER_STEP = 1 / (0.6745 * math.sqrt(2))
"""From the median distance between successive values, which no step or slope inflates."""


_Seen = list[tuple[Entry, DeviceEntry]]


def history_of(store: Store, runner: str) -> MachineHistory:
    entries = store.entries(runner)
    is_shared = len({tuple(entry.serials) for entry in entries if entry.serials}) > 1
    by_device: dict[str, _Seen] = defaultdict(list)
    for entry in entries:
        mark = f" (GPU {entry.serials[0]})" if is_shared and entry.serials else ""
        for device in entry.devices:
            by_device[device.id + mark].append((entry, device))
    return MachineHistory(
        runner=runner,
        runs=len(entries),
        baselines=[
            InForce(
                run_id=each.info.run_id,
                started=each.info.started,
                profile=each.info.profile,
                accepted=each.accepted,
            )
            for each in in_force(store.baselines(runner))
        ],
        drivers=[each for item in by_device.items() for each in _periods(*item)],
        flaky=[each for item in by_device.items() for each in _flaky(*item)],
        benchmarks=[each for item in by_device.items() for each in _series(*item)],
    )


def with_measured_drift(
    policy: SpeedPolicy, baseline: Run, entries: Sequence[Entry]
) -> SpeedPolicy:
    """Replace the assumed spread between runs by that of the passing runs of the accepted driver.

    Only the steps from one run to the next count, so a slow decline widens nothing.
    """
    drivers = {report.device.id: report.device.driver_version for report in baseline.devices}
    logs: dict[tuple[bool, str, str, str], list[float]] = defaultdict(list)
    for entry in entries:
        if entry.decision == Decision.GO and baseline.info.run_id in entry.baselines:
            for device in (each for each in entry.devices if drivers.get(each.id) == each.driver):
                for name, timing in device.timings.items():
                    key = timing.by_host, device.id, name, timing.problem
                    logs[key].append(math.log(timing.seconds))
    for by_host, field in ((False, "run_spread_device"), (True, "run_spread_host")):
        found = [v for key, v in logs.items() if key[0] == by_host and len(v) >= _LEAST_NIGHTS]
        assumed = getattr(SpeedPolicy(), field)
        if found and getattr(policy, field) == assumed:
            deviation = math.sqrt(fmean((b - a) ** 2 / 2 for v in found for a, b in pairwise(v)))
            count, tail = min(map(len, found)), model.FALSE_ALARM_RATE
            spread = min(model.measured_spread(deviation, count, assumed, tail), 1)
            policy = replace(policy, **{field: spread})
    return policy


def change_points(logs: NDArray[np.float64]) -> list[int]:
    """Return the indices at which the level moves, by binary segmentation."""
    if len(logs) < 2 * _LEAST_SEGMENT:
        return []
    noise = _DEVIATIONS_PER_STEP * float(np.median(np.abs(np.diff(logs))))
    # One odd night is no change.
    padded = np.pad(logs, 1, mode="reflect")
    smooth = np.median([padded[:-2], logs, padded[2:]], axis=0)
    found, spans = [], [(0, len(logs))]
    while spans:
        start, end = spans.pop()
        sizes = np.arange(_LEAST_SEGMENT, end - start - _LEAST_SEGMENT + 1)
        if not sizes.size:
            continue
        sums, rest = np.cumsum(smooth[start:end]), end - start - sizes
        steps = np.abs((sums[-1] - sums[sizes - 1]) / rest - sums[sizes - 1] / sizes)
        scores = steps / np.sqrt(1 / sizes + 1 / rest)
        best = int(scores.argmax())
        if scores[best] > _LEAST_SCORE * noise and steps[best] > _LEAST_CHANGE:
            found.append(at := start + int(sizes[best]))
            spans += [(start, at), (at, end)]
    return sorted(found)


def _periods(name: str, seen: _Seen) -> Iterator[DriverPeriod]:
    for driver, pairs in groupby(seen, lambda pair: pair[1].driver):
        entries = [entry for entry, _ in pairs]
        yield DriverPeriod(
            device=name,
            driver=driver,
            first_run=entries[0].started,
            last_run=entries[-1].started,
            decisions=dict(Counter(e.decision for e in entries if e.decision and e.baselines)),
        )


def _flaky(name: str, seen: _Seen) -> Iterator[Flaky]:
    """A check that broke once and for all, or was mended, is not flaky."""
    alike: dict[tuple[str, str], list[tuple[bool, set[str]]]] = defaultdict(list)
    for entry, device in seen:
        alike[device.driver, entry.scope].append((entry.complete, set(device.failing)))
    intermittent = {(d.driver, e.scope, check) for e, d in seen for check in d.intermittent}
    for (driver, scope), runs in alike.items():
        for check in sorted({check for _, failing in runs for check in failing}):
            failed = [check in own for is_whole, own in runs if is_whole or check in own]
            turns = sum(a != b for a, b in pairwise(failed))
            if turns > 1 or (driver, scope, check) in intermittent:
                yield Flaky(
                    device=name, driver=driver, check=check, failures=sum(failed), runs=len(failed)
                )


def _series(name: str, seen: _Seen) -> Iterator[Series]:
    points = defaultdict(list)
    for entry, device in seen:
        date = entry.started[:10]
        for benchmark, timing in device.timings.items():
            points[benchmark, timing.problem].append((date, timing.seconds, device.driver))
    for (benchmark, _), own in points.items():
        dates, seconds, drivers = map(list, zip(*own, strict=True))
        cuts = change_points(np.log(seconds))
        levels = [median(seconds[a:b]) for a, b in pairwise([0, *cuts, len(seconds)])]
        changes = [
            ChangePoint(
                date=dates[at],
                ratio=after / before,
                driver=drivers[at] if drivers[at] != drivers[at - 1] else None,
            )
            for at, (before, after) in zip(cuts, pairwise(levels), strict=True)
        ]
        yield Series(
            device=name, benchmark=benchmark, dates=dates, seconds=seconds, change_points=changes
        )
