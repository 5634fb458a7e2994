"""When a benchmark has had enough processes.

The rule reads only how well a run's own processes agree, never their level, so it favours no
verdict. It stops where further processes could hardly narrow a later comparison.
"""

import math
from collections.abc import Sequence

from gpuconform.speed.model import LEAST_UNITS, QUIET_RATIO, Process

_OF_THE_THRESHOLD = 0.05
"""The standard error that a side may keep, so that 1.6 times the threshold is still caught."""
_OF_THE_RUN_SPREAD = 0.25
"""Or this, where runs differ anyway: two such errors widen the interval by 6%."""


def is_calm(processes: Sequence[Process], slow_ratio: float, run_spread: float) -> bool:
    """Tell whether the least number of processes like these will do, or all of them if more."""
    controls = [each.control for each in processes if each.control is not None]
    limit = min(controls, default=0) + math.log(QUIET_RATIO)
    if sum(each <= limit for each in controls) < min(len(controls), LEAST_UNITS):
        return False
    count = len(processes)
    if count < 2:
        return True
    levels = [each.level for each in processes]
    deviation = math.dist(levels, [sum(levels) / count] * count) / math.sqrt(count - 1)
    allowed = max(_OF_THE_THRESHOLD * math.log(slow_ratio), _OF_THE_RUN_SPREAD * run_spread)
    return deviation / math.sqrt(max(count, LEAST_UNITS)) <= allowed


def share_of_least(number: int, rounds: int) -> int:
    """Return how many processes even a calm benchmark has had after this round, counted from 0.

    They include the first round and the last, so that one slow spell cannot hold them all.
    """
    return 1 + number * (min(LEAST_UNITS, rounds) - 1) // max(rounds - 1, 1)
