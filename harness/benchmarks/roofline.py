"""The host's peaks of arithmetic and bandwidth, measured with loops that do nothing else."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.core import cgutils

from gpuconform.rnn.host.native import emitted
from gpuconform.rnn.host.vectors import INDEX, Emitter, MatrixArgument, Vector, lane_count
from gpuconform.rnn.reference import ReferenceEngine

FLOAT = np.dtype(np.float32)
CHAINS = 12  # Of multiply-adds: more than any core keeps in flight, and fewer than its registers.
STREAMS = 4  # One alone leaves a core's memory requests partly idle.
ROUNDS = 1_000_000
SWEPT_BYTES = 400_000_000
TRIES = 5
ENOUGH = 0.9
IMPOSSIBLE = 1.05  # Above this share, other work must have slowed the measurement of the peak.


@emitted
def _multiply_adds(_: Any, row: Any, rounds: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        emitter, matrix = Emitter(builder, FLOAT), MatrixArgument(context, builder, row, values[0])
        places = [matrix.address(INDEX(0), INDEX(at * emitter.lanes)) for at in range(CHAINS)]
        chains = [cgutils.alloca_once_value(builder, emitter.load(each).value) for each in places]
        with cgutils.for_range(builder, values[1]):
            for chain in chains:
                builder.store(
                    Vector(emitter, builder.load(chain)).multiply_add(0.5, 1).value, chain
                )
        for chain, place in zip(chains, places, strict=True):
            emitter.store(Vector(emitter, builder.load(chain)), place)

    return types.void(row, types.intp), emit


@emitted
def _sum_into(_: Any, total: Any, streams: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        emitter = Emitter(builder, FLOAT, 2)
        typed = zip(signature.args, values, strict=True)
        target, source = (MatrixArgument(context, builder, *each) for each in typed)
        zero = emitter.constant(0).value
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(STREAMS)]
        steps = INDEX(0), source.columns, INDEX(emitter.lanes)
        with cgutils.for_range_slice(builder, *steps) as (column, _):
            for row, place in enumerate(sums):
                loaded = emitter.load(source.address(INDEX(row), column))
                builder.store(builder.fadd(builder.load(place), loaded.value), place)
        for row, place in enumerate(sums):
            address = target.address(INDEX(row), INDEX(0))
            emitter.store(emitter.load(address) + Vector(emitter, builder.load(place)), address)

    return types.void(total, streams), emit


@njit(nogil=True)
def _compute(row: Any) -> None:
    _multiply_adds(row, ROUNDS)


@njit(nogil=True)
def _sweep(total: Any, pieces: Any, sweeps: int, turning: bool) -> None:
    for sweep in range(sweeps):
        for index in range(len(pieces)):
            _sum_into(total, pieces[-1 - index if turning and sweep % 2 else index])


def _best_seconds(threads: int, prepare: Callable[[], Callable[[], None]]) -> float:
    """Each thread gets work of its own, and all run at once."""
    works, times = [prepare() for _ in range(threads)], []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(TRIES):
            started = time.perf_counter()
            others = [pool.submit(work) for work in works[1:]]
            works[0]()
            for other in others:
                other.result()
            times.append(time.perf_counter() - started)
    return min(times)


def _ones(rows: int, columns: int) -> Any:
    return ReferenceEngine().upload(np.ones((rows, columns), FLOAT))


class Roofline:
    """Peaks on so many threads. The clock wanders, so each keeps the highest that it has seen."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._flops = 0.0
        self._bandwidths: dict[tuple[int, bool], float] = {}

    def flops(self, itemsize: int = FLOAT.itemsize) -> float:
        """Operations a second. A vector holds half as many doubles."""
        lanes = CHAINS * lane_count(FLOAT)
        seconds = _best_seconds(self.threads, lambda: partial(_compute, _ones(1, lanes)))
        self._flops = max(self._flops, 2 * lanes * ROUNDS * self.threads / seconds)
        return self._flops * FLOAT.itemsize / itemsize

    def bandwidth(self, size: int, *, turning: bool = False) -> float:
        """Bytes a second, when `size` bytes are read again and again from wherever they fit.

        `turning` reverses every other sweep, which then begins with what the caches hold.
        """
        piece = min(1 << 18, 1 << (size // self.threads // 16).bit_length())
        pieces = size // self.threads // piece
        sweeps = max(2, SWEPT_BYTES // size)

        def prepare() -> Callable[[], None]:
            data = _ones(pieces, piece // FLOAT.itemsize).reshape(pieces, STREAMS, -1)
            return partial(_sweep, _ones(STREAMS, 2 * lane_count(FLOAT)), data, sweeps, turning)

        rate = self.threads * pieces * piece * sweeps / _best_seconds(self.threads, prepare)
        self._bandwidths[size, turning] = max(self._bandwidths.get((size, turning), 0), rate)
        return self._bandwidths[size, turning]


class Floor(NamedTuple):
    """The least seconds that some work could take, by each of the two peaks."""

    arithmetic: float
    bandwidth: float

    def share(self, seconds: float) -> float:
        return max(self) / seconds

    def describe(self, seconds: float) -> str:
        binding = "arithmetic" if self.arithmetic >= self.bandwidth else "bandwidth"
        doubt = " (disturbed)" if self.share(seconds) > IMPOSSIBLE else ""
        return f"{self.share(seconds):.0%} of {binding}{doubt}"


def meets(what: str, ratio: float, target: float, share: float | None = None) -> bool:
    """Print a figure with its standing. Near the peak, no code can do much better."""
    at_limit = share is not None and ENOUGH <= share <= IMPOSSIBLE
    missed = "missed at the machine's limit" if at_limit else "MISSED"
    standing = "met" if ratio >= target else missed
    of_peak = "" if share is None else f", at {share:.0%} of the peak"
    print(f"\n{what}: **{ratio:.2f}** (target {target}, {standing}){of_peak}", flush=True)
    return ratio >= target or at_limit
