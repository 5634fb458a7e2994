"""Expected values that several devices of a run need."""

from collections.abc import Callable
from typing import TypeVar

from gpuconform.checks.context import has_twin
from gpuconform.process.memo import once_a_run

T = TypeVar("T")


def once_for_all_devices(oracle: Callable[..., T], *arguments: object) -> T:
    """Return ``oracle(*arguments)``, which the first device to need it computes for the others.

    The oracle must be pure and importable by name. Its arguments and result are pickled.
    """
    return once_a_run(oracle, *arguments) if has_twin() else oracle(*arguments)
