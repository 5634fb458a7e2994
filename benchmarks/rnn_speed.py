"""Compare the RNN kernels with NumPy, PyTorch and ONNX Runtime, side by side in one run.

    python benchmarks/rnn_speed.py [--threads N] [--cuda]

Prints Markdown tables, and exits with 1 if a target is missed. Every rival's result is compared
with ours before it is timed. Needs torch, onnx and onnxruntime.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from gpuconform.rnn import Attributes, KernelPool, Step, from_pytorch

Work = Callable[[], Any]

STEP_BATCH = 64
STEP_WIDTHS = (256, 500, 512, 1024)
SEQUENCE_STEPS = 50
SEQUENCE_BATCHES = (1, 4, 16, 64)
SEQUENCE_WIDTHS = (256, 512, 1024)
# The rivals do not clamp their sigmoid, and sum in another order.
TOLERANCE = 1e-4
# PyTorch's gate blocks in ONNX's order.
ONNX_ORDER = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}


def best_seconds(contenders: Mapping[str, Work], turn_seconds: float = 0.03) -> dict[str, float]:
    """Each contender's fastest call. They take turns, so that a noisy spell hits them all."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(3):
        for name, work in contenders.items():
            time.sleep(0.03)  # The last contender's idle threads spin for a while.
            deadline = time.perf_counter() + turn_seconds
            while (start := time.perf_counter()) < deadline:
                work()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def verified_seconds(contenders: Mapping[str, Work]) -> dict[str, float]:
    expected = contenders["ours"]()
    for name, work in contenders.items():
        actual = np.asarray(work()).reshape(expected.shape)
        np.testing.assert_allclose(actual, expected, atol=TOLERANCE, err_msg=name)
    return best_seconds(contenders)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def meets(what: str, ratio: float, target: float) -> bool:
    met = ratio >= target
    print(f"\n{what}: {ratio:.2f} (target {target}, {'met' if met else 'MISSED'})")
    return met


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def eager_lstm_step(library: Any, gates: Any, previous: Any) -> Any:
    g, i, f, o = library.split(gates, 4)
    cell = library.tanh(g) * library.sigmoid(i) + previous * library.sigmoid(f)
    return library.tanh(cell) * library.sigmoid(o)


def eager_gru_step(library: Any, gates: Any, previous: Any) -> Any:
    u, _, s = library.split(gates, 3)
    update = library.sigmoid(u)
    return update * library.tanh(s) + (1 - update) * previous


class EagerTorch:
    sigmoid, tanh = torch.sigmoid, torch.tanh
    split = partial(torch.chunk, dim=1)


def step_seconds(pool: KernelPool, step: Step, width: int) -> dict[str, float]:
    attributes = Attributes.lstm(width) if step.is_lstm else Attributes.gru(width)
    eager = eager_lstm_step if step.is_lstm else eager_gru_step
    arrays = normal(STEP_BATCH, step.blocks * width), normal(STEP_BATCH, width)
    ours, reference = pool.get(attributes), KernelPool.reference().get(attributes)
    return verified_seconds(
        {
            "ours": lambda: ours.run(step, *arrays).hidden,
            "torch": partial(eager, EagerTorch, *map(torch.from_numpy, arrays)),
            "numpy": lambda: reference.run(step, *arrays).hidden,
        }
    )


def compare_steps(pool: KernelPool) -> bool:
    print_header("Step, batch 64", "Width", "Ours, µs", "× eager PyTorch", "× NumPy")
    over_torch, over_numpy = [], []
    for step in (Step.LSTM_NEXT, Step.GRU_PART2):
        for width in STEP_WIDTHS:
            seconds = step_seconds(pool, step, width)
            ours = seconds["ours"]
            over_torch.append(seconds["torch"] / ours)
            over_numpy.append(seconds["numpy"] / ours)
            ratios = f"{over_torch[-1]:.1f}", f"{over_numpy[-1]:.1f}"
            print_row(step.label, width, f"{ours * 1e6:.0f}", *ratios)
    beats_torch = meets("Lowest ratio to eager PyTorch", min(over_torch), 5)
    return meets("Lowest ratio to NumPy", min(over_numpy), 6) and beats_torch


def onnx_session(cell: str, module: Any, threads: int) -> Any:
    def blocks(name: str) -> Any:
        parts = np.split(module.state_dict()[f"{name}_l0"].numpy(), len(ONNX_ORDER[cell]))
        return np.concatenate([parts[index] for index in ONNX_ORDER[cell]])

    bias = np.concatenate([blocks("bias_ih"), blocks("bias_hh")])
    weights = {"W": blocks("weight_ih"), "R": blocks("weight_hh"), "B": bias}
    form = {"linear_before_reset": 1} if cell == "GRU" else {}
    node = helper.make_node(cell, ["X", *weights], ["Y"], hidden_size=module.hidden_size, **form)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "XY")
    constants = [numpy_helper.from_array(array[None], name) for name, array in weights.items()]
    graph = helper.make_graph([node], cell, [x], [y], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def sequence_seconds(network: Any, module: Any, session: Any, batch: int) -> dict[str, float]:
    inputs = normal(SEQUENCE_STEPS, batch, module.input_size)
    return verified_seconds(
        {
            "ours": lambda: network.run(inputs).hidden,
            "torch": lambda: module(torch.from_numpy(inputs))[0],
            "onnx": lambda: session.run(None, {"X": inputs})[0],
        }
    )


def compare_sequences(pool: KernelPool, cell: str, threads: int) -> bool:
    titles = "Ours, ms", "PyTorch, ms", "ONNX Runtime, ms", "× the faster"
    print_header(f"{cell}, {SEQUENCE_STEPS} steps: width", "Batch", *titles)
    ratios = []
    for width in SEQUENCE_WIDTHS:
        module = getattr(torch.nn, cell)(width, width).eval()
        network = pool.load(from_pytorch(module.state_dict()))
        session = onnx_session(cell, module, threads)
        for batch in SEQUENCE_BATCHES:
            seconds = sequence_seconds(network, module, session, batch)
            ratios.append(min(seconds["torch"], seconds["onnx"]) / seconds["ours"])
            times = (f"{value * 1e3:.1f}" for value in seconds.values())
            print_row(width, batch, *times, f"{ratios[-1]:.2f}")
    return meets(f"{cell}, geometric mean", statistics.geometric_mean(ratios), 0.8)


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the RNN kernels with their rivals.")
    parser.add_argument("--threads", type=int, default=1, help="for every contender (default 1)")
    threads = parser.parse_args().threads
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    pool = KernelPool.host(threads)
    print(f"{threads} thread(s); {pool.choice.reason}; NumPy {np.__version__}, ", end="")
    print(f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}")
    with threadpool_limits(threads), torch.inference_mode():
        met = [compare_steps(pool)]
        met += [compare_sequences(pool, cell, threads) for cell in ONNX_ORDER]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
