"""Whole batched sequences, written once for every engine.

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

ALL = slice(None)


class Moment(NamedTuple):
    """The matrices of one time step."""

    gates: Any
    previous_hidden: Any
    previous_cell: Any
    hidden: Any
    cell: Any


class Network(ABC):
    """A layer whose weights an engine holds. Get one from `KernelPool.load`."""

    def __init__(self, kernel: CellKernel, layer: Layer, bias: Array) -> None:
        self.kernel = kernel
        self.layer = layer
        self.bias = bias.copy()
        self.project_inputs = kernel.engine.projection(layer.input_weights)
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
        layer, attributes = self.layer, self.layer.attributes
        checked("inputs", inputs, attributes.dtype, ("steps", "batch", layer.inputs))
        steps, batch, _ = inputs.shape
        if initial is not None:
            lstm = attributes.variant.is_lstm
            checked_state("initial", initial, attributes.dtype, (batch, layer.width), lstm=lstm)
        form = Form(steps, batch, from_rest=initial is None)
        if self._plan is None or self._plan.form != form:
            self._plan = Plan(self, form)
        self._plan.write(inputs, initial)
        return self._plan

    @abstractmethod
    def first_step(self, now: Moment) -> Iterator[Call]:
        """The calls of a step with no state before it."""

    @abstractmethod
    def later_step(self, now: Moment) -> Iterator[Call]: ...


class LstmNetwork(Network):
    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        super().__init__(kernel, layer, layer.bias)
        self._recur = kernel.engine.projection(layer.recurrent_weights)
        unread = layer.bias
        peephole = unread if layer.peephole is None else layer.peephole
        self._peephole = kernel.engine.upload(peephole.reshape(1, -1))

    def first_step(self, now: Moment) -> Iterator[Call]:
        yield self._bind(Step.LSTM_FIRST, now)

    def later_step(self, now: Moment) -> Iterator[Call]:
        yield self._recur(now.previous_hidden, now.gates)
        yield self._bind(Step.LSTM_NEXT, now)

    def _bind(self, step: Step, now: Moment) -> Call:
        operands = Operands(now.gates, now.previous_cell, self._peephole, now.hidden, now.cell)
        return self.kernel.binder(step)(operands)


class GruNetwork(Network):
    """The reset gate scales the state before the candidate's recurrent matrix."""

    def __init__(self, kernel: CellKernel, layer: Layer) -> None:
        super().__init__(kernel, layer, layer.bias)
        self._split = 2 * layer.width
        self._recur_gates = kernel.engine.projection(layer.recurrent_weights[:, : self._split])
        self._recur_candidate = kernel.engine.projection(layer.recurrent_weights[:, self._split :])

    def first_step(self, now: Moment) -> Iterator[Call]:
        yield _bind_gru(self.kernel, Step.GRU_FIRST, now)

    def later_step(self, now: Moment) -> Iterator[Call]:
        yield self._recur_gates(now.previous_hidden, now.gates[ALL, : self._split])
        yield _bind_gru(self.kernel, Step.GRU_PART1, now)
        yield self._recur_candidate(now.hidden, now.gates[ALL, self._split :])
        yield _bind_gru(self.kernel, Step.GRU_PART2, now)


class ResetAfterGruNetwork(Network):
    """Gates are [q, u, r, s], with q the candidate's recurrent part.

    In that order the recurrent product fills the first three blocks and the input product the
    last three, so a step needs one product and one kernel.
    """

    def __init__(self, kernel: CellKernel, layer: Layer, candidate_bias: Array) -> None:
        super().__init__(kernel, layer, np.concatenate([candidate_bias, layer.bias]))
        self._recur = kernel.engine.projection(np.roll(layer.recurrent_weights, layer.width, 1))

    def first_step(self, now: Moment) -> Iterator[Call]:
        # Not GRU_FIRST: the reset gate still scales the candidate's recurrent bias.
        yield _bind_gru(self.kernel, Step.GRU_RESET_AFTER, now)

    def later_step(self, now: Moment) -> Iterator[Call]:
        yield self._recur(now.previous_hidden, now.gates[ALL, : 3 * self.layer.width])
        yield _bind_gru(self.kernel, Step.GRU_RESET_AFTER, now)


def _bind_gru(kernel: CellKernel, step: Step, now: Moment) -> Call:
    operands = Operands(now.gates, now.previous_hidden, now.gates, now.hidden, now.hidden)
    return kernel.binder(step)(operands)


def load_network(kernel: CellKernel, layer: Layer) -> Network:
    if layer.attributes.variant.is_lstm:
        return LstmNetwork(kernel, layer)
    if layer.reset_after_bias is None:
        return GruNetwork(kernel, layer)
    return ResetAfterGruNetwork(kernel, layer, layer.reset_after_bias)


class Form(NamedTuple):
    """What decides a sequence's buffers and calls."""

    steps: int
    batch: int
    from_rest: bool


class Plan:
    """The buffers and bound calls of one form of sequence."""

    def __init__(self, network: Network, form: Form) -> None:
        layer, engine = network.layer, network.kernel.engine
        dtype, rows = layer.attributes.dtype, form.steps * form.batch
        self.form = form
        self._engine = engine
        self._rest = np.zeros((form.batch, layer.width), dtype)
        self._inputs = engine.empty(rows, layer.inputs, dtype)
        self._gates = engine.empty(rows, len(network.bias), dtype)
        # Hidden states, then an LSTM's cell states. Each starts with the state before step 0.
        self._states = [
            engine.empty(form.batch + rows, layer.width, dtype)
            for _ in range(1 + layer.attributes.variant.is_lstm)
        ]
        self._calls = [
            engine.broadcast(network.bias, self._gates),
            network.project_inputs(self._inputs, self._gates[ALL, -len(layer.bias) :]),
        ]
        for time in range(form.steps):
            calls = network.first_step if time == 0 and form.from_rest else network.later_step
            self._calls.extend(calls(self._moment(time)))

    def write(self, inputs: Array, initial: State | None) -> None:
        self._engine.write(self._inputs, inputs.reshape(-1, inputs.shape[-1]))
        for states, values in zip(self._states, initial or (None, None), strict=False):
            self._engine.write(self._at(states, 0), self._rest if values is None else values)

    def execute(self) -> None:
        """Run every step. On a device this only enqueues."""
        for call in self._calls:
            call()

    def result(self) -> State:
        steps, batch, _ = self.form
        produced = (self._engine.read(states[batch:, ALL]) for states in self._states)
        return State(*(values.reshape(steps, batch, -1) for values in produced))

    def _moment(self, time: int) -> Moment:
        hidden, cell = self._states[0], self._states[-1]
        before = self._at(hidden, time), self._at(cell, time)
        after = self._at(hidden, time + 1), self._at(cell, time + 1)
        return Moment(self._at(self._gates, time), *before, *after)

    def _at(self, matrix: Any, time: int) -> Any:
        return matrix[time * self.form.batch : (time + 1) * self.form.batch, ALL]
