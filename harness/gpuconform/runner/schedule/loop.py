"""The run loop. With two sides, their processes take turns, so that they share the drift."""

import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

from gpuconform.report.model import ProfileName
from gpuconform.runner.job import Planned
from gpuconform.runner.schedule.lane import Lane
from gpuconform.runner.schedule.stages import Chosen, Due, Schedule

ROUNDS: dict[ProfileName, int] = {"smoke": 1, "standard": 14, "full": 32}
"""Fresh processes per primary benchmark that is not calm: one understates the noise."""
PAIRS: dict[ProfileName, int] = {"smoke": 1, "standard": 24, "full": 48}
EXTRA_ROUNDS = 12
PATIENCE: dict[ProfileName, float] = {"smoke": 0, "standard": 90, "full": math.inf}
"""For how many seconds a run adds processes, in the hope of a quieter machine."""

_BENCHMARKS_IN_A_TURN = 8
"""The shorter a process, the closer in time to its pair."""


class Loop:
    """``sides`` is one run's schedule, or a baseline's and then its candidate's."""

    def __init__(self, *sides: Schedule) -> None:
        self._sides = sides
        self._session = secrets.token_hex(4)
        self._turns = count()

    def run(self) -> None:
        """Run the checks with rounds of benchmarks between them, then try each failure again.

        The candidate's checks may read what the baseline's saved, and so come after them all.
        """
        stages = [stage for side in self._sides for stage in side.begin()]
        rounds = max(side.rounds for side in self._sides)
        for at, stage in enumerate(stages):
            stage()
            for number in range(at * rounds // len(stages), (at + 1) * rounds // len(stages)):
                self._round(number, [partial(Lane.due_in_round, number=number)] * len(self._sides))
                for side in self._sides:
                    side.end_round(number)
        for number in count():
            if not any(lane.still_owed() for side in self._sides for lane in side.lanes):
                break
            self._round(number, [Lane.still_owed] * len(self._sides))
        for side in self._sides:
            side.finish()

    def outlast_disturbance(self, disturbed: Callable[[], Chosen], seconds: float) -> None:
        """Add processes for as long as ``disturbed`` names benchmarks, and there is time."""
        deadline = time.monotonic() + seconds
        for _ in range(EXTRA_ROUNDS):
            if time.monotonic() > deadline or not (chosen := disturbed()):
                return
            self.measure_again(chosen, 1, "since the machine was slowed from outside")

    def measure_again(
        self, chosen: Chosen, rounds: int = EXTRA_ROUNDS, why: str = "as noisy or slow"
    ) -> None:
        """``chosen`` is by the last side's device ids."""
        *baselines, candidate = self._sides
        earlier = {
            device_id: chosen.get(lane.device_id, [])
            for lane in candidate.lanes
            for _, device_id in lane.recorder.report.baselines
        }
        dues = [side.again(earlier, why) for side in baselines]
        dues.append(candidate.again(chosen, why))
        for number in range(rounds):
            self._round(number, dues)

    def _round(self, number: int, dues: Sequence[Due]) -> None:
        """The sides go first in turn, so that the order favours neither."""
        sides = list(zip(self._sides, dues, strict=True))
        if len(sides) == 1:
            self._sides[0].benchmark(dues[0])
            return
        due_now = [(lane, c) for side, due in sides for lane in side.lanes for c in due(lane)]
        for backend, ids in _parts(due_now):
            turn = f"{self._session}-{next(self._turns)}"
            for side, due in sides[:: -1 if number % 2 else 1]:
                side.benchmark(partial(_among, due, backend, ids))
                for benchmark in (
                    b for lane in side.lanes for b in lane.recorder.report.benchmarks
                ):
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
