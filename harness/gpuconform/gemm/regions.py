"""Whether two batches of matrices share memory. Blocks of one matrix interleave, and do not."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gpuconform.backends import Buffer
from gpuconform.gemm.problem import Tensor
from gpuconform.gemm.types import Element

_ANY_ADDRESS = 2**40
_MOST_WORK: Any = 100_000


class Region(NamedTuple):
    operand: tuple[Buffer, int]
    tensor: Tensor
    element: Element

    @property
    def start(self) -> tuple[Buffer, int]:
        """The allocation, and the byte in it of the first element."""
        whole, start = self.operand[0].origin
        return whole, start + self.operand[1] * self.element.size


def coincide(first: Region, second: Region) -> bool:
    """Tell whether each element of one is the same element of the other."""
    one, other = first.tensor, second.tensor
    same_columns = one.columns == 1 or one.ld == other.ld
    same_batches = one.batch == 1 or one.stride == other.stride
    return first.start == second.start and same_columns and same_batches


def overlap(first: Region, second: Region) -> bool:
    """Where the answer would take long to find, assume that they do."""
    if first.start[0] is not second.start[0]:
        return False
    try:
        return np.shares_memory(_outline(first), _outline(second), max_work=_MOST_WORK)
    except np.exceptions.TooHardError:
        return True


def _outline(region: Region) -> np.ndarray:
    """Return an array with the region's addresses and no memory behind them: never read it."""
    tensor, size = region.tensor, region.element.size
    interface = {
        "version": 3,
        "data": (_ANY_ADDRESS + region.start[1], True),
        "typestr": f"|V{size}",
        "shape": tensor[:3],
        "strides": tuple(size * stride for stride in tensor.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
