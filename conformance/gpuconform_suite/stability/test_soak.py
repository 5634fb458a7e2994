"""``run --soak``: results and memory stay right under minutes of full load."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import msgspec

from gpuconform.backends import KernelDevice
from gpuconform.checks import clause, made_of, note, sub_case, suite_options
from gpuconform.report.soak import TIMELINE, Interval
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT
from gpuconform_suite.stability.load import MemoryWalk, Products
from gpuconform_suite.stability.programs import SOAK

_BURST_SECONDS = 0.25
_LONGEST_BURST = 1000
_BURSTS_A_SWEEP = 16
_INTERVALS = 20


class Soak:
    """Bursts of GEMMs, with a few blocks of memory walked between them."""

    def __init__(self, device: KernelDevice, read_gauges: Callable[[], dict[str, Any]]) -> None:
        self._products, self._memory = Products(device), MemoryWalk(device)
        self._read_gauges = read_gauges
        self._burst = 1
        self._done, self._busy_seconds = 0, 0.0
        self._gauges: dict[str, Any] = {}
        self._started = time.monotonic()
        self._timeline: list[Interval] = []
        self.turns = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def turn(self) -> None:
        started = time.perf_counter()
        self._products.enqueue(self._burst)
        self._gauges = self._gauges or self._read_gauges()  # While the device is at work.
        self._products.verify()
        seconds = time.perf_counter() - started
        self._done += self._burst
        self._busy_seconds += seconds
        fitting = int(self._burst * _BURST_SECONDS / seconds)
        self._burst = max(1, min(fitting, 4 * self._burst, _LONGEST_BURST))
        for _ in range(math.ceil(self._memory.blocks / _BURSTS_A_SWEEP)):
            self._memory.step()
        self.turns += 1

    def finish_sweep(self) -> None:
        """Verify every block once more, so that none is written and never read."""
        for _ in range(self._memory.blocks):
            self._memory.step()

    def close_interval(self) -> None:
        if self._done:
            rate = self._done * self._products.problem.flops / 1e9 / self._busy_seconds
            facts = {"seconds": round(self.seconds, 1), "gflops": float(f"{rate:.4g}")}
            self._timeline.append(msgspec.convert(self._gauges | facts, Interval))
        self._done, self._busy_seconds, self._gauges = 0, 0.0, {}
        sweeps = self._memory.steps // self._memory.blocks
        note("memory", f"{self._memory.nbytes / 2**20:,.0f} MiB, verified {sweeps} times")
        note(TIMELINE, self._timeline)


if minutes := suite_options().soak or 0.0:

    @clause("Results and memory stay right under sustained load")
    @made_of(SOAK, *GEMM_CONTENT)
    def test_soak(device: KernelDevice) -> None:
        """Each turn is a call of one sub-case, so that the watchdog times a turn, not the soak."""
        module = device.backend.telemetry
        with import_module(module).monitor(device.identity) if module else nullcontext() as gauges:
            soak = Soak(device, gauges.reading if gauges else dict)
            for interval in range(1, _INTERVALS + 1):
                while soak.seconds < 60 * minutes * interval / _INTERVALS:
                    before = soak.turns
                    sub_case("load", soak.turn)
                    if soak.turns == before:  # It failed, here or in an earlier worker.
                        soak.close_interval()
                        return
                soak.close_interval()
            sub_case("load", soak.finish_sweep)
            soak.close_interval()
