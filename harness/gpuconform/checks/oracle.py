"""Expected values that several devices of a run need."""

from collections.abc import Callable
from typing import TypeVar

from gpuconform.checks.context import current_target, has_twin
from gpuconform.process.memo import once_a_run

T = TypeVar("T")


def once_for_all_devices(key: object, oracle: Callable[[], T]) -> T:
    """Return ``oracle()``, which the first device to need it computes for the others.

    The key holds all that the result depends on, but the backend. Both are pickled. It is for
    oracles that loop in Python: what NumPy computes is no quicker to read.
    """
    return once_a_run((current_target().backend, key), oracle) if has_twin() else oracle()
