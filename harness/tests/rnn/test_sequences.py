import threading
from dataclasses import replace

import numpy as np
import pytest

from gpuconform.gemm import Gemm, GemmProblem, types
from gpuconform.gemm.library import libraries_for
from gpuconform.rnn import KernelPool, RnnError, State
from gpuconform.rnn.device import DeviceEngine
from gpuconform_suite.shared.rnn.cases import FORMS, SequenceCase
from gpuconform_suite.shared.rnn.verify import assert_same_bits, assert_sequence


@pytest.mark.parametrize("form", FORMS)
def test_a_sequence_continues_from_a_state(pool, form):
    layer, inputs, _ = SequenceCase(21, 9, 3, 8).inputs(form, "float32")
    network = pool.load(layer)
    whole = network.run(inputs)
    middle = State(*(values[3] for values in whole if values is not None))
    network.run(inputs[:4])
    np.testing.assert_allclose(network.run(inputs[4:], middle).hidden, whole.hidden[4:], atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_host_tiles_cover_every_batch(host_pool, dtype):
    for batch in [*range(1, 14), 101]:
        sequence = SequenceCase(19, 5, batch, 2).inputs("gru", dtype)
        assert_sequence(host_pool.load(sequence.layer).run(sequence.inputs), sequence)


@pytest.mark.parametrize("width", [19, 64, 150])
def test_a_lone_row_gets_the_bits_that_it_has_in_a_batch(host_pool, width):
    layer, inputs, _ = SequenceCase(width, 30, 7, 4).inputs("lstm", "float32")
    network = host_pool.load(layer)
    alone = network.run(np.ascontiguousarray(inputs[:, :1])).hidden
    np.testing.assert_array_equal(alone, network.run(inputs).hidden[:, :1])


@pytest.fixture(scope="module")
def team_pool():
    return KernelPool.host(threads=3)


@pytest.mark.parametrize("form", ["lstm_peephole", "gru", "gru_reset_after"])
def test_host_threads_do_not_change_a_bit(team_pool, monkeypatch, form):
    """The width ends within a strip, and the steps within a chunk of inputs."""
    sequence = SequenceCase(277, 30, 13, 61, from_rest=False).inputs(form, "float32")
    network = team_pool.load(sequence.layer)
    threaded = network.run(sequence.inputs, sequence.initial)
    assert_sequence(threaded, sequence)
    monkeypatch.setattr(team_pool.engine, "threads", 1)
    assert_same_bits(threaded, network.run(sequence.inputs, sequence.initial), "on three threads")


def test_a_sequence_finishes_while_the_other_threads_are_busy(team_pool):
    sequence = SequenceCase(277, 30, 5, 9, from_rest=False).inputs("gru", "float32")
    released = threading.Event()
    for _ in range(2):
        team_pool.engine.helpers.submit(released.wait)
    try:
        states = team_pool.load(sequence.layer).run(sequence.inputs, sequence.initial)
    finally:
        released.set()
    assert_sequence(states, sequence)


def test_a_host_result_outlives_later_runs_and_equals_a_plan(host_pool):
    layer, inputs, _ = SequenceCase(21, 9, 3, 8).inputs("lstm", "float32")
    inputs.flags.writeable = False
    network = host_pool.load(layer)
    first, plan = network.run(inputs), network.prepare(inputs)
    network.run(-inputs)
    plan.execute()
    assert_same_bits(first, plan.result(), "through a plan")


@pytest.mark.parametrize("form", FORMS)
def test_device_steps_never_return_to_the_host(opencl, device_pool, monkeypatch, form):
    sequence = SequenceCase(21, 9, 3, 8).inputs(form, "float32")
    plan = device_pool.load(sequence.layer).prepare(sequence.inputs)
    buffer_type = type(opencl.allocate(1))
    with monkeypatch.context() as patch:
        for name in ("_read", "_write"):
            patch.setattr(buffer_type, name, lambda *_: pytest.fail("a transfer"))
        patch.setattr(opencl, "synchronize", lambda: pytest.fail("a wait"))
        plan.execute()
    assert_sequence(plan.result(), sequence)


def test_specialised_kernels_run_a_sequence(opencl):
    sequence = SequenceCase(21, 9, 3, 8).inputs("lstm_peephole", "float32")
    assert_sequence(KernelPool.on(opencl).load(sequence.layer).run(sequence.inputs), sequence)


def test_projections_never_add_atomically(opencl):
    engine = DeviceEngine(opencl)
    engine._gemm = Gemm(opencl, libraries_for(engine._gemm.hardware)[-1:])
    deep = GemmProblem(types.FLOAT, m=16, n=8, k=100_000, beta=1)
    assert engine._gemm.plan(deep).solution.global_split_u > 1
    assert engine._repeatable_plan(deep).solution.global_split_u == 1


def test_bad_sequences_and_layers_are_refused():
    layer, inputs, initial = SequenceCase(4, 3, 2, 5, from_rest=False).inputs("lstm", "float32")
    network = KernelPool.reference().load(layer)
    refusals = {
        r"shape \(steps, batch, 3\)": lambda: network.run(inputs[:0]),
        "C-contiguous": lambda: network.run(inputs.transpose(1, 0, 2)),
        "initial.cell must be": lambda: network.run(inputs, State(initial.hidden)),
        "must be a State": lambda: network.run(inputs, tuple(initial)),
        "recurrent_weights must": lambda: replace(layer, recurrent_weights=layer.input_weights),
        "peephole weights were given": lambda: replace(layer, peephole=layer.bias[:12]),
        "belongs to a GRU": lambda: replace(layer, reset_after_bias=layer.bias[:4]),
    }
    for message, attempt in refusals.items():
        with pytest.raises(RnnError, match=message):
            attempt()
