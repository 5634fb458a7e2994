"""A cell kernel: validated time steps on host arrays, whichever engine runs them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuconform.rnn.arrays import State, checked, checked_state
from gpuconform.rnn.attributes import Array, Attributes, RnnError, Step, Variant
from gpuconform.rnn.engine import Call, Choice, Engine, Operands

Binder = Callable[[Operands[Any]], Call]


class BoundStep(NamedTuple):
    """Each `call()` runs the step into `out`."""

    call: Call
    out: State


class CellKernel:
    """The steps of one set of attributes. Get one from a `KernelPool`."""

    def __init__(
        self, attributes: Attributes, engine: Engine[Any], code: Callable[[Step, Variant], Binder]
    ) -> None:
        self.attributes = attributes
        self.engine = engine
        self._code = code

    @property
    def choice(self) -> Choice:
        return self.engine.choice

    def binder(self, step: Step) -> Binder:
        """The step's code, to bind to the engine's own matrices, without validation."""
        return self._code(step, self.attributes.variant)

    def run(
        self,
        step: Step,
        gates: Array,
        previous: Array | None = None,
        peephole: Array | None = None,
        *,
        out: State | None = None,
    ) -> State:
        """Run one step on a batch, one row per sample, and leave the inputs as they were.

        `previous` is the cell state of an LSTM and the hidden state of a GRU. It may also be one
        of the arrays in `out`, to update a state in place.
        """
        bound = self.bind(step, gates, previous, peephole, out=out)
        bound.call()
        return bound.out

    def bind(
        self,
        step: Step,
        gates: Array,
        previous: Array | None = None,
        peephole: Array | None = None,
        *,
        out: State | None = None,
    ) -> BoundStep:
        """Validate once, for a loop that runs the step on whatever these arrays then hold."""
        width, variant = self.attributes.width, self.attributes.variant
        dtype = variant.dtype
        if not isinstance(step, Step) or step.is_lstm != variant.is_lstm:
            raise RnnError(f"{step!r} is not a Step of this {self.attributes.kind} kernel")
        checked("gates", gates, dtype, ("batch", step.blocks * width))
        shape = (len(gates), width)
        previous = self._optional("previous", previous, shape, wanted=not step.is_first)
        peephole = self._optional("peephole", peephole, (3 * width,), wanted=variant.peephole)
        if out is None:
            out = State(np.empty(shape, dtype), np.empty(shape, dtype) if step.is_lstm else None)
        else:
            checked_state("out", out, dtype, shape, lstm=step.is_lstm)
            _require_separate(out, gates, previous, peephole)
        operands = Operands(
            gates,
            gates if previous is None else previous,
            gates if peephole is None else peephole.reshape(1, -1),
            out.hidden,
            out.hidden if out.cell is None else out.cell,
        )
        return BoundStep(self.engine.bind_arrays(self.binder(step), operands), out)

    def _optional(
        self, name: str, array: Array | None, shape: tuple[int, ...], *, wanted: bool
    ) -> Array | None:
        if wanted:
            return checked(name, array, self.attributes.dtype, shape)
        if array is not None:
            raise RnnError(f"{name} was given, but this step does not read it ({self.attributes})")
        return None


def _require_separate(
    out: State, gates: Array, previous: Array | None, peephole: Array | None
) -> None:
    """An output that overlaps an input would give results that depend on the order of work."""
    for target, sibling in ((out.hidden, out.cell), (out.cell, None)):
        if target is None:
            continue
        if not target.flags.writeable:
            raise RnnError("out must be writable")
        others = (gates, peephole, sibling, None if previous is target else previous)
        if any(other is not None and np.may_share_memory(target, other) for other in others):
            raise RnnError("out overlaps another array; only `previous` itself may be an output")
