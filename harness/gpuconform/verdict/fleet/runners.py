"""Gating each runner against its own baselines, on several cores where the fleet is large."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.errors import GpuconformError
from gpuconform.orphans import die_with
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import ReportError, Run, load_run
from gpuconform.report.verdict import GateVerdict
from gpuconform.verdict.exemption import Exemption
from gpuconform.verdict.matching import devices_of
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.upgrade import Gate

_RUNNERS_PER_WORKER = 25
_MOST_WORKERS = 4


class Runner(NamedTuple):
    name: str
    baselines: list[Path]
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


def gate_runners(
    runners: Sequence[Runner], policy: Policy, false_alarm_rate: float
) -> Iterator[Outcome]:
    """Yield outcomes in order. ``false_alarm_rate`` is shared out among all candidate runs."""
    runs = sum(len(runner.candidates) for runner in runners)
    work = partial(_gate_runner, policy, false_alarm_rate / max(runs, 1))
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(runners) // _RUNNERS_PER_WORKER)
    if workers < 2:
        yield from map(work, runners)
        return
    fork = multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(workers, fork, _start_worker, (os.getpid(),)) as pool:
        try:
            yield from pool.map(work, runners)
        except futures.BrokenExecutor:
            raise GpuconformError("a worker was killed: is the machine out of memory?") from None


def _start_worker(parent: int) -> None:
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Reports hold no cycles, and searching them for some would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_cycle_collection()
def _gate_runner(policy: Policy, false_alarm_rate: float, runner: Runner) -> Outcome:
    gate = Gate(policy, false_alarm_rate)
    outcome = Outcome(runner.name, gate.waivers.used)
    baselines = list(_readable(runner.baselines, outcome.unreadable))
    for candidate in _readable(runner.candidates, outcome.unreadable):
        if baselines:
            verdict = gate.weigh(baselines, candidate)
            outcome.gated.append(_pared_down(verdict, [*baselines, candidate]))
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
    devices = {
        device.id: replace(device, description={}, readable={}, capabilities=[], queries={})
        for run in runs
        for device in devices_of(run)
    }
    return Gated(verdict, devices)
