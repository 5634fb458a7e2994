"""The area's one program."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from gpuconform.backends import Kernel
from gpuconform.loader import Source

K = TypeVar("K", bound=Kernel)
IDS = Source.from_fixture("launch/ids.kernel")


def disarmed(kernel: K) -> K:
    """Give an ``idle`` kernel the arguments with which it touches no memory."""
    kernel.set_arguments(kernel.device.allocate(4), np.uint32(0))
    return kernel


def cuda_programs() -> Iterator[Source]:
    yield IDS
