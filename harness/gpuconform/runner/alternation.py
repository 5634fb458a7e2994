"""Two runs under two environments, whose processes take turns so that they share the drift."""

import math
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count

from gpuconform.report.model import CheckResult, ProfileName
from gpuconform.report.store import Run
from gpuconform.runner.job import Planned
from gpuconform.runner.process import InterruptedRunError, Stop
from gpuconform.runner.progress import Progress
from gpuconform.runner.request import Request
from gpuconform.runner.run import Advisers, prepared, recorded
from gpuconform.runner.schedule import (
    Chosen,
    Due,
    Lane,
    Schedule,
    due_in_round,
    rounds_after,
    still_owed,
)
from gpuconform.runner.watch import watching

PAIRS: dict[ProfileName, int] = {"smoke": 1, "standard": 24, "full": 48}
SIDES = ("baseline", "candidate")
_BENCHMARKS_IN_A_TURN = 8
"""The shorter a process, the closer in time to its pair."""


@dataclass(frozen=True)
class Side:
    request: Request
    variables: Mapping[str, str]
    """What is added to our own environment."""


def alternate(
    baseline: Side,
    candidate: Side,
    advisers_for: Callable[[list[Run]], Advisers],
    pairs: int,
    progress: Progress,
    stop: Stop,
) -> list[Run]:
    """Return both runs, the baseline first. ``advisers_for`` takes a side's baselines."""
    runs: list[Run] = []
    players: list[_Player] = []
    with ExitStack() as stack:
        for name, side in zip(SIDES, (baseline, candidate), strict=True):
            advisers = advisers_for([*runs])
            with _variables(side.variables):
                preparing = prepared(side.request, advisers, _Labelled(progress, name), stop)
                run, schedule = stack.enter_context(preparing)
            runs.append(run)
            if schedule:
                _set_rounds(schedule.lanes, pairs)
                players.append(_Player(side.variables, run, schedule))
        with recorded(*runs):
            if len(players) < len(SIDES):
                raise InterruptedRunError(next(filter(None, (r.info.interruption for r in runs))))
            turns = _Turns(players)
            recorders = [lane.recorder for player in players for lane in player.schedule.lanes]
            with watching(recorders, runs[1].info.notes):
                turns.run()
                turns.measure_again(advisers.suspects(runs[1]), pairs * 3 // 2)
    return runs


@dataclass(frozen=True)
class _Player:
    variables: Mapping[str, str]
    run: Run
    schedule: Schedule

    def do(self, step: Callable[[], None]) -> None:
        with _variables(self.variables):
            step()


class _Turns:
    def __init__(self, players: Sequence[_Player]) -> None:
        self._players = players
        self._session = secrets.token_hex(4)
        self._numbers = count()

    def run(self) -> None:
        """The candidate's checks may read what the baseline's saved, and so come after them all."""
        steps = [partial(p.do, stage) for p in self._players for stage in p.schedule.begin()]
        rounds = max(player.schedule.rounds for player in self._players)
        for number, step in enumerate(steps):
            step()
            for round_number in rounds_after(number, len(steps), rounds):
                self._round(round_number, [partial(due_in_round, round_number)] * len(SIDES))
        for number in count():
            if not any(still_owed(lane) for p in self._players for lane in p.schedule.lanes):
                break
            self._round(number, [still_owed] * len(SIDES))
        for player in self._players:
            player.do(player.schedule.finish)

    def measure_again(self, suspects: Chosen, rounds: int) -> None:
        """``suspects`` are by the candidate's device ids."""
        baseline, candidate = self._players
        earlier = {
            device_id: suspects.get(report.device.id, [])
            for report in candidate.run.devices
            for _, device_id in report.baselines
        }
        why = "as noisy or slow"
        dues = [baseline.schedule.again(earlier, rounds, why)]
        dues.append(candidate.schedule.again(suspects, rounds, why))
        for number in range(rounds):
            self._round(number, dues)

    def _round(self, number: int, dues: Sequence[Due]) -> None:
        """The sides go first in turn, so that the order favours neither."""
        sides = list(zip(self._players, dues, strict=True))
        due_now = [(lane, c) for p, due in sides for lane in p.schedule.lanes for c in due(lane)]
        for backend, ids in _parts(due_now):
            turn = f"{self._session}-{next(self._numbers)}"
            for player, due in sides[:: -1 if number % 2 else 1]:
                player.do(partial(player.schedule.benchmark, partial(_among, due, backend, ids)))
                for benchmark in (b for report in player.run.devices for b in report.benchmarks):
                    benchmark.turns += [turn] * (len(benchmark.samples) - len(benchmark.turns))


def _parts(due: Sequence[tuple[Lane, Planned]]) -> Iterator[tuple[str, list[str]]]:
    """Yield a backend and check ids for each process. Those that no gate judges share one."""
    groups: dict[tuple[str, bool], dict[str, None]] = {}
    for lane, check in due:
        groups.setdefault((lane.device.backend, check.primary), {})[check.id] = None
    for (backend, primary), ids in groups.items():
        parts = math.ceil(len(ids) / _BENCHMARKS_IN_A_TURN) if primary else 1
        size = math.ceil(len(ids) / parts)
        for start in range(0, len(ids), size):
            yield backend, list(ids)[start : start + size]


def _among(due: Due, backend: str, ids: list[str], lane: Lane) -> list[Planned]:
    return [check for check in due(lane) if check.id in ids and lane.device.backend == backend]


def _set_rounds(lanes: Sequence[Lane], pairs: int) -> None:
    """The host uses neither driver, so beside a device it gets no more than in any run."""
    for lane in lanes:
        if lane.rounds > 1:
            is_bystander = lane.device.backend == "host" and len(lanes) > 1
            lane.rounds = min(lane.rounds, pairs) if is_bystander else pairs


@contextmanager
def _variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Only one side works at a time, and all that it starts inherits our environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


class _Labelled:
    """Progress that says which side it is of."""

    def __init__(self, progress: Progress, side: str) -> None:
        self._progress = progress
        self._side = side

    def planned(self, device_id: str, steps: int) -> None:
        self._progress.planned(f"{self._side} {device_id}", steps)

    def started(self, device_id: str, check_id: str) -> None:
        self._progress.started(f"{self._side} {device_id}", check_id)

    def finished(self, device_id: str, result: CheckResult) -> None:
        self._progress.finished(f"{self._side} {device_id}", result)

    def say(self, message: str) -> None:
        self._progress.say(f"{self._side} {message}")
