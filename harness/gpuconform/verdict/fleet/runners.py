"""Gating each runner against its own baselines or the pool, on several cores if there are many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpuconform.report.folders import map_on_cores, without_cycle_collection
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import ReportError, Run, load_run
from gpuconform.report.verdict import GateVerdict
from gpuconform.verdict.baselines import devices_of
from gpuconform.verdict.fleet.new_runners import NewRunner
from gpuconform.verdict.fleet.pool import Hardware, Pool, hardware_of
from gpuconform.verdict.fleet.thinning import thinned
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import Policy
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
    baselines = thinned(list(_readable(runner.baselines, outcome.unreadable)), policy.speed)
    for candidate in _readable(runner.candidates, outcome.unreadable):
        outcome.hardware.add(hardware_of(candidate))
        if baselines:
            verdict = gate.weigh(baselines, candidate)
            outcome.gated.append(_pared_down(verdict, [*baselines, candidate]))
        elif pool and not runner.baselines and (folder := pool.stand_in(candidate)):
            stand_in = load_run(folder)
            new_runner = NewRunner(candidate, stand_in, pool, policy, gate.waivers)
            amend = partial(new_runner.amend, false_alarm_rate=false_alarm_rate)
            verdict = gate.weigh([stand_in], candidate, amend)
            outcome.shared_errors |= new_runner.shared_errors
            outcome.gated.append(_pared_down(verdict, [stand_in, candidate]))
        elif not runner.baselines:
            outcome.is_unmatched = True
    return outcome


def _readable(folders: Sequence[Path], complaints: list[str]) -> Iterator[Run]:
    for folder in folders:
        try:
            yield load_run(folder)
        except ReportError as error:
            complaints.append(str(error))


def _pared_down(verdict: GateVerdict, runs: Sequence[Run]) -> Gated:
    for device in verdict.devices:
        device.changes = []
        device.speeds = [speed for speed in device.speeds if speed.judged]
    devices = {device.id: bare(device) for run in runs for device in devices_of(run)}
    return Gated(verdict, devices)
