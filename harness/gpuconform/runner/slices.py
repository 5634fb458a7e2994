"""Naming every MIG slice that a run may use. A process sees only one of them at a time."""

from collections.abc import Mapping
from itertools import takewhile

from gpuconform.runner.visibility import CUDA_VARIABLE


def allotted(slices: Mapping[str, list[str]], environ: Mapping[str, str]) -> list[str]:
    """Return each slice and each whole GPU, as a value for ``CUDA_VISIBLE_DEVICES``.

    ``slices`` has those of each GPU. What the variable leaves out stays out.
    """
    entries = list(slices)
    if CUDA_VARIABLE in environ:
        listed = (entry.strip() for entry in environ[CUDA_VARIABLE].split(","))
        entries = list(takewhile(lambda e: e.isdigit() or e.startswith(("GPU-", "MIG-")), listed))
    return [name for entry in entries for name in _within(entry, slices) or [entry]]


def may_hide_slices(names: list[str]) -> bool:
    """Tell whether some of what was allotted is known only as a GPU's number, or not at all."""
    return not names or any(name.isdigit() for name in names)


def _within(entry: str, slices: Mapping[str, list[str]]) -> list[str]:
    """CUDA takes the start of a UUID for the whole."""
    return [name for gpu, names in slices.items() if gpu.startswith(entry) for name in names]
