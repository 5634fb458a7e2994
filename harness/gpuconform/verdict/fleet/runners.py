"""Gating each runner against its own baselines or the pool, on several cores if there are many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpuconform.report.account import Scope, State
from gpuconform.report.digest import DigestedRun, load_digested
from gpuconform.report.folders import map_on_cores, without_cycle_collection
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import ReportError, Run
from gpuconform.report.verdict import GateVerdict
from gpuconform.verdict.abridged import LeftOut, abridged
from gpuconform.verdict.baselines import devices_of
from gpuconform.verdict.fleet.new_runners import NewRunner
from gpuconform.verdict.fleet.pool import Hardware, Pool, hardware_of
from gpuconform.verdict.fleet.thinning import thinned
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.recordings import launches_of
from gpuconform.verdict.speed.packed import Packed
from gpuconform.verdict.speed.timings import bare
from gpuconform.verdict.upgrade import Gate


class Runner(NamedTuple):
    name: str
    baselines: list[Path]
    """Empty for a new runner."""
    candidates: list[Path]


class Gated(NamedTuple):
    """One candidate run, without the details that a fleet does not show."""

    verdict: GateVerdict
    devices: dict[str, DeviceInfo]
    launches: dict[str, Packed[str]]
    """By device, the fields of each recorded ``Launch``."""


@dataclass
class Outcome:
    runner: str
    used_waivers: set[Exemption]
    gated: list[Gated] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    hardware: set[Hardware] = field(default_factory=set)
    is_unmatched: bool = False
    """Whether it is new, and the pool has nothing like it."""
    shared_errors: dict[tuple[str, str], float] = field(default_factory=dict)


def gate_runners(
    runners: Sequence[Runner], policy: Policy, false_alarm_rate: float, pool: Pool | None = None
) -> Iterator[Outcome]:
    """Yield outcomes in order. ``false_alarm_rate`` is shared out among all candidate runs."""
    runs = sum(len(runner.candidates) for runner in runners)
    return map_on_cores(
        partial(_gate_runner, policy, false_alarm_rate / max(runs, 1), pool), runners
    )


@without_cycle_collection()
def _gate_runner(
    policy: Policy, false_alarm_rate: float, pool: Pool | None, runner: Runner
) -> Outcome:
    gate = Gate(policy, false_alarm_rate)
    gate.only_judged = True
    outcome = Outcome(runner.name, gate.waivers.used)
    earlier, later = (_readable(own, outcome.unreadable) for own in runner[1:])
    runs, left_out = abridged([*earlier, *later], policy)
    baselines = thinned(runs[: len(earlier)], policy.speed)
    for digested, candidate in zip(later, runs[len(earlier) :], strict=True):
        outcome.hardware.add(hardware_of(candidate))
        if baselines:
            verdict = gate.weigh(baselines, candidate)
            outcome.gated.append(_pared_down(verdict, [*baselines, candidate], left_out))
        elif pool and not runner.baselines and (folder := pool.stand_in(candidate)):
            both = abridged([load_digested(folder), digested], policy)
            stand_in, own = both.runs
            new_runner = NewRunner(own, stand_in, pool, policy, gate.waivers)
            amend = partial(new_runner.amend, false_alarm_rate=false_alarm_rate)
            verdict = gate.weigh([stand_in], own, amend)
            outcome.shared_errors |= new_runner.shared_errors
            outcome.gated.append(_pared_down(verdict, *both))
        elif not runner.baselines:
            outcome.is_unmatched = True
    return outcome


def _readable(folders: Sequence[Path], complaints: list[str]) -> list[DigestedRun]:
    runs = []
    for folder in folders:
        try:
            runs.append(load_digested(folder))
        except ReportError as error:
            complaints.append(str(error))
    return runs


def _pared_down(verdict: GateVerdict, runs: Sequence[Run], left_out: dict[str, LeftOut]) -> Gated:
    """The last of the runs is the candidate."""
    reports, launches = {report.device.id: report for report in runs[-1].devices}, {}
    for device in verdict.devices:
        if device.candidate_id:
            if own := launches_of(reports[device.candidate_id], device.speeds):
                launches[device.id] = Packed(own)
            ending = State.COMPARED if device.baseline_id else Scope.NEW_DEVICE
            left_out[device.backend].enter(verdict.account, ending)
        device.changes = []
        device.speeds = [speed for speed in device.speeds if speed.judged]
    devices = {device.id: bare(device) for run in runs for device in devices_of(run)}
    return Gated(verdict, devices, launches)
