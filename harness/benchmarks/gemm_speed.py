"""Time our GEMM beside the best libraries, verify every result, and print a Markdown table.

    python harness/benchmarks/gemm_speed.py [--backend opencl|cuda] [--index N]

On OpenCL the rivals are NumPy's OpenBLAS and, where it is installed, CLBlast; on CUDA, cuBLAS.
Each figure is the best wall time of a call and its wait, packing included. The sides take turns,
so that both meet the same disturbances.
"""

import argparse
import ctypes
import ctypes.util
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple, cast

import numpy as np

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.vendor import CublasGemm
from gpuconform.gemm.verify import Data, Trial
from gpuconform.gemm.workload import default_workload

SQUARES = ((1024, "NN"), (1279, "TN"), (1536, "NT"), (1793, "TT"), (2048, "NN"))
TURNS = 3
TURN_SECONDS = 0.08
SPIN_SECONDS = 0.12  # OpenBLAS's threads spin about this long after a call.


class Side(NamedTuple):
    call: Callable[[], object]
    verify: Callable[[], None]
    turns: int = TURNS


Rival = Callable[[KernelDevice, GemmProblem], Side]


def on_device(device: KernelDevice, trial: Trial, enqueue: Callable[[], object]) -> Side:
    def call() -> None:
        enqueue()
        device.synchronize()

    def verify() -> None:
        tensor_cores = device.identity.backend == "cuda" and trial.problem.types.input.size < 4
        if fault := trial.outcome(truncating=tensor_cores).fault:
            raise SystemExit(f"{trial.problem}: {fault.message}")

    return Side(call, verify)


def ours(handle: Gemm, problem: GemmProblem) -> Side:
    trial = Trial(handle.device, problem, Data.RANDOM)
    return on_device(handle.device, trial, handle.plan(problem).bind(*trial.operands))


def openblas(device: KernelDevice, problem: GemmProblem) -> Side:
    """NumPy is row-major, so it computes the transpose of D from the same memory."""
    rng, dtype = np.random.default_rng(0), problem.types.input.dtype
    a, b = (rng.random((x.columns, x.rows), dtype) for x in (problem.a, problem.b))
    a, b = (a if problem.op_a == Op.N else a.T), (b if problem.op_b == Op.N else b.T)
    d = np.empty((problem.n, problem.m), dtype)

    def verify() -> None:
        np.testing.assert_allclose(d.sum(axis=1, dtype=float), b @ a.sum(axis=1), rtol=1e-3)

    return Side(partial(np.matmul, b, a, out=d), verify)


def clblast(device: KernelDevice, problem: GemmProblem) -> Side:
    """CLBlast reads C even when β is 0, so D starts as zeros instead of NaNs."""
    library = ctypes.CDLL(ctypes.util.find_library("clblast"))
    trial = Trial(device, problem, Data.RANDOM)
    a, b, _, d = trial.operands
    d.buffer.fill(b"\0", 4 * d.offset, 4 * problem.m * problem.n)

    def matrix(operand: Any, ld: int) -> list[Any]:
        handle = ctypes.c_void_p(operand.buffer.handle.int_ptr)
        return [handle, ctypes.c_size_t(operand.offset), ctypes.c_size_t(ld)]

    column_major = 102
    arguments = [
        *(column_major, int(problem.op_a), int(problem.op_b)),
        *map(ctypes.c_size_t, (problem.m, problem.n, problem.k)),
        *(ctypes.c_float(1), *matrix(a, problem.a.ld), *matrix(b, problem.b.ld)),
        *(ctypes.c_float(0), *matrix(d, problem.d.ld)),
        *(ctypes.byref(ctypes.c_void_p(cast(Any, device).queue.handle.int_ptr)), None),
    ]

    def enqueue() -> None:
        if status := library.CLBlastSgemm(*arguments):
            raise SystemExit(f"CLBlastSgemm returned {status}")

    return on_device(device, trial, enqueue)._replace(turns=1)


def cublas(device: KernelDevice, problem: GemmProblem) -> Side:
    trial = Trial(device, problem, Data.RANDOM)
    return on_device(device, trial, CublasGemm(device).bind(problem, *trial.operands[:3]))


def best_seconds(sides: Sequence[Side]) -> list[float]:
    """Each turn times at least two calls, since the first may compile or wake threads."""
    samples: list[list[float]] = [[] for _ in sides]
    for turn in range(TURNS):
        for side, times in zip(sides, samples, strict=True):
            if turn < side.turns:
                times += one_turn(side.call)
        time.sleep(SPIN_SECONDS)
    for side in sides:
        side.verify()
    return [min(times) for times in samples]


def one_turn(call: Callable[[], object]) -> list[float]:
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_SECONDS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return times


def compare(handle: Gemm, problems: Sequence[GemmProblem], rivals: dict[str, Rival]) -> None:
    titles = ["Problem", "GFLOP/s", *(f"× {name}" for name in rivals)]
    print(f"| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}")
    ratios = []
    for problem in problems:
        others = [rival(handle.device, problem) for rival in rivals.values()]
        own, *theirs = best_seconds([ours(handle, problem), *others])
        ratios.append([seconds / own for seconds in theirs])
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[-1])
        print(f"| {problem.label} | {problem.flops / own / 1e9:.0f} | {cells} |", flush=True)
    means = " | ".join(f"**{geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | {means} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time our GEMM beside the best libraries.")
    parser.add_argument("--backend", choices=("opencl", "cuda"), default="opencl")
    parser.add_argument("--index", type=int, default=0, help="the device's index in its driver")
    options = parser.parse_args()
    handle = Gemm(cast(KernelDevice, load_driver(options.backend).open_device(options.index)))
    print(f"{handle.device.identity.name}, driver {handle.device.identity.driver_version}\n")
    if options.backend == "cuda":
        for kind in (types.FLOAT, types.HALF_FLOAT, types.BFLOAT16):
            layouts = [GemmProblem(kind, 4096, 4096, 4096, op) for op in (Op.N, Op.T)]
            compare(handle, layouts, {"cuBLAS": cublas})
        return
    for kind in (types.FLOAT, types.DOUBLE):
        squares = [GemmProblem(kind, n, n, n, Op[ops[0]], Op[ops[1]]) for n, ops in SQUARES]
        compare(handle, squares, {"OpenBLAS": openblas})
    rivals: dict[str, Rival] = {"CLBlast": clblast} if ctypes.util.find_library("clblast") else {}
    problems = [call.problem for call in default_workload().selected]
    compare(handle, problems, rivals | {"OpenBLAS": openblas})


if __name__ == "__main__":
    main()
