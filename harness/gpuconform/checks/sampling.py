"""Taking one sample of an operation: long enough for the clock, and without the host's gaps."""

import math
import time
from collections.abc import Callable
from typing import Literal, cast

from gpuconform.backends import Device, KernelDevice
from gpuconform.backends.timing import timing_of

Clock = Literal["device", "host", "cpu"]

SHORTEST_SAMPLE_SECONDS = 200e-6
"""A GPU's events tick at up to 1 µs, which is then half a percent."""
_AIM = 1.25
_MOST_CALLS = {"device": 256, "host": 4096, "cpu": 1}
"""A held CUDA stream takes about a thousand commands."""
_SHORTEST_CREDIBLE_SECONDS = 1e-7
_LEAST_HOLD_SECONDS = 500e-6
_LONGEST_HOLD_SECONDS = 0.25
_MOST_MISSES_IN_A_ROW = 2


class Sampler:
    """A sample is always one call if ``setup`` must run before it, or if the operation times
    itself and returns its ``reading``."""

    def __init__(
        self,
        device: Device,
        operation: Callable[[], object],
        clock: Clock,
        setup: Callable[[], object] | None = None,
        reading: bool = False,
    ) -> None:
        self.clock = clock
        self._is_cpu = device.identity.kind == "cpu"
        self._device = device if isinstance(device, KernelDevice) else None
        self._operation = operation
        self._setup = setup
        self._reading = reading
        self.calls = 1
        """How often a sample calls the operation."""
        self._may_repeat = False
        self._queueing: float | None = None
        """The host's seconds for queueing one call, once that is known."""
        self._misses = 0

    def warm_up(self) -> None:
        """Run the operation once. Until then, it is neither repeated nor held."""
        if self._take() < _SHORTEST_CREDIBLE_SECONDS and self.clock == "device":
            self.clock = "host"  # Some drivers' event timestamps are counters, not times.
        self._queueing = None  # The first call may have compiled.
        if self._device and self._device.is_simulator:
            self._misses = _MOST_MISSES_IN_A_ROW
        else:
            self._may_repeat = not (self._setup or self._reading)

    def __call__(self) -> float:
        """Return the seconds of one call. A sample that was too short is taken again, longer."""
        most = _MOST_CALLS[self.clock if self._device else "host"] if self._may_repeat else 1
        while (seconds := self._take()) < SHORTEST_SAMPLE_SECONDS and self.calls < most:
            growth = _AIM * SHORTEST_SAMPLE_SECONDS / max(seconds, _SHORTEST_CREDIBLE_SECONDS)
            self.calls = min(math.ceil(self.calls * growth), most)
        return seconds / self.calls

    def _take(self) -> float:
        if self._setup:
            self._setup()
        if self._reading:
            return cast(float, self._operation())
        if self._device and self.clock == "device":
            return self._by_device(self._device)
        wait = self._device.synchronize if self._device else lambda: None
        # On a CPU device the process's other threads are the device itself.
        cpu_time = time.thread_time if self._is_cpu else time.process_time
        now = cpu_time if self.clock == "cpu" else time.perf_counter
        wait()
        started = now()
        self._repeat()
        wait()
        return now() - started

    def _by_device(self, device: KernelDevice) -> float:
        """Hold the queue for thrice the time that filling it last took.

        An operation that itself waits for the device outlasts any hold, and is no longer held.
        """
        took = 0.0

        def enqueue() -> None:
            nonlocal took
            started = time.perf_counter()
            self._repeat()
            took = time.perf_counter() - started

        if self._queueing is None or self._misses >= _MOST_MISSES_IN_A_ROW:
            seconds = device.time(enqueue)
        else:
            hold = _LEAST_HOLD_SECONDS + 3 * self._queueing * self.calls
            hold = min(hold, _LONGEST_HOLD_SECONDS)
            seconds = timing_of(device).held(enqueue, hold)
            self._misses = self._misses + 1 if took > 0.9 * hold else 0
        self._queueing = took / self.calls
        return seconds

    def _repeat(self) -> None:
        operation = self._operation
        for _ in range(self.calls):
            operation()
