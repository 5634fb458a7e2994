"""The host's cell steps, and the threads that its sequences share."""

from concurrent.futures import ThreadPoolExecutor

from numba import config

from gpuconform.rnn.attributes import Step, Variant, positive
from gpuconform.rnn.engine import ArrayEngine, Choice
from gpuconform.rnn.host.cells import CompiledStep
from gpuconform.rnn.host.vectors import vector_bytes


class NumbaEngine(ArrayEngine):
    """A lone step runs on the calling thread, and a sequence on up to `threads`."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = positive("threads", config.NUMBA_NUM_THREADS if threads is None else threads)
        self.choice = Choice("numba", f"the host has {8 * vector_bytes()}-bit vectors")
        self.helpers = ThreadPoolExecutor(max(self.threads - 1, 1), "gpuconform-rnn")

    def compile(self, step: Step, variant: Variant) -> CompiledStep:
        return CompiledStep(step, variant)
