"""The order of a run: stages of checks, with rounds of benchmarks spread between them."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from gpuconform.report.model import AREAS, CheckResult, ProfileName
from gpuconform.report.text import counted
from gpuconform.runner.job import Planned
from gpuconform.runner.locks import Locks, hardware_names
from gpuconform.runner.process import Stop
from gpuconform.runner.progress import Progress
from gpuconform.runner.recorder import Recorder
from gpuconform.runner.repeats import is_worth_repeating, left_out_of_repeat
from gpuconform.runner.supervisor import DeviceDiedError, Supervisor

ROUNDS: dict[ProfileName, int] = {"smoke": 1, "standard": 12, "full": 24}
"""Fresh processes per primary benchmark: one process understates the noise between runs."""
EXTRA_ROUNDS = 12
PATIENCE: dict[ProfileName, float] = {"smoke": 0, "standard": 300, "full": math.inf}
"""The age in seconds up to which a run adds processes in the hope of a quieter machine."""

Chosen = dict[str, list[str]]
"""Benchmark ids by device id."""


@dataclass
class Lane:
    """One device's share of a run."""

    checks: list[Planned]
    rounds: int
    supervisor: Supervisor
    recorder: Recorder

    @property
    def device_id(self) -> str:
        return self.recorder.report.device.id

    def in_areas(self, areas: Iterable[str]) -> list[Planned]:
        """Return the checks of these areas that may run beside other work."""
        return [c for c in self.checks if c.area in areas and not (c.alone or c.timed)]

    def where(self, test: Callable[[CheckResult], bool]) -> list[Planned]:
        """Return the checks whose result so far passes a test."""
        results = ((check, self.recorder.result_of(check.id)) for check in self.checks)
        return [check for check, result in results if result and test(result)]


class Schedule:
    def __init__(self, lanes: list[Lane], locks: Locks, stop: Stop, progress: Progress) -> None:
        self._lanes = lanes
        self._locks = locks
        self._stop = stop
        self._progress = progress

    def run(self) -> None:
        """Run every check, repeat the primary benchmarks, then try each failure again."""
        for lane in self._lanes:
            lane.checks = lane.recorder.without_quirks(lane.checks)
            repeats = sum(check.primary for check in lane.checks) * (lane.rounds - 1)
            self._progress.planned(lane.device_id, len(lane.checks) + repeats)
        rounds = max(lane.rounds for lane in self._lanes)
        stages = self._stages(rounds)
        for number, areas in enumerate(stages):
            self._side_by_side(partial(self._run_areas, areas))
            first, end = (n * rounds // len(stages) for n in (number, number + 1))
            for round_number in range(first, end):
                self._benchmark_round(round_number)
        for lane in self._lanes:
            while lane.rounds > 1 and (owed := lane.recorder.owed(lane.checks)):
                self._benchmark(lane, owed)
            self._run(lane, [check for check in lane.checks if check.alone and not check.timed])
        self._side_by_side(self._confirm_failures)

    def outlast_disturbance(self, disturbed: Callable[[], Chosen], deadline: float) -> None:
        """Add processes for as long as ``disturbed`` names benchmarks, and there is time."""
        for _ in range(EXTRA_ROUNDS):
            if time.monotonic() > deadline or not (chosen := disturbed()):
                return
            self._add_rounds(chosen, 1, "since the machine was slowed from outside")

    def measure_again(self, suspects: Chosen) -> None:
        self._add_rounds(suspects, EXTRA_ROUNDS, "as noisy or slow")

    def _add_rounds(self, chosen: Chosen, rounds: int, why: str) -> None:
        lanes = [lane for lane in self._lanes if lane.rounds > 1 and chosen.get(lane.device_id)]
        for lane in lanes:
            count = len(chosen[lane.device_id])
            self._progress.say(
                f"{lane.device_id}: measuring {counted(count, 'benchmark')} again, {why}"
            )
            self._progress.planned(lane.device_id, count * rounds)
        for _ in range(rounds):
            for lane in lanes:
                self._benchmark(lane, lane.recorder.due_again(lane.checks, chosen[lane.device_id]))

    def _stages(self, rounds: int) -> list[list[str]]:
        """One stage an area; but with nothing to spread, one worker can do them all."""
        checks = [check for lane in self._lanes for check in lane.checks]
        areas = [a for a in AREAS if any(c.area == a and not c.timed for c in checks)]
        spreads = rounds > 1 and areas and any(check.primary for check in checks)
        return [[area] for area in areas] if spreads else [areas]

    def _run_areas(self, areas: list[str], lane: Lane) -> None:
        self._run(lane, lane.in_areas(areas))

    def _benchmark_round(self, number: int) -> None:
        for lane in self._lanes:
            if number == 0:
                self._benchmark(lane, [check for check in lane.checks if check.timed])
            elif number < lane.rounds:
                self._benchmark(lane, lane.recorder.due(lane.checks))

    def _benchmark(self, lane: Lane, checks: Sequence[Planned]) -> None:
        if checks:
            with self._locks.for_benchmarks():
                self._supervise(lane, checks)

    def _confirm_failures(self, lane: Lane) -> None:
        """Repeat each failure in a fresh process, on the input that showed it."""
        failed = lane.where(is_worth_repeating)
        results = list(filter(None, (lane.recorder.result_of(check.id) for check in failed)))
        replays = {r.id: r.counterexample for r in results if r.counterexample is not None}
        passed_over = {result.id: left_out_of_repeat(result) for result in results}
        repeated = {result.id: [case.name for case in result.sub_cases] for result in results}
        self._progress.planned(lane.device_id, len(failed))
        self._run(lane, failed, replays=replays, passed_over=passed_over, repeated=repeated)

    def _run(self, lane: Lane, checks: Sequence[Planned], **job_fields: Any) -> None:
        if checks:
            shared = self._locks.for_checks(lane.recorder.report.device)
            with self._locks.for_benchmarks() if any(c.alone for c in checks) else shared:
                self._supervise(lane, checks, **job_fields)

    def _supervise(self, lane: Lane, checks: Sequence[Planned], **job_fields: Any) -> None:
        report = lane.recorder.report
        if report.died:
            return
        try:
            lane.supervisor.run(checks, lane.recorder, **job_fields)
        except DeviceDiedError as error:
            report.died = str(error)
            self._progress.say(f"{lane.device_id}: given up on: {error}")
        lane.recorder.save()

    def _side_by_side(self, work: Callable[[Lane], None]) -> None:
        """Separate GPUs work at once, a core to each. Devices that share hardware take turns."""
        groups: dict[str, list[Lane]] = {}
        for lane in self._lanes:
            names = hardware_names(lane.recorder.report.device)
            groups.setdefault(names[0] if names else "cpu", []).append(lane)
        errors: list[Exception] = []

        def take_turns(lanes: list[Lane]) -> None:
            try:
                for lane in lanes:
                    work(lane)
            except Exception as error:
                errors.append(error)
                self._stop.request(str(error))

        with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)), 2)) as pool:
            list(pool.map(take_turns, groups.values()))
        if errors:
            raise errors[0]
