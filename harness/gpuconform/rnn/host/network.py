"""Sequences on the host: weights laid out strip by strip, and a team of threads."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, cast

import numpy as np

from gpuconform.device import divide_ceil
from gpuconform.rnn.arrays import State
from gpuconform.rnn.attributes import Array, Step
from gpuconform.rnn.cell import CellKernel
from gpuconform.rnn.engine import Call
from gpuconform.rnn.host.cells import CompiledStep, step_width
from gpuconform.rnn.host.engine import NumbaEngine
from gpuconform.rnn.host.phases import BETWEEN_STAGES, HIDDEN, PHASE, Phase, sequence_function
from gpuconform.rnn.host.projection import panel_width
from gpuconform.rnn.host.team import new_board
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.recurrence import recurrence_of
from gpuconform.rnn.sequence import Form, Network

# The inputs are projected this many rows at a time, so that their gates stay in the cache.
CHUNK_ROWS = 384
# Below this many operations, waking a second thread costs more than it saves.
PARALLEL_FLOPS = 1 << 23


class FusedNetwork(Network):
    """Runs each cell step as the last pass of its product, with no Python in between."""

    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        super().__init__(kernel, layer)
        self._engine = cast(NumbaEngine, kernel.engine)
        self._dtype = layer.attributes.dtype
        self._units = step_width(self._dtype)
        self._strips = divide_ceil(layer.width, self._units)
        bias, self._from_rest, self._stages = recurrence_of(layer)
        self._blocks = len(bias) // layer.width
        unread = layer.bias
        peephole = unread if layer.peephole is None else layer.peephole
        matrices = layer.input_weights, *(stage.weights for stage in self._stages)
        panels = [self._panels(weights) for weights in matrices]
        self._starts = list(accumulate(map(len, panels[:-1])))
        self._weights = [
            *(self._by_strip(row[None])[:, 0] for row in (bias, peephole)),
            self._engine.upload(np.concatenate(panels)[None]),
        ]
        self._schedules: dict[Form, tuple[Array, Array, Any]] = {}

    def run(self, inputs: Array, initial: State | None = None) -> State:
        """The inputs are read where they lie, and the states written where they are returned."""
        form = self._checked_form(inputs, initial)
        states = self.empty_states(form)
        self.write_initial(form, states, initial)
        self._execute(form, inputs.reshape(-1, self.layer.inputs), states)
        return State(*(each[form.batch :].reshape(form.steps, form.batch, -1) for each in states))

    def calls(self, form: Form, inputs: Array, states: list[Array]) -> Iterator[Call]:
        yield partial(self._execute, form, inputs, states)

    def _execute(self, form: Form, inputs: Array, states: list[Array]) -> None:
        is_large = self.layer.flops(form.steps, form.batch) >= PARALLEL_FLOPS
        threads = min(self._engine.threads, self._strips) if is_large else 1
        with self._lock:
            if form not in self._schedules:
                self._schedules = {form: self._schedule(form)}
            between, gates, phases = self._schedules[form]
            matrices = inputs, states[0], states[-1], between, gates, *self._weights
            function = sequence_function(self._dtype)
            work = partial(function, *matrices, phases, new_board(self._strips), threads)
            for thread in range(1, threads):
                self._engine.helpers.submit(work, thread)
            work(0)

    def _schedule(self, form: Form) -> tuple[Array, Array, Any]:
        """Room for the state between two stages and for a chunk's gates, and the phases."""
        steps = divide_ceil(form.steps, divide_ceil(form.steps * form.batch, CHUNK_ROWS))
        phases: list[Phase] = []
        for start in range(0, form.steps, steps):
            times = range(start, min(start + steps, form.steps))
            phases += self._input_phases(Phase(start * form.batch, len(times) * form.batch, 0))
            for time in times:
                phases += self._step_phases(form, time, (time - start) * form.batch)
        empty = partial(self._engine.empty, dtype=self._dtype)
        gates = empty(self._strips * steps * form.batch, self._blocks * self._units)
        return empty(form.batch, self.layer.width), gates, np.array(phases, PHASE)

    def _input_phases(self, chunk: Phase) -> Iterator[Phase]:
        """A block that the inputs do not reach gets its bias from a product of no depth."""
        reached = len(self.layer.bias) // self.layer.width
        if unreached := self._blocks - reached:
            yield chunk._replace(blocks=unreached)
        yield chunk._replace(depth=self.layer.inputs, first_block=unreached, blocks=reached)

    def _step_phases(self, form: Form, time: int, gates_row: int) -> Iterator[Phase]:
        """Steps sweep in opposite directions, so that each begins with what the cache holds."""
        now = Phase(time * form.batch, form.batch, gates_row, direction=1 if time % 2 else -1)
        if time == 0 and form.from_rest:
            yield now._replace(step=self._address(self._from_rest))
            return
        for stage, start in zip(self._stages, self._starts, strict=True):
            yield now._replace(
                source=HIDDEN if stage is self._stages[0] else BETWEEN_STAGES,
                depth=self.layer.width,
                weights=start,
                first_block=stage.first_block,
                blocks=stage.weights.shape[1] // self.layer.width,
                step=self._address(stage.step),
                target=HIDDEN if stage is self._stages[-1] else BETWEEN_STAGES,
            )

    def _address(self, step: Step) -> int:
        return cast(CompiledStep, self.kernel.binder(step)).address

    def _by_strip(self, matrix: Array) -> Array:
        """Give each strip its columns of every block, side by side. Zeros follow the last's."""
        blocks = matrix.reshape(len(matrix), -1, self.layer.width)
        strips = np.zeros((self._strips, len(matrix), blocks.shape[1] * self._units), self._dtype)
        for strip, start in zip(strips, range(0, self.layer.width, self._units), strict=True):
            columns = blocks[..., start : start + self._units].reshape(len(matrix), -1)
            strip[:, : columns.shape[1]] = columns
        return strips

    def _panels(self, weights: Array) -> Array:
        """Lay out one panel of columns after another, in the order that a tile reads it."""
        depth, width = len(weights), panel_width(self._dtype)
        panels = self._by_strip(weights).reshape(self._strips, depth, -1, width)
        return panels.swapaxes(1, 2).ravel()
