"""The kernel with which commands are chained and the device is kept busy, and its oracle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import Buffer, Kernel, KernelDevice
from gpuconform.backends.runtime import Stream
from gpuconform.checks import sized
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.loader import Source

MULTIPLIER = 1664525
SOURCE = Source.from_fixture("concurrency/advance.kernel", MULTIPLIER=f"{MULTIPLIER}u")
_GROUP = 64


class Advance(NamedTuple):
    """A launch of the kernel over ``length`` words."""

    length: int
    rounds: int = 1
    increment: int = 1

    def shape(self, kernel: Kernel) -> Launch:
        group = min(_GROUP, kernel.group_size_limit)
        return Launch(Dim3(divide_ceil(self.length, group)), Dim3(group))

    def enqueue(self, device: KernelDevice, stream: Stream, target: Buffer, source: Buffer) -> None:
        kernel = device.kernel(SOURCE, "advance")
        stream.launch(kernel, self.shape(kernel), target, source, *map(np.uint32, self))

    def run(self, kernel: Kernel, target: Buffer, source: Buffer) -> None:
        """Launch a given copy of the kernel on the device's own queue."""
        kernel.launch(self.shape(kernel), target, source, *map(np.uint32, self))

    def result(self, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Sum the geometric series, in a modulus that leaves its division exact."""
        power = pow(MULTIPLIER, self.rounds, (MULTIPLIER - 1) * 2**32)
        added = (power - 1) // (MULTIPLIER - 1) * self.increment
        return words * np.uint32(power % 2**32) + np.uint32(added % 2**32)


def slow(device: KernelDevice, scale: int = 1) -> Advance:
    """Return a launch that takes about ``scale`` times some milliseconds.

    A GPU needs a long loop for that. A CPU gets many short ones, as llvmpipe cuts long ones off.
    """
    on_cpu, interpreted = Advance(128 * scale, 2**15), Advance(1, 1000 * scale)
    return sized(device, Advance(1, 2**22 * scale), cpu=on_cpu, interpreter=interpreted)
