"""Running RNN kernels between guards, and judging what they return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from gpuconform.backends import Device, KernelDevice
from gpuconform.checks import Guarded, assert_exact, assert_within
from gpuconform.checks.guarded import require_intact
from gpuconform.guards import Fenced
from gpuconform.rnn import KernelPool, State
from gpuconform.rnn.attributes import Array, FloatType
from gpuconform.rnn.bounds import Bounded, expected_sequence, expected_step
from gpuconform.rnn.device import DeviceEngine, DeviceMatrix
from gpuconform.rnn.persistent import PersistentNetwork
from gpuconform_suite.shared.rnn.cases import SequenceInputs, StepInputs

# Bytes: more than the widest run of vectors that the host stores at once.
HOST_GUARD = 1024


@dataclass(frozen=True)
class GuardedMatrix(DeviceMatrix):
    guarded: Guarded


class GuardedEngine(DeviceEngine):
    """Every matrix starts poisoned, and reading one inspects its guards."""

    def empty(self, rows: int, columns: int, dtype: FloatType) -> DeviceMatrix:
        guarded = Guarded(self.device, dtype, (rows, columns))
        return GuardedMatrix(guarded.buffer, dtype, columns, range(rows), range(columns), guarded)

    def read(self, source: DeviceMatrix) -> Array:
        return cast(GuardedMatrix, source).guarded.read()[source.rows.start : source.rows.stop]


@cache
def guarded_pool(device: Device, *, specialise: bool = False) -> KernelPool:
    """Drawn attributes reach a device as data, since builds are what a check costs."""
    if isinstance(device, KernelDevice):
        return KernelPool(GuardedEngine(device, specialise=specialise), PersistentNetwork)
    return KernelPool.host(threads=1)


def run_step(pool: KernelPool, inputs: StepInputs) -> State:
    """Run into poisoned host arrays that have a guard on either side."""
    attributes = inputs.attributes
    shape = len(inputs.gates), attributes.width
    fenced = [Fenced(attributes.dtype, shape, HOST_GUARD) for _ in range(1 + inputs.step.is_lstm)]
    out = State(*(each.array for each in fenced))
    pool.get(attributes).run(inputs.step, *inputs.arrays, out=out)
    return State(*map(require_intact, fenced))


def named(state: State) -> Iterator[tuple[str, Array]]:
    for name, values in zip(state._fields, state, strict=True):
        if values is not None:
            yield f"the {name} state", values


def step_bounds(inputs: StepInputs) -> Sequence[Bounded]:
    return expected_step(inputs.step, inputs.attributes.variant, *inputs.arrays)


def assert_step(state: State, inputs: StepInputs) -> None:
    blocks = np.split(inputs.gates, inputs.step.blocks, axis=1)
    operands = {f"gate block {index}": block for index, block in enumerate(blocks)}
    if inputs.previous is not None:
        operands["previous"] = inputs.previous
    for (name, actual), expected in zip(named(state), step_bounds(inputs), strict=True):
        wanted = np.where(np.isinf(expected.error), actual, expected.value)
        assert_within(actual, wanted, expected.error, name, operands)


def assert_sequence(states: State, sequence: SequenceInputs) -> None:
    """Inputs are finite, so no result is left open: a NaN fails at the step that made it."""
    bounds = expected_sequence(*sequence, states)
    for (name, actual), expected in zip(named(states), bounds, strict=True):
        wanted = np.where(np.isfinite(actual), expected.value, 0)
        assert_within(actual, wanted, expected.error, name)


def assert_same_bits(actual: State, expected: State, why: str) -> None:
    for (name, values), (_, wanted) in zip(named(actual), named(expected), strict=True):
        assert_exact(values, wanted, f"{name} {why}")
