"""The Numba implementation. Importing this package imports Numba."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import cycle

from numba import config

from gpuconform.rnn.attributes import Array, Step, Variant, positive
from gpuconform.rnn.engine import ArrayEngine, Call, Choice, Operands
from gpuconform.rnn.host.cells import compile_step
from gpuconform.rnn.host.projection import pack, panel_width, parallel_product, serial_product
from gpuconform.rnn.host.vectors import vector_bytes

# Below this many weights, waking a second thread costs more than it saves.
PARALLEL_WEIGHTS = 1 << 16
# Numba's fallback threading layer aborts the process when two threads enter it at once.
_PARALLEL_REGION = threading.Lock()


class NumbaEngine(ArrayEngine):
    """Vectorised cell steps on the calling thread, and projections on up to `threads`."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = positive("threads", config.NUMBA_NUM_THREADS if threads is None else threads)
        self.choice = Choice("numba", f"the host has {8 * vector_bytes()}-bit vectors")

    def compile(self, step: Step, variant: Variant) -> Callable[[Operands[Array]], Call]:
        function = compile_step(step, variant)
        return lambda operands: partial(function, *operands)

    def projection(self, weights: Array) -> Callable[[Array, Array], Call]:
        depth, columns = weights.shape
        width = panel_width(weights.dtype)
        packed = self.empty(-(-columns // width), depth * width, weights.dtype)
        pack(weights, packed)
        # Successive steps sweep the weights in opposite directions, so that each begins with
        # those that the last one left in the cache.
        if self.threads == 1 or weights.size < PARALLEL_WEIGHTS:
            serial, sweeps = (
                serial_product(weights.dtype),
                cycle([(0, len(packed)), (len(packed), 0)]),
            )
            return lambda source, target: partial(serial, source, packed, target, *next(sweeps))
        parallel, directions = parallel_product(weights.dtype), cycle([1, -1])

        def multiply(source: Array, target: Array, direction: int) -> None:
            with _PARALLEL_REGION:
                parallel(source, packed, target, direction * self.threads)

        return lambda source, target: partial(multiply, source, target, next(directions))
