"""Lining up the candidate's devices with those of its baselines."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from gpuconform.report.identity import pair_devices, same_machine
from gpuconform.report.model import CheckResult, DeviceInfo, DeviceReport, Missing, RunInfo
from gpuconform.report.store import Run
from gpuconform.report.text import counted
from gpuconform.report.verdict import Decision
from gpuconform.verdict import changes

# These choose devices, and differ between the jobs of one machine.
_ALLOTTING = ("VISIBLE_DEVICES", "DEVICE_ORDINAL", "AFFINITY_MASK")
NOTHING_RAN = "no check ran"
"""A selection may hold nothing for one device, such as the host."""


Offered = TypeVar("Offered")


def best_of(
    offered: Sequence[Offered], standing: Callable[[Offered], tuple[bool, ...]]
) -> list[Offered]:
    """The one selector of baselines: keep, in their order, those of the best standing.

    A standing lists what is wanted of a baseline, the weightiest first.
    """
    standings = list(map(standing, offered))
    best = max(standings, default=None)
    return [each for each, own in zip(offered, standings, strict=True) if own == best]


@dataclass(eq=False)
class BaselineDevice:
    """A device as one baseline run saw it."""

    run: Run
    report: DeviceReport
    same_machine: bool
    software_inside_timing: list[str] = field(default_factory=list)
    """What the candidate has changed of the software that the host's clock times."""

    @cached_property
    def flaw(self) -> str | None:
        return flaw_of(self.report)


@dataclass
class Match:
    """A device of the candidate, and its baselines on one driver, the latest first."""

    run: Run
    report: DeviceReport
    baselines: list[BaselineDevice] = field(default_factory=list)
    left_out: list[BaselineDevice] = field(default_factory=list)
    """Baselines whose faults must not excuse the candidate's."""
    superseded: list[BaselineDevice] = field(default_factory=list)
    """Those of runs that no device chose."""

    @cached_property
    def earlier_results(self) -> dict[str, list[CheckResult]]:
        """The baselines' results by check id. Ask only once the baselines are chosen."""
        found: dict[str, list[CheckResult]] = {}
        for result in (result for each in self.baselines for result in each.report.checks):
            found.setdefault(result.id, []).append(result)
        return found

    @property
    def in_reserve(self) -> list[BaselineDevice]:
        """What a result or a timing is compared with, where the chosen baselines lack it."""
        return self.left_out + self.superseded

    @property
    def device(self) -> DeviceInfo:
        return self.report.device

    @property
    def latest(self) -> BaselineDevice:
        return self.baselines[0]

    def choose(self, offered: Sequence[BaselineDevice]) -> None:
        """Keep the baselines that best stand for the driver before the upgrade."""
        best = best_of(offered, self._standing)
        self.baselines = [each for each in best if _driver(each.report) == _driver(best[0].report)]
        self.left_out = [each for each in offered if each not in self.baselines]

    def _standing(self, earlier: BaselineDevice) -> tuple[bool, ...]:
        """An attempt at this upgrade, or at another that was rejected, comes after all else."""
        then, now = earlier.run.info, self.run.info
        other_driver = _driver(earlier.report) != _driver(self.report)
        return (
            earlier.report.device.driver_version != self.device.driver_version,
            other_driver or _driver_variables(then) != _driver_variables(now),
            not was_rejected(earlier.run),
            then.started <= now.started,
        )


def was_rejected(run: Run) -> bool:
    recorded = None if run.info.accepted else run.info.verdict
    return bool(recorded and recorded.baselines and recorded.decision == Decision.NO_GO)


def choose_baselines(offered: Sequence[Run], candidate: Run) -> tuple[list[Match], list[Run]]:
    """Return each device with its baselines, and the runs that none of them has a use for."""
    first = match_devices(offered, candidate)
    if not (unused := _superseded(first)):
        return first, []
    ids = {run.info.run_id for run in unused}
    matches = match_devices([run for run in offered if run.info.run_id not in ids], candidate)
    for match, before in zip(matches, first, strict=True):
        match.superseded = [each for each in before.left_out if each.run.info.run_id in ids]
    return matches, unused


def latest_first(runs: Sequence[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: run.info.started)[::-1]


def other_runs(baselines: Sequence[Run], candidate: Run) -> list[Run]:
    """Return each baseline once, the latest first. The candidate is never its own baseline."""
    by_id = {run.info.run_id: run for run in baselines}
    by_id.pop(candidate.info.run_id, None)
    return latest_first(list(by_id.values()))


def match_devices(baselines: Sequence[Run], candidate: Run) -> list[Match]:
    offered: dict[str, list[BaselineDevice]] = defaultdict(list)
    for baseline in other_runs(baselines, candidate):
        reports = {report.device.id: report for report in baseline.devices}
        pairs = pair_devices(devices_of(baseline), devices_of(candidate))
        # CI host names change, so a GPU that is known again vouches for the CPU beside it.
        same_runner = baseline.info.runner == candidate.info.runner or any(
            same_machine(pair, same_runner=False) for pair in pairs
        )
        for old, new in pairs:
            here = same_machine((old, new), same_runner)
            changed = changes.inside_timing(baseline.info, candidate.info, new)
            offered[new.id].append(BaselineDevice(baseline, reports[old.id], here, changed))
    matches = [Match(candidate, report) for report in candidate.devices]
    for match in matches:
        match.choose(offered[match.device.id])
    return matches


def _superseded(matches: Sequence[Match]) -> list[Run]:
    """Return the baselines that every device of theirs has left out, the host aside."""
    deciding = [match for match in matches if match.device.backend != "host"] or matches
    used = {earlier.run.info.run_id for match in deciding for earlier in match.baselines}
    left_out = {e.run.info.run_id: e.run for match in deciding for e in match.left_out}
    return [run for run_id, run in left_out.items() if run_id not in used]


def _driver(report: DeviceReport) -> tuple[str, dict[str, str]]:
    return report.device.driver_version, report.device.driver_details


def _driver_variables(info: RunInfo) -> dict[str, str]:
    variables = info.environment.variables
    return {name: value for name, value in variables.items() if not name.endswith(_ALLOTTING)}


def unmatched(baseline: Run, candidate: Run) -> list[DeviceInfo]:
    """Return the baseline's devices that have no partner."""
    paired = {old.id for old, _ in pair_devices(devices_of(baseline), devices_of(candidate))}
    return [device for device in devices_of(baseline) if device.id not in paired]


def devices_of(run: Run) -> list[DeviceInfo]:
    return [report.device for report in run.devices]


def lacked_free_memory(result: CheckResult) -> bool:
    return result.outcome == "skip" and result.missing == Missing.FREE_MEMORY


def flaw_of(report: DeviceReport) -> str | None:
    """Say why a report is evidence of a broken run, rather than of how its driver behaves."""
    if report.died is not None:
        return "the device died"
    others = [result for result in report.checks if result.outcome != "pass"]
    taken = sum(map(lacked_free_memory, others))
    lost = sum(r.outcome in ("crash", "timeout") and not r.known_issue for r in others)
    applicable = len(report.checks) - sum(r.outcome == "skip" for r in others) + taken
    if not applicable:
        return NOTHING_RAN
    if 2 * (taken + lost) <= applicable:
        return None
    what = "crashed or hung" if lost > taken else "found the device busy"
    return f"{max(lost, taken):,} of {counted(applicable, 'check')} {what}"
