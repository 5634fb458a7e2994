"""Time our GEMM on an OpenCL CPU device beside OpenBLAS, verify every result, and print tables.

    python harness/benchmarks/gemm_speed.py [--index N] [--other-shapes] [--clblast]

Each figure is the best wall time of a call and its wait, packing included, and is also given as a
share of the peak that binds it. The sides take turns, so that both meet the same disturbances.
Exits with 1 if a target is missed short of that peak.
"""

import argparse
import ctypes
import ctypes.util
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple, cast

import numpy as np
from roofline import Floor, Roofline, meets
from threadpoolctl import threadpool_info, threadpool_limits

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.device import Dim3, Launch
from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.types import Types
from gpuconform.gemm.verify import Data, Trial
from gpuconform.gemm.workload import default_workload
from gpuconform.loader import Source

SQUARES = ((1024, "NN"), (1279, "TN"), (1536, "NT"), (1793, "TT"), (2048, "NN"))
OTHER_SQUARES = ((700, "NT"), (1100, "NN"), (1400, "TT"), (1900, "TN"))
OTHER_SHAPES = (
    (1500, 1, 900, "NN"),
    (2000, 1, 3000, "TN"),
    (6000, 1, 200, "NN"),
    (4096, 2, 4096, "NN"),
    (2500, 6, 1200, "TN"),
    (3000, 12, 1500, "NN"),
    (768, 24, 768, "NT"),
    (4096, 48, 1024, "NN"),
    (20, 3000, 1000, "NN"),
    (100, 900, 3000, "TN"),
    (2304, 512, 768, "TN"),
    (2000, 2000, 64, "NT"),
)
TURNS = 3
TURN_SECONDS = 0.08
AVX2_KERNELS = ("Haswell", "Zen")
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


def empty_launch_seconds(device: KernelDevice) -> float:
    kernel = device.kernel(Source("__kernel void nothing(void) {}"), "nothing")
    launch = Launch(Dim3(1), Dim3(1))

    def call() -> None:
        kernel.enqueue(launch)
        device.synchronize()

    return best_seconds([Side(call, lambda: None)])[0]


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


class Result(NamedTuple):
    problem: GemmProblem
    seconds: float
    rivals: list[float]
    floor: Floor | None

    def ratio(self, less: float = 0) -> float:
        return self.rivals[0] / (self.seconds - less)

    def share(self, less: float = 0) -> float:
        return cast(Floor, self.floor).share(self.seconds - less)


def floor_of(problem: GemmProblem, peaks: Roofline) -> Floor:
    """Each operand passes once, at the rate at which so many bytes can be read."""
    size, flops = problem.footprint, peaks.flops(problem.types.input.size)
    return Floor(problem.flops / flops, size / peaks.bandwidth(size))


def compare(
    handle: Gemm,
    problems: Sequence[GemmProblem],
    rivals: dict[str, Rival],
    peaks: Roofline | None = None,
) -> list[Result]:
    titles = ["Problem", "GFLOP/s", *(f"× {name}" for name in rivals)]
    titles += ["Share of the peak"] if peaks else []
    print(f"\n| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}")
    results = []
    for problem in problems:
        others = [rival(handle.device, problem) for rival in rivals.values()]
        if peaks:
            floor_of(problem, peaks)  # The peaks keep the better of before and after.
        own, *theirs = best_seconds([ours(handle, problem), *others])
        floor = floor_of(problem, peaks) if peaks else None
        results.append(Result(problem, own, theirs, floor))
        cells = [f"{seconds / own:.2f}" for seconds in theirs]
        cells += [floor.describe(own)] if floor else []
        rate = problem.flops / own / 1e9
        print(f"| {problem.label} | {rate:.0f} | {' | '.join(cells)} |", flush=True)
    return results


def mean_meets(what: str, results: Sequence[Result], target: float) -> bool:
    ratio, share = (geometric_mean(map(each, results)) for each in (Result.ratio, Result.share))
    return meets(f"{what} × OpenBLAS, geometric mean", ratio, target, share)


def worst_meets(results: Sequence[Result], launch: float, target: float) -> bool:
    worst = min(results, key=lambda result: result.ratio(launch))
    what = f"The worst, {worst.problem.label}, less an empty launch of {launch * 1e6:.0f} µs"
    return meets(what, worst.ratio(launch), target, worst.share(launch))


def main() -> int:
    parser = argparse.ArgumentParser(description="Time our GEMM on a CPU beside OpenBLAS.")
    parser.add_argument("--index", type=int, default=0, help="the OpenCL device's index")
    parser.add_argument("--other-shapes", action="store_true", help="sizes outside DeepBench's")
    parser.add_argument("--clblast", action="store_true", help="time CLBlast too, which is slow")
    options = parser.parse_args()
    handle = Gemm(cast(KernelDevice, load_driver("opencl").open_device(options.index)))
    identity, peaks = handle.device.identity, Roofline(handle.hardware.cores)
    if not handle.hardware.is_cpu:
        parser.error(f"{identity.name} is not a CPU")
    blas = next(each for each in threadpool_info() if each["internal_api"] == "openblas")
    rival = f"OpenBLAS {blas['version']} with its {blas['architecture']} kernels"
    if handle.hardware.architecture == "cpu512" and blas["architecture"] in AVX2_KERNELS:
        parser.error(f"{rival} leaves AVX-512 idle: unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE")
    print(f"{identity.name}, driver {identity.driver_version}; {rival}")
    print(f"{peaks.threads} thread(s), {peaks.flops() / 1e9:.0f} GFLOP/s at peak in fp32")
    threadpool_limits(peaks.threads)

    def problem(kind: Types, m: int, n: int, k: int, ops: str) -> GemmProblem:
        return GemmProblem(kind, m, n, k, Op[ops[0]], Op[ops[1]])

    met, rivals = [], dict[str, Rival](OpenBLAS=openblas)
    for name, kind in (("SGEMM", types.FLOAT), ("DGEMM", types.DOUBLE)):
        sides = OTHER_SQUARES if options.other_shapes else SQUARES
        squares = [problem(kind, n, n, n, ops) for n, ops in sides]
        met.append(mean_meets(name, compare(handle, squares, rivals, peaks), 1.0))
    name, problems = "DeepBench", [call.problem for call in default_workload().selected]
    if options.other_shapes:
        name, problems = "Other shapes", [problem(types.FLOAT, *each) for each in OTHER_SHAPES]
    if options.clblast:
        rivals["CLBlast"] = clblast
    results = compare(handle, problems, rivals, peaks)
    met.append(mean_meets(name, results, 1.15))
    met.append(worst_meets(results, empty_launch_seconds(handle.device), 0.7))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
