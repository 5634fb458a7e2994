"""Whole batched sequences, for any engine.

The inputs of all steps are projected in one product. Each step then adds its recurrent
projection to its rows of gates and runs a cell kernel, all in the engine's own memory.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuconform.rnn.arrays import State, checked, checked_state
from gpuconform.rnn.attributes import Array, Step
from gpuconform.rnn.cell import CellKernel
from gpuconform.rnn.engine import Call, Operands
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.recurrence import recurrence_of

ALL = slice(None)


class Form(NamedTuple):
    """What decides a sequence's buffers and calls."""

    steps: int
    batch: int
    from_rest: bool

    def at(self, matrix: Any, time: int) -> Any:
        return matrix[time * self.batch : (time + 1) * self.batch, ALL]


class Network(ABC):
    """A layer whose weights an engine holds. Get one from `KernelPool.load`."""

    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        self.kernel = kernel
        self.layer = layer
        self._plan: Plan | None = None
        self._lock = threading.Lock()

    def run(self, inputs: Array, initial: State | None = None) -> State:
        """The state after every step, each (steps, batch, width), of time-major inputs."""
        with self._lock:
            plan = self.prepare(inputs, initial)
            plan.execute()
            return plan.result()

    def prepare(self, inputs: Array, initial: State | None = None) -> "Plan":
        """Validate and upload, for a caller that times the work alone.

        The plan is reused, and so overwritten, by the next sequence of the same shape.
        """
        form = self._checked_form(inputs, initial)
        if self._plan is None or self._plan.form != form:
            self._plan = Plan(self, form)
        self._plan.write(inputs, initial)
        return self._plan

    @abstractmethod
    def calls(self, form: Form, inputs: Any, states: list[Any]) -> Iterator[Call]:
        """Bind a sequence's work to its matrices."""

    def empty_states(self, form: Form) -> list[Any]:
        """Hidden states, then an LSTM's cell states. Each starts with the state before step 0."""
        attributes, rows = self.layer.attributes, (1 + form.steps) * form.batch
        return [
            self.kernel.engine.empty(rows, attributes.width, attributes.dtype)
            for _ in range(1 + attributes.variant.is_lstm)
        ]

    def write_initial(self, form: Form, states: list[Any], initial: State | None) -> None:
        rest = np.zeros((form.batch, self.layer.width), self.layer.attributes.dtype)
        for matrix, values in zip(states, initial or (None, None), strict=False):
            self.kernel.engine.write(form.at(matrix, 0), rest if values is None else values)

    def _checked_form(self, inputs: Array, initial: State | None) -> Form:
        layer, attributes = self.layer, self.layer.attributes
        checked("inputs", inputs, attributes.dtype, ("steps", "batch", layer.inputs))
        steps, batch, _ = inputs.shape
        if initial is not None:
            lstm = attributes.variant.is_lstm
            checked_state("initial", initial, attributes.dtype, (batch, layer.width), lstm=lstm)
        return Form(steps, batch, from_rest=initial is None)


class StepwiseNetwork(Network):
    """Makes one call of the engine for each product, and one for each cell step."""

    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        super().__init__(kernel, layer)
        engine, (bias, self._from_rest, self._stages) = kernel.engine, recurrence_of(layer)
        self._bias = bias.copy()
        self._project_inputs = engine.projection(layer.input_weights)
        self._products = [engine.projection(stage.weights) for stage in self._stages]
        unread = layer.bias
        peephole = unread if layer.peephole is None else layer.peephole
        self._peephole = engine.upload(peephole.reshape(1, -1))

    def calls(self, form: Form, inputs: Any, states: list[Any]) -> Iterator[Call]:
        layer, engine = self.layer, self.kernel.engine
        gates = engine.empty(form.steps * form.batch, len(self._bias), layer.attributes.dtype)
        yield engine.broadcast(self._bias, gates)
        yield self._project_inputs(inputs, gates[ALL, -len(layer.bias) :])
        hidden, cell = states[0], states[-1]
        for time in range(form.steps):
            after = form.at(hidden, time + 1), form.at(cell, time + 1)
            operands = Operands(form.at(gates, time), form.at(cell, time), self._peephole, *after)
            if time == 0 and form.from_rest:
                yield self._bind(self._from_rest, operands)
            else:
                yield from self._later_step(form.at(hidden, time), operands)

    def _later_step(self, source: Any, operands: Operands[Any]) -> Iterator[Call]:
        for stage, product in zip(self._stages, self._products, strict=True):
            start = stage.first_block * self.layer.width
            yield product(source, operands.gates[ALL, start : start + stage.weights.shape[1]])
            yield self._bind(stage.step, operands)
            source = operands.hidden

    def _bind(self, step: Step, operands: Operands[Any]) -> Call:
        return self.kernel.binder(step)(operands)


class Plan:
    """The buffers and bound calls of one form of sequence."""

    def __init__(self, network: Network, form: Form) -> None:
        layer, rows = network.layer, form.steps * form.batch
        self.form = form
        self._network = network
        self._engine = network.kernel.engine
        self._inputs = self._engine.empty(rows, layer.inputs, layer.attributes.dtype)
        self._states = network.empty_states(form)
        self._calls = list(network.calls(form, self._inputs, self._states))

    def write(self, inputs: Array, initial: State | None) -> None:
        self._engine.write(self._inputs, inputs.reshape(-1, inputs.shape[-1]))
        self._network.write_initial(self.form, self._states, initial)

    def execute(self) -> None:
        """Run every step. On a device this only enqueues."""
        for call in self._calls:
            call()

    def result(self) -> State:
        steps, batch, _ = self.form
        produced = (self._engine.read(states[batch:, ALL]) for states in self._states)
        return State(*(values.reshape(steps, batch, -1) for values in produced))
