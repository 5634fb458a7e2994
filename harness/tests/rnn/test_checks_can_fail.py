"""The rnn checks, on a device kernel or an engine with one fault each."""

from dataclasses import replace

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform.rnn import KernelPool, Step, device
from gpuconform.rnn.reference import ReferenceEngine
from gpuconform_suite.rnn import test_sequences as sequences
from gpuconform_suite.rnn import test_steps as steps
from gpuconform_suite.shared.rnn.cases import SequenceCase, StepCase
from gpuconform_suite.shared.rnn.verify import GuardedEngine, step_bounds

LSTM = (Step.LSTM_NEXT, "float32", StepCase(70, 3))
SEQUENCE = ("gru", "float32", SequenceCase(20, 9, 3, 6))


def body(check):
    return check.hypothesis.inner_test


@pytest.mark.parametrize(
    ("check", "arguments", "right", "wrong"),
    [
        (steps.test_step_is_within_bounds, LSTM, "exp(-x)", "exp(-x) * 1.00002f"),
        (steps.test_step_is_within_bounds, LSTM, "column >= width", "column > width"),
        (steps.test_step_is_within_bounds, LSTM, "column >= width", "column >= (width & ~7)"),
        (
            steps.test_step_is_within_bounds,
            (Step.GRU_PART1, "float64", StepCase(70, 3)),
            "exp(-x)",
            "exp((float)-x)",
        ),
        (steps.test_activations_saturate_at_the_clamps, LSTM, "x < SIGMOID_MIN ?", "0 ?"),
        (steps.test_nan_and_infinity_propagate, LSTM, "x > SIGMOID_MAX ?", "!(x <= SIGMOID_MAX) ?"),
        (
            steps.test_first_step_equals_later_step_from_zero,
            (Step.LSTM_FIRST, *LSTM),
            "real kept = 0;",
            "real kept = 1e-4f;",
        ),
        (
            steps.test_batch_rows_are_independent,
            LSTM,
            "g = gates[0]",
            "g = gates[0] + 0 * gates[get_group_id(0) == 0 ? 4 * width : 0]",
        ),
    ],
)
def test_a_faulty_kernel_fails(opencl, monkeypatch, check, arguments, right, wrong):
    body(check)(opencl, *arguments)
    sound_source = device.cell_source

    def faulty_source(*args, **kwargs):
        source = sound_source(*args, **kwargs)
        assert right in source.text
        return replace(source, text=source.text.replace(right, wrong))

    monkeypatch.setattr(device, "cell_source", faulty_source)
    pool = KernelPool(GuardedEngine(opencl, specialise=False))
    monkeypatch.setattr(steps, "guarded_pool", lambda _: pool)
    with pytest.raises(NonconformanceError):
        body(check)(opencl, *arguments)


class FaultyProjections(ReferenceEngine):
    def __init__(self, spoil):
        super().__init__()
        self.spoil = spoil

    def projection(self, weights):
        return lambda x, target: lambda: np.add(target, self.spoil(x) @ weights, out=target)


def ten_bits(x):
    return x.astype(np.float16).astype(x.dtype)


def leaking_rows(x):
    return x + 0 * np.roll(x, 1, axis=0)


def jitter(x, rng=np.random.default_rng(0)):  # noqa: B008
    return np.where(rng.random(x.shape) < 0.01, np.nextafter(x, np.inf), x)


@pytest.mark.parametrize(
    ("check", "arguments", "spoil"),
    [
        (body(sequences.test_sequence_is_within_bounds), SEQUENCE, ten_bits),
        (body(sequences.test_sequence_is_within_bounds), SEQUENCE, lambda x: x * np.nan),
        (body(sequences.test_sequences_in_a_batch_are_independent), SEQUENCE, leaking_rows),
        (sequences.test_long_sequence_is_within_bounds, ("lstm", "float32"), ten_bits),
        (sequences.test_long_sequence_repeats_bit_for_bit, ("lstm", "float32"), jitter),
    ],
)
def test_a_faulty_projection_fails(opencl, monkeypatch, check, arguments, spoil):
    monkeypatch.setattr(sequences, "guarded_pool", lambda _: KernelPool.reference())
    check(opencl, *arguments)
    monkeypatch.setattr(sequences, "guarded_pool", lambda _: KernelPool(FaultyProjections(spoil)))
    with pytest.raises(NonconformanceError):
        check(opencl, *arguments)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bounds_are_a_few_dozen_ulps(dtype):
    hidden, _ = step_bounds(StepCase(500, 8).inputs(Step.LSTM_NEXT, dtype))
    assert hidden.error.max() < 64 * np.finfo(dtype).eps
