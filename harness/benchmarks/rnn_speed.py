"""Compare the RNN kernels with NumPy, PyTorch and ONNX Runtime, side by side in one run.

    python harness/benchmarks/rnn_speed.py [--threads N] [--device cuda|opencl]

Prints Markdown tables, and exits with 1 if a target is missed. Every rival's result is compared
with ours before it is timed. With --device, the first device of that backend is measured instead
of the host. Needs torch, onnx and onnxruntime.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from itertools import product
from typing import Any, cast

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.rnn import KernelPool, Step, from_pytorch
from gpuconform_suite.benchmarks.resident import ResidentStep
from gpuconform_suite.shared.rnn.cases import StepCase

Work = Callable[[], Any]

STEP_BATCH = 64
STEP_WIDTHS = (256, 500, 512, 1024)
SEQUENCE_STEPS = 50
SEQUENCE_BATCHES = (1, 4, 16, 64)
SEQUENCE_WIDTHS = (256, 512, 1024)
DEVICE_STEP_SHAPE = (2048, 8192)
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


def torch_lstm_step(gates: Any, previous: Any) -> Any:
    g, i, f, o = gates.chunk(4, dim=1)
    cell = g.tanh() * i.sigmoid() + previous * f.sigmoid()
    return cell.tanh() * o.sigmoid()


def torch_gru_step(gates: Any, previous: Any) -> Any:
    u, _, s = gates.chunk(3, dim=1)
    update = u.sigmoid()
    return update * s.tanh() + (1 - update) * previous


TORCH_STEPS = {Step.LSTM_NEXT: torch_lstm_step, Step.GRU_PART2: torch_gru_step}


def step_seconds(pool: KernelPool, step: Step, width: int) -> dict[str, float]:
    """`ours` validates and allocates on every call, as the rivals do; `bound` did so once."""
    inputs = StepCase(width, STEP_BATCH, spread=1).inputs(step, "float32")
    ours, reference = pool.get(inputs.attributes), KernelPool.reference().get(inputs.attributes)
    bound = ours.bind(step, *inputs.arrays)
    return verified_seconds(
        {
            "ours": lambda: ours.run(step, *inputs.arrays).hidden,
            "bound": lambda: bound.call() or bound.out.hidden,
            "torch": partial(TORCH_STEPS[step], *map(torch.from_numpy, inputs.arrays[:2])),
            "numpy": lambda: reference.run(step, *inputs.arrays).hidden,
        }
    )


def compare_steps(pool: KernelPool) -> bool:
    titles = "`run` / `bind`, µs", "× eager PyTorch", "× NumPy"
    print_header(f"Step, batch {STEP_BATCH}", "Width", *titles)
    over_torch, over_numpy = [], []
    for step, width in product(TORCH_STEPS, STEP_WIDTHS):
        ours, bound, *rivals = step_seconds(pool, step, width).values()
        over_torch.append(rivals[0] / ours)
        over_numpy.append(rivals[1] / ours)
        ratios = (f"{rival / ours:.1f} / {rival / bound:.1f}" for rival in rivals)
        print_row(step, width, f"{ours * 1e6:.0f} / {bound * 1e6:.0f}", *ratios)
    beats_torch = meets("Lowest ratio of `run` to eager PyTorch", min(over_torch), 5)
    return meets("Lowest ratio of `run` to NumPy", min(over_numpy), 6) and beats_torch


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
    return meets(f"{cell}, geometric mean", statistics.geometric_mean(ratios), 1.25)


def compare_host(threads: int) -> bool:
    pool = KernelPool.host(threads)
    print(f"{threads} thread(s); {pool.choice.reason}")
    met = [compare_steps(pool), *(compare_sequences(pool, cell, threads) for cell in ONNX_ORDER)]
    return all(met)


def compare_step_with_copy(device: KernelDevice, pool: KernelPool) -> bool:
    step = ResidentStep(pool, Step.LSTM_NEXT, *DEVICE_STEP_SHAPE)
    source, target = (device.upload(np.ones(step.bytes_moved // 2, np.uint8)) for _ in range(2))
    step_time, copy_time = (
        min(device.time(work) for _ in range(10))
        for work in (step.call, lambda: target.copy_from(source))
    )
    step.verify()
    print_header("LSTM step: width × rows", "Step, GB/s", "Copy, GB/s")
    rates = (f"{step.bytes_moved / seconds / 1e9:.1f}" for seconds in (step_time, copy_time))
    print_row("{} × {}".format(*DEVICE_STEP_SHAPE), *rates)
    return meets("Share of the copy bandwidth", copy_time / step_time, 0.8)


def device_sequence_seconds(
    device: KernelDevice, pool: KernelPool, module: Any, batch: int
) -> dict[str, float]:
    """Both sides have their inputs in place, and wait for the last step."""
    inputs = normal(SEQUENCE_STEPS, batch, module.input_size)
    weights = {name: tensor.cpu() for name, tensor in module.state_dict().items()}
    plan = pool.load(from_pytorch(weights)).prepare(inputs)
    tensor = torch.from_numpy(inputs).to(module.weight_hh_l0.device)

    def ours() -> None:
        plan.execute()
        device.synchronize()

    def rival() -> None:
        module(tensor)
        torch.get_device_module(tensor.device).synchronize()

    ours()
    np.testing.assert_allclose(plan.result().hidden, module(tensor)[0].cpu(), atol=TOLERANCE)
    return best_seconds({"ours": ours, "torch": rival})


def compare_device(device: KernelDevice) -> bool:
    pool = KernelPool.on(device)
    print(pool.choice.reason)
    met = compare_step_with_copy(device, pool)
    place, rival = ("cuda", "cuDNN") if torch.cuda.is_available() else ("cpu", "PyTorch on the CPU")
    torch.backends.cudnn.allow_tf32 = False
    titles = "Ours, ms", f"{rival}, ms", "× its speed"
    print_header(f"{SEQUENCE_STEPS} steps", "Width", "Batch", *titles)
    for cell, width, batch in product(ONNX_ORDER, SEQUENCE_WIDTHS[::2], SEQUENCE_BATCHES):
        module = getattr(torch.nn, cell)(width, width).eval().to(place)
        ours, theirs = device_sequence_seconds(device, pool, module, batch).values()
        times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}"
        print_row(cell, width, batch, *times, f"{theirs / ours:.2f}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the RNN kernels with their rivals.")
    parser.add_argument("--threads", type=int, default=1, help="for every contender (default 1)")
    parser.add_argument("--device", choices=("cuda", "opencl"), help="measure this, not the host")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "onnxruntime")))
    with threadpool_limits(options.threads), torch.inference_mode():
        if options.device is None:
            return 0 if compare_host(options.threads) else 1
        device = cast(KernelDevice, load_driver(options.device).open_device(0))
        return 0 if compare_device(device) else 1


if __name__ == "__main__":
    sys.exit(main())
