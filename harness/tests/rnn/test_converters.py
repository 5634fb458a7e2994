"""Whole sequences against ONNX Runtime, on random weights: uniform ones hide a wrong order."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from gpuconform.rnn import KernelPool, RnnError, State, from_pytorch, gru_from_onnx, lstm_from_onnx

STEPS, BATCH, INPUTS, WIDTH = 12, 5, 7, 19
# ONNX Runtime neither clamps its sigmoid nor computes it as we do.
TOLERANCE = 2e-5


def random_node_inputs(blocks, directions=1, peepholes=False, initial=()):
    shapes = {
        "X": (STEPS, BATCH, INPUTS),
        "W": (directions, blocks * WIDTH, INPUTS),
        "R": (directions, blocks * WIDTH, WIDTH),
        "B": (directions, 2 * blocks * WIDTH),
    }
    shapes |= dict.fromkeys(initial, (directions, BATCH, WIDTH))
    shapes |= {"P": (directions, 3 * WIDTH)} if peepholes else {}
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}


def run_onnx(cell, feed, **attributes):
    """Y as (steps, directions, batch, width), then the last hidden and cell states."""
    slots = ["X", "W", "R", "B", "", "H", *(["C", "P"] if cell == "LSTM" else [])]
    inputs = [name if name in feed else "" for name in slots]
    outputs = ["Y", "Y_h", *(["Y_c"] if cell == "LSTM" else [])]
    node = helper.make_node(cell, inputs, outputs, hidden_size=WIDTH, **attributes)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (feed, outputs)
    ]
    opsets = [helper.make_opsetid("", 14)]
    graph = helper.make_graph([node], cell, *ends)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


@pytest.mark.parametrize("peepholes", [False, True])
@pytest.mark.parametrize("initial", ["", "HC"])
def test_lstm_matches_onnx_runtime(pool, peepholes, initial):
    feed = random_node_inputs(4, peepholes=peepholes, initial=initial)
    layer = lstm_from_onnx(feed["W"], feed["R"], feed["B"], feed.get("P"))
    start = State(feed["H"][0], feed["C"][0]) if initial else None
    states = pool.load(layer).run(feed["X"], start)
    hidden, _, last_cell = run_onnx("LSTM", feed)
    np.testing.assert_allclose(states.hidden, hidden[:, 0], atol=TOLERANCE)
    np.testing.assert_allclose(states.cell[-1], last_cell[0], atol=TOLERANCE)


@pytest.mark.parametrize("reset_after", [0, 1])
@pytest.mark.parametrize("initial", ["", "H"])
def test_gru_matches_onnx_runtime(pool, reset_after, initial):
    feed = random_node_inputs(3, initial=initial)
    layer = gru_from_onnx(feed["W"], feed["R"], feed["B"], linear_before_reset=reset_after)
    states = pool.load(layer).run(feed["X"], State(feed["H"][0]) if initial else None)
    hidden, _ = run_onnx("GRU", feed, linear_before_reset=reset_after)
    np.testing.assert_allclose(states.hidden, hidden[:, 0], atol=TOLERANCE)


def test_the_reverse_direction_has_its_own_weights_and_activations():
    feed = random_node_inputs(4, directions=2, peepholes=True)
    del feed["B"]
    names = ["Sigmoid", "Tanh", "Tanh", "Sigmoid", "Relu", "Sigmoid"]
    as_stored = [name.encode() for name in names]
    layer = lstm_from_onnx(feed["W"], feed["R"], p=feed["P"], activations=as_stored, direction=1)
    states = KernelPool.reference().load(layer).run(feed["X"][::-1].copy())
    hidden, *_ = run_onnx("LSTM", feed, direction="bidirectional", activations=names)
    np.testing.assert_allclose(states.hidden[::-1], hidden[:, 1], atol=TOLERANCE)


def as_state_dict(feed, order):
    arrays = feed["W"][0], feed["R"][0], *np.split(feed["B"][0], 2)
    names = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
    return {
        name: np.concatenate([np.split(array, len(order))[block] for block in order])
        for name, array in zip(names, arrays, strict=True)
    }


# ONNX's i, o, f, g as PyTorch's i, f, g, o; its z, r, h as r, z, n.
@pytest.mark.parametrize(
    ("cell", "order", "form"),
    [("LSTM", (0, 2, 3, 1), {}), ("GRU", (1, 0, 2), {"linear_before_reset": 1})],
)
def test_pytorch_layout_matches_onnx_runtime(cell, order, form):
    feed = random_node_inputs(len(order))
    state = as_state_dict(feed, order)
    states = KernelPool.reference().load(from_pytorch(state)).run(feed["X"])
    np.testing.assert_allclose(states.hidden, run_onnx(cell, feed, **form)[0][:, 0], atol=TOLERANCE)
    np.testing.assert_equal(state, as_state_dict(feed, order))


def test_unusable_weights_are_refused():
    feed = random_node_inputs(3)
    w, r, state = feed["W"], feed["R"], as_state_dict(feed, (1, 0, 2))
    refusals = {
        "only for sigmoid": lambda: gru_from_onnx(w, r, activations=["Relu", "Tanh"]),
        "unknown activation 'Elu'": lambda: gru_from_onnx(w, r, activations=["Sigmoid", "Elu"]),
        "expected 2 activations": lambda: gru_from_onnx(w, r, activations=["Sigmoid"]),
        "direction 1": lambda: gru_from_onnx(w, r, direction=1),
        "W has dtype float64": lambda: gru_from_onnx(w.astype(float), r),
        r"R must have shape \(1, 76, 19\)": lambda: lstm_from_onnx(w, r),
        "has no weight_ih_l1": lambda: from_pytorch(state, layer=1),
        "proj_size": lambda: from_pytorch(state | {"weight_hr_l0": w}),
        "neither an LSTM's": lambda: from_pytorch(state | {"weight_hh_l0": r[0, :WIDTH]}),
    }
    for message, attempt in refusals.items():
        with pytest.raises(RnnError, match=message):
            attempt()
