"""The solutions that lie one step from a given one."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.solution import LARGEST_PARAMETER, Solution
from gpuconform.gemm.styles import style_of

_FACTORS = (2, 1 / 2, 3 / 2, 2 / 3)


def neighbours(solution: Solution, hardware: Hardware) -> Iterator[Solution]:
    """Yield each variation of one parameter that is sound, and that the device can run."""
    for factor in _FACTORS:
        for name in style_of(solution).tunable:
            for value in _variations(getattr(solution, name), factor):
                candidate = replace(solution, **{name: value})
                style = style_of(candidate)
                if not (style.defect() or style.obstacle(hardware)):
                    yield candidate


def _variations(value: int | tuple[int, ...], factor: float) -> Iterator[Any]:
    if isinstance(value, tuple):
        for axis, size in enumerate(value):
            for scaled in _variations(size, factor):
                yield (*value[:axis], scaled, *value[axis + 1 :])
    elif (exact := round(value * factor, 6)) % 1 == 0 and exact <= LARGEST_PARAMETER:
        yield int(exact)
