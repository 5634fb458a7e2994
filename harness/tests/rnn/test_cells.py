import re

import numpy as np
import pytest

from gpuconform.rnn import Attributes, KernelPool, RnnError, State, Step
from gpuconform.rnn.host.cells import compile_step
from gpuconform.rnn.host.vectors import lane_count
from gpuconform_suite.shared.rnn.cases import Recipe, StepCase
from gpuconform_suite.shared.rnn.verify import assert_step, run_step

LSTM_GATES = [0.5, -1, 2, 0.25]
GRU_GATES = [0.5, -1, 2]


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("step", "peephole", "expected"),
    [
        (Step.LSTM_NEXT, None, (0.208053, 0.388522)),
        (Step.LSTM_NEXT, floats(0.1, 0.2, 0.3), (0.221043, 0.393113)),
        (Step.LSTM_FIRST, None, (0.069511, 0.124282)),
        (Step.GRU_FIRST, None, (0.600068,)),
        (Step.GRU_PART1, None, (0.080682,)),
        (Step.GRU_PART2, None, (0.713330,)),
    ],
)
def test_worked_values(pool, step, peephole, expected):
    if step.is_lstm:
        attributes, gates = Attributes.lstm(1, peephole=peephole is not None), floats(LSTM_GATES)
    else:
        attributes, gates = Attributes.gru(1), floats(GRU_GATES)
    previous = None if step.is_first else floats([0.3])
    state = pool.get(attributes).run(step, gates, previous, peephole)
    assert [values.item() for values in state[: len(expected)]] == pytest.approx(expected, abs=1e-6)


def test_identity_cell_activation_follows_the_formula(pool):
    state = pool.get(Attributes.lstm(1, "", "", "")).run(
        Step.LSTM_NEXT, floats([2, 3, 5, 7]), floats([11])
    )
    assert (state.cell.item(), state.hidden.item()) == (2 * 3 + 11 * 5, 61 * 7)


def test_float64_activations_stop_at_the_clamp(pool):
    gates = np.array([[1e9, 0, 1e9]])
    hidden = pool.get(Attributes.gru(1, dtype=np.float64)).run(Step.GRU_FIRST, gates).hidden
    assert hidden.item() == pytest.approx((1 - 2.26032e-6) * (1 - 4.52065e-6), abs=1e-10)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_width_is_within_bounds_and_leaves_its_inputs(pool, dtype):
    for width in [*range(1, 70), 500]:
        inputs = StepCase(width, 3, Recipe(peephole=True)).inputs(Step.LSTM_NEXT, dtype)
        before = [array.copy() for array in inputs.arrays]
        assert_step(run_step(pool, inputs), inputs)
        assert all(map(np.array_equal, inputs.arrays, before))


def test_a_bound_step_updates_its_state_in_place(pool):
    inputs = StepCase(70, 3).inputs(Step.GRU_PART2, "float32")
    kernel, gates, hidden = pool.get(inputs.attributes), inputs.gates, inputs.previous
    expected = kernel.run(Step.GRU_PART2, gates, kernel.run(Step.GRU_PART2, gates, hidden).hidden)
    bound = kernel.bind(Step.GRU_PART2, gates, hidden, out=State(hidden))
    bound.call()
    bound.call()
    np.testing.assert_array_equal(hidden, expected.hidden)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_host_code_is_vectorised_to_the_end_of_a_row(dtype):
    variant = Attributes.lstm(500, peephole=True, dtype=dtype).variant
    function = compile_step(Step.LSTM_NEXT, variant)
    (assembly,) = function.inspect_asm().values()
    packed = re.findall(r"\bv?divp[sd]\b|\bfdiv\s+v\d", assembly)
    scalar = re.findall(r"\bv?(?:div|mul|add|fmadd\d+)s[sd]\b|\bf(?:div|mul)\s+[sd]\d", assembly)
    assert packed
    assert not scalar
    assert not re.search(r"\bexpf?\b", assembly)
    if lane_count(variant.dtype) * variant.dtype.itemsize > 16:
        assert re.search(r"vdivp[sd].*[yz]mm", assembly)


GATES, PREVIOUS = np.zeros((2, 12), np.float32), np.zeros((2, 3), np.float32)
OTHER = np.zeros((2, 3), np.float32)
READ_ONLY = np.frombuffer(bytes(24), np.float32).reshape(2, 3)
MISALIGNED = np.frombuffer(bytearray(25), np.float32, offset=1).reshape(2, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": Step.GRU_PART2}, "not a Step of this lstm"),
        ({"step": "lstm_next"}, "not a Step"),
        ({"step": Step.LSTM_FIRST}, "previous was given"),
        ({"gates": GATES.tolist()}, "gates must be a NumPy array, not list"),
        ({"gates": GATES.astype(np.float64)}, "dtype float32, not float64"),
        ({"gates": GATES.astype(">f4")}, "dtype float32, not >f4"),
        ({"gates": GATES[:, :9]}, r"shape \(batch, 12\), not \(2, 9\)"),
        ({"gates": GATES[0]}, r"shape \(batch, 12\)"),
        ({"gates": GATES[:0]}, r"shape \(batch, 12\)"),
        ({"gates": np.asfortranarray(GATES)}, "C-contiguous"),
        ({"previous": None}, "previous must be a NumPy array"),
        ({"previous": PREVIOUS[:1]}, r"previous must have shape \(2, 3\)"),
        ({"previous": MISALIGNED}, "aligned"),
        ({"peephole": np.zeros(9, np.float32)}, "peephole was given"),
        ({"out": State(OTHER)}, "out.cell must be a NumPy array"),
        ({"out": State(OTHER, OTHER)}, "overlaps"),
        ({"out": State(OTHER, GATES.reshape(8, 3)[:2])}, "overlaps"),
        ({"out": State(OTHER, READ_ONLY)}, "writable"),
    ],
)
def test_bad_arguments_are_refused_before_any_code_is_built(monkeypatch, change, message):
    pool = KernelPool.host()
    monkeypatch.setattr(pool.engine, "compile", lambda *_: pytest.fail("code was built"))
    arguments = {"step": Step.LSTM_NEXT, "gates": GATES, "previous": PREVIOUS} | change
    with pytest.raises(RnnError, match=message):
        pool.get(Attributes.lstm(3)).run(**arguments)
