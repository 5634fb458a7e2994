"""Compare the RNN kernels with NumPy, PyTorch and ONNX Runtime, side by side in one run.

    python harness/benchmarks/rnn_speed.py [--threads 1 2] [--other-shapes | --steps | --device API]

Prints Markdown tables of whole sequences on the host, each also as a share of the peak that binds
it, and exits with 1 if a target is missed short of that peak. Every rival's result is compared with
ours before it is timed. Needs torch, onnx and onnxruntime.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import product
from statistics import geometric_mean
from typing import Any, cast

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from roofline import Floor, Roofline, meets
from threadpoolctl import threadpool_limits

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.rnn import KernelPool, Layer, Step, from_pytorch
from gpuconform_suite.benchmarks.resident import ResidentStep
from gpuconform_suite.shared.rnn.cases import StepCase

Work = Callable[[], Any]

STEP_BATCH = 64
STEP_WIDTHS = (256, 500, 512, 1024)
SEQUENCE_STEPS = 50
SEQUENCE_BATCHES = (1, 4, 16, 64)
SEQUENCE_WIDTHS = (256, 512, 1024)
OTHER_BATCHES, OTHER_WIDTHS = (1, 3, 10, 40), (200, 650, 900)
SEQUENCE_TARGET = 1.2
SPIN_SECONDS = 0.03  # The last contender's idle threads spin for a while.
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
            time.sleep(SPIN_SECONDS)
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


def sequence_floor(layer: Layer, batch: int, flops: float, bandwidth: float) -> Floor:
    """Each step but the first reads all the recurrent weights, once the last one has finished."""
    later_steps, weights = SEQUENCE_STEPS - 1, layer.recurrent_weights
    inputs = 2 * SEQUENCE_STEPS * batch * layer.input_weights.size / flops
    arithmetic = 2 * batch * weights.size / flops
    return Floor(
        *(inputs + later_steps * each for each in (arithmetic, weights.nbytes / bandwidth))
    )


def compare_sequences(
    pool: KernelPool, cell: str, peaks: Roofline, widths: Sequence[int], batches: Sequence[int]
) -> bool:
    titles = "Ours, ms", "PyTorch, ms", "ONNX Runtime, ms", "× the faster", "Share of the peak"
    print_header(f"{cell}, {SEQUENCE_STEPS} steps: width", "Batch", *titles)
    ratios, shares = [], []
    for width in widths:
        module = getattr(torch.nn, cell)(width, width).eval()
        network = pool.load(from_pytorch(module.state_dict()))
        session = onnx_session(cell, module, peaks.threads)
        for batch in batches:
            bandwidth = peaks.bandwidth(network.layer.recurrent_weights.nbytes, turning=True)
            floor = sequence_floor(network.layer, batch, peaks.flops(), bandwidth)
            seconds = sequence_seconds(network, module, session, batch)
            time.sleep(SPIN_SECONDS)
            ratios.append(min(seconds["torch"], seconds["onnx"]) / seconds["ours"])
            shares.append(floor.share(seconds["ours"]))
            times = (f"{value * 1e3:.2f}" for value in seconds.values())
            print_row(width, batch, *times, f"{ratios[-1]:.2f}", floor.describe(seconds["ours"]))
    what = f"{cell} on {peaks.threads} thread(s), geometric mean"
    return meets(what, geometric_mean(ratios), SEQUENCE_TARGET, geometric_mean(shares))


def compare_host(threads: int, widths: Sequence[int], batches: Sequence[int]) -> bool:
    pool, peaks = KernelPool.host(threads), Roofline(threads)
    torch.set_num_threads(threads)
    print(f"\n{threads} thread(s), {peaks.flops() / 1e9:.0f} GFLOP/s at peak; {pool.choice.reason}")
    met = [compare_sequences(pool, cell, peaks, widths, batches) for cell in ONNX_ORDER]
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
    add = parser.add_argument
    add("--threads", type=int, nargs="+", default=[1, 2], help="for every contender (default 1 2)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--other-shapes", action="store_true", help="sizes that are no powers of two")
    add("--steps", action="store_true", help="single cell steps on one thread, not sequences")
    add("--device", choices=("cuda", "opencl"), help="measure its first device, not the host")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "onnxruntime")))
    with threadpool_limits(1, "blas"), torch.inference_mode():
        if options.device:
            met = [compare_device(cast(KernelDevice, load_driver(options.device).open_device(0)))]
        elif options.steps:
            torch.set_num_threads(1)
            met = [compare_steps(KernelPool.host(1))]
        else:
            usual, other = (SEQUENCE_WIDTHS, SEQUENCE_BATCHES), (OTHER_WIDTHS, OTHER_BATCHES)
            shapes = other if options.other_shapes else usual
            met = [compare_host(threads, *shapes) for threads in options.threads]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
