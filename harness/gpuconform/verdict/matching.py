"""Lining up the candidate's devices with those of its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuconform.report.model import DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.verdict.identity import pair_devices, same_machine


@dataclass
class Earlier:
    """A device as one baseline run saw it."""

    run: Run
    report: DeviceReport
    same_machine: bool


@dataclass
class Match:
    """A device of the candidate, and its baselines on one driver, the latest first."""

    run: Run
    report: DeviceReport
    baselines: list[Earlier] = field(default_factory=list)
    left_out: list[Earlier] = field(default_factory=list)
    """Older baselines on another driver, whose faults must not excuse today's."""

    @property
    def device(self) -> DeviceInfo:
        return self.report.device

    @property
    def latest(self) -> Earlier:
        return self.baselines[0]

    def add(self, earlier: Earlier) -> None:
        driver = earlier.report.device.driver_version
        agrees = not self.baselines or driver == self.latest.report.device.driver_version
        (self.baselines if agrees else self.left_out).append(earlier)


def latest_first(runs: Sequence[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: run.info.started)[::-1]


def match_devices(baselines: Sequence[Run], candidate: Run) -> list[Match]:
    matches = {report.device.id: Match(candidate, report) for report in candidate.devices}
    for baseline in latest_first(baselines):
        reports = {report.device.id: report for report in baseline.devices}
        pairs = pair_devices(devices_of(baseline), devices_of(candidate))
        # CI host names change, so a GPU that is known again vouches for the CPU beside it.
        same_runner = baseline.info.runner == candidate.info.runner or any(
            same_machine(pair, same_runner=False) for pair in pairs
        )
        for old, new in pairs:
            here = same_machine((old, new), same_runner)
            matches[new.id].add(Earlier(baseline, reports[old.id], here))
    return list(matches.values())


def unmatched(baseline: Run, candidate: Run) -> list[DeviceInfo]:
    """Return the baseline's devices that have no partner."""
    paired = {old.id for old, _ in pair_devices(devices_of(baseline), devices_of(candidate))}
    return [device for device in devices_of(baseline) if device.id not in paired]


def devices_of(run: Run) -> list[DeviceInfo]:
    return [report.device for report in run.devices]
