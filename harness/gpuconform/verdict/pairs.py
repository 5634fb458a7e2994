"""The processes of two runs that ``ab`` made in turn, and that are compared pair by pair."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpuconform.report.figures import process_figures
from gpuconform.report.model import Benchmark
from gpuconform.verdict import control

LEAST_PAIRS = 4


class Pairs(NamedTuple):
    """Logarithms, with the same pair at the same place in each list."""

    before: list[float]
    after: list[float]
    differences: list[float]


def are_paired(old: Sequence[Benchmark], new: Benchmark) -> bool:
    return bool(new.turns) and len(_matched(old, new)) >= LEAST_PAIRS


def pairs_of(old: Sequence[Benchmark], new: Benchmark, use_control: bool) -> Pairs:
    """Leave out the processes that have no partner, and so every other baseline."""
    matched = _matched(old, new)
    before, after = [then.level for then, _ in matched], [now.level for _, now in matched]
    differences = [now.level - then.level for then, now in matched]
    if use_control and all(process.control > 0 for pair in matched for process in pair):
        controls = [math.log(now.control) - math.log(then.control) for then, now in matched]
        differences = control.without_the_machine(differences, controls)
    return Pairs(before, after, differences)


class _Process(NamedTuple):
    level: float
    control: float


def _matched(old: Sequence[Benchmark], new: Benchmark) -> list[tuple[_Process, _Process]]:
    earlier = {turn: process for each in old for turn, process in _by_turn(each).items()}
    return [(earlier[turn], now) for turn, now in _by_turn(new).items() if turn in earlier]


def _by_turn(benchmark: Benchmark) -> dict[str, _Process]:
    figures = process_figures(benchmark)
    controls = benchmark.controls if len(benchmark.controls) == len(figures) else [0] * len(figures)
    # An interrupted run's last process has no turn.
    processes = zip(benchmark.turns, figures, controls, strict=False)
    return {turn: _Process(math.log(seconds), c) for turn, seconds, c in processes if seconds}
