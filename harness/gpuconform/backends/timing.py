"""What benchmarks need to time a driver and not gpuconform: held queues and bare calls."""

import operator
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import Kernel, KernelDevice
from gpuconform.device import Launch

Call = Callable[[], Any]


class Timing:
    """This class goes through the ordinary interface. A backend's ``timing`` module does better.

    A bare call has its arguments converted beforehand, and is checked only for its status. Its
    caller keeps the kernel, the buffers and the host array alive and unchanged.
    """

    def __init__(self, device: KernelDevice) -> None:
        self.device = device

    def held(self, enqueue: Callable[[], object], seconds: float) -> float:
        """Like ``device.time``, but no work starts until all is queued, or ``seconds`` pass."""
        return self.device.time(enqueue)

    def launch(self, kernel: Kernel, launch: Launch) -> Call:
        """Return the bare call that enqueues a kernel with the arguments already set."""
        return partial(kernel.enqueue, launch)

    def wait(self) -> Call:
        """Return the bare call that waits for the device's queue."""
        return self.device.synchronize

    def upload(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        """Return the bare calls of a blocking copy of a contiguous array."""
        return [partial(buffer.write, host)]

    def download(self, buffer: Buffer, host: NDArray[np.uint8]) -> list[Call]:
        return [partial(buffer.read_into, host)]

    def make(self, calls: Sequence[Call]) -> None:
        """Make bare calls, with no Python code between them, and raise if one failed."""
        self._check(calls, list(map(operator.call, calls)))

    def each(self, calls: Sequence[Call], times: int) -> NDArray[np.float64]:
        """Make bare calls several times over, and return the seconds of each time."""
        step = len(calls) + 1
        results = list(
            map(operator.call, [*[time.perf_counter, *calls] * times, time.perf_counter])
        )
        moments = results[::step]
        del results[::step]
        self._check([*calls] * times, results)
        return np.diff(moments)

    def _check(self, calls: Sequence[Call], results: list[Any]) -> None:
        """The ordinary interface has raised already."""


@cache
def timing_of(device: KernelDevice) -> Timing:
    module = device.backend.timing
    open_timing = import_module(module).open_timing if module else Timing
    return open_timing(device)
