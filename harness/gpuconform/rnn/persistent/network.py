"""A network whose steps all run in one cooperative kernel, where the layer and the GPU allow it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from gpuconform.backends.cuda.cooperative import enqueue_cooperative
from gpuconform.kernel import LocalMemory
from gpuconform.loader import Source
from gpuconform.rnn.attributes import Step, Variant
from gpuconform.rnn.cell import CellKernel
from gpuconform.rnn.device import DeviceEngine, cell_source, recipe
from gpuconform.rnn.engine import Call
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.persistent.tiling import Tiling, best_tiling, serves
from gpuconform.rnn.recurrence import recurrence_of
from gpuconform.rnn.sequence import Form, StepwiseNetwork

KERNEL_NAME = "rnn_sequence"
_CACHE_LINE = 128


def sequence_source(step: Step, variant: Variant, tiling: Tiling, *, specialised: bool) -> Source:
    own = Source.from_fixture("pipelined/product.h", "pipelined/sequence.cu", **tiling.defines)
    return Source(f"{cell_source(step, variant, specialised=specialised).text}\n{own.text}")


class PersistentNetwork(StepwiseNetwork):
    """Float64, a GRU with two products in a step, and other devices go step by step."""

    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        super().__init__(kernel, layer)
        self._engine = engine = cast(DeviceEngine, kernel.engine)
        bias, _, (stage, *others) = recurrence_of(layer)
        self._step, self._gates = stage.step, stage.weights.shape[1] // layer.width
        self._constants: list[Any] = []
        if serves(engine.hardware) and layer.attributes.dtype == np.float32 and not others:
            by_unit = stage.weights.reshape(layer.width, self._gates, layer.width).T
            lines = np.ascontiguousarray(by_unit).reshape(-1, layer.width)
            self._constants = [engine.upload(lines), engine.upload(bias.reshape(1, -1))]

    def calls(self, form: Form, inputs: Any, states: list[Any]) -> Iterator[Call]:
        engine, width, variant = self._engine, self.layer.width, self.layer.attributes.variant
        tiling = self._constants and best_tiling(engine.hardware, self._gates, width, form.batch)
        if not tiling:
            yield from super().calls(form, inputs, states)
            return
        projected = engine.empty(form.steps * form.batch, self._gates * width, variant.dtype)
        yield cast(Any, self._project_inputs)(inputs, projected, beta=0)

        launch = tiling.launch(width, form.batch)
        arrivals = engine.device.allocate(_CACHE_LINE * launch.blocks.y)
        yield partial(arrivals.fill, bytes(4))

        source = sequence_source(self._step, variant, tiling, specialised=engine.specialises)
        kernel = engine.own_kernel(source, KERNEL_NAME)
        matrices = (*self._constants, self._peephole, projected, states[0], states[-1])
        kernel.set_arguments(
            *(matrix.buffer for matrix in matrices),
            arrivals,
            *map(np.int32, (width, form.batch, form.steps, form.from_rest)),
            np.array(recipe(self._step, variant), np.int32),
            LocalMemory(tiling.shared_bytes(width)),
        )
        yield partial(enqueue_cooperative, kernel, launch)
