"""Time our CUDA kernels beside cuBLAS and cuDNN, verify every result, and print Markdown tables.

    python harness/benchmarks/cuda_speed.py [--index N] [--only gemm|sequences]

Each figure is the median device time, by events, of work that was queued behind a hold, so no side
pays for its host code. The sides take turns. Float is exact fp32 on both sides, without TF32.
Sizes marked * are none that the libraries were tuned on.

The share of the peak is the least possible time over ours. That least time is the larger of the
operations at the measured peak rate, and the time that a plain kernel takes to read as many bytes,
again and again as the problem's are. Exits with 1 if a target is missed. Sequences need torch.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import product
from statistics import geometric_mean, median
from typing import Any, NamedTuple, cast

import numpy as np

from gpuconform.backends import load_driver
from gpuconform.backends.cuda.device import CudaDevice
from gpuconform.backends.cuda.timing import CudaTiming
from gpuconform.device import Dim3, Launch
from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.types import Types
from gpuconform.gemm.vendor import CublasGemm
from gpuconform.gemm.verify import Data, Trial
from gpuconform.gemm.workload import default_workload
from gpuconform.loader import Source
from gpuconform.rnn import KernelPool, from_pytorch

Work = Callable[[], object]

TURNS = 5
THREADS = 12
GEMM_TARGETS = {types.FLOAT: 0.9, types.HALF_FLOAT: 0.8, types.BFLOAT16: 0.8}
LARGE = [(4096, 4096, 4096, "NN"), (4096, 4096, 4096, "TN")]
UNTUNED_LARGE = [(5000, 3504, 3000, "NT"), (2816, 6400, 1664, "TT"), (7168, 2048, 5120, "TN")]
# Other rows of DeepBench than the selection.
UNTUNED_DEEPBENCH = [
    (2048, 16, 2048, "NN"),
    (4096, 32, 4096, "NN"),
    (2560, 128, 2560, "TN"),
    (7680, 64, 2560, "TN"),
    (4608, 1, 1536, "NN"),
    (8448, 2, 2816, "NN"),
    (176, 1500, 1408, "NN"),
    (1024, 16, 512, "NT"),
]
STEPS = 50
SEQUENCES = list(product((256, 512, 1024), (1, 4, 16, 64)))
UNTUNED_SEQUENCES = [(384, 24), (750, 7), (1280, 40), (2048, 8)]
TOLERANCE = 1e-4  # cuDNN does not clamp its sigmoid, and sums in another order.

CHAINS, CHAIN_LENGTH = 16, 8192
PEAKS = Source(f"""
KERNEL void arithmetic(float *out, float x)
{{
    float chain[{CHAINS}], sum = 0;
    for (int i = 0; i < {CHAINS}; i++)
        chain[i] = threadIdx.x + i;
    _Pragma("unroll 64") for (int step = 0; step < {CHAIN_LENGTH}; step++)
        for (int i = 0; i < {CHAINS}; i++)
            chain[i] = fmaf(chain[i], x, x);
    for (int i = 0; i < {CHAINS}; i++)
        sum += chain[i];
    if (sum < 0)
        *out = sum;
}}

KERNEL void reading(uint4 *data, uint count)
{{
    uint all = 0;
    _Pragma("unroll 4") for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {{
        uint4 four = data[i];
        all |= four.x | four.y | four.z | four.w;
    }}
    if (!all && get_global_id(0) < count)
        data->x = 1;
}}
""")
READ_BYTES = 2**30


class Case(NamedTuple):
    """The same verified work by us and by the rival."""

    label: str
    is_untuned: bool
    flops: float
    nbytes: int
    sides: tuple[Work, Work]


class Table(NamedTuple):
    title: str
    rival: str
    target: float
    cases: list[Future[Case]]
    on_tensor_cores: bool = False


class Bench:
    def __init__(self, device: CudaDevice) -> None:
        self.device = device
        self._timing = CudaTiming(device)
        self._grid = Launch(Dim3(8 * (device.description.core_count or 1)), Dim3(256))
        self._data = device.allocate(READ_BYTES)
        self._data.fill(b"\x5a")

    def seconds(self, *sides: Work, calls: int = 8, hold: float = 5e-4) -> list[float]:
        def repeatedly(work: Work) -> None:
            for _ in range(calls):
                work()

        for work in sides:
            work()
        turns = [
            [self._timing.held(partial(repeatedly, work), hold) / calls for work in sides]
            for _ in range(TURNS)
        ]
        return [median(times) for times in zip(*turns, strict=True)]

    @cached_property
    def peak_fp32(self) -> float:
        kernel = self.device.kernel(PEAKS, "arithmetic")
        (seconds,) = self.seconds(partial(kernel.launch, self._grid, self._data, np.float32(0.5)))
        return 2 * CHAINS * CHAIN_LENGTH * self._grid.blocks.x * self._grid.threads.x / seconds

    def reading_seconds(self, nbytes: int) -> float:
        kernel = self.device.kernel(PEAKS, "reading")
        kernel.set_arguments(self._data, np.uint32(nbytes // 16))
        return self.seconds(partial(kernel.enqueue, self._grid))[0]

    def report(self, table: Table) -> bool:
        """The tensor cores' peak is the highest rate that either side reaches in the table."""
        cases = [case.result() for case in table.cases]
        calls, hold = (1, 4e-3) if table.rival == "cuDNN" else (8, 1e-3)
        times = np.array([self.seconds(*case.sides, calls=calls, hold=hold) for case in cases])
        flops, (ours, theirs) = np.array([case.flops for case in cases]), times.T
        peak = max(flops / times.min(axis=1)) if table.on_tensor_cores else self.peak_fp32
        least = np.maximum(flops / peak, [self.reading_seconds(case.nbytes) for case in cases])
        ratios, shares = theirs / ours, least / ours

        titles = f"{table.title} | µs | TFLOP/s | × {table.rival} | Share of the peak"
        print(f"\n| {titles} |\n|---|{'---:|' * 4}")
        for case, own, ratio, share in zip(cases, ours, ratios, shares, strict=True):
            label, rate = case.label + " *" * case.is_untuned, case.flops / own / 1e12
            print(f"| {label} | {own * 1e6:.1f} | {rate:.1f} | {ratio:.2f} | {share:.0%} |")
        met, untuned = True, np.array([case.is_untuned for case in cases])
        for mark, part in (("", ~untuned), (" *", untuned)):
            ratio, share = geometric_mean(ratios[part]), geometric_mean(shares[part])
            print(f"| Geometric mean{mark} | | | **{ratio:.2f}** | {share:.0%} |")
            met &= ratio >= table.target
        outcome = "met" if met else "MISSED"
        print(f"\nPeak {peak / 1e12:.1f} TFLOP/s. Target {table.target}: {outcome}", flush=True)
        return met


def problems(kind: Types, sizes: Sequence[tuple[int, int, int, str]]) -> list[GemmProblem]:
    return [GemmProblem(kind, m, n, k, Op[ops[0]], Op[ops[1]]) for m, n, k, ops in sizes]


def gemm_case(handle: Gemm, cublas: CublasGemm, problem: GemmProblem, is_untuned: bool) -> Case:
    trial = Trial(handle.device, problem, Data.RANDOM)
    sides = handle.plan(problem).bind(*trial.operands), cublas.bind(problem, *trial.operands[:3])
    for work in sides:
        trial.reset()
        with handle.device.lock:
            work()
        if fault := trial.outcome(truncating=problem.types.input.size < 4).fault:
            raise SystemExit(f"{problem}: {fault.message}")
    return Case(problem.label, is_untuned, problem.flops, problem.footprint, sides)


def gemm_tables(device: CudaDevice, threads: Executor) -> Iterator[Table]:
    submit = partial(threads.submit, gemm_case, Gemm(device), CublasGemm(device))

    def cases(tuned: list[GemmProblem], untuned: list[GemmProblem]) -> list[Future[Case]]:
        return [submit(problem, problem in untuned) for problem in tuned + untuned]

    for kind, target in GEMM_TARGETS.items():
        large = cases(problems(kind, LARGE), problems(kind, UNTUNED_LARGE))
        yield Table("Problem", "cuBLAS", target, large, on_tensor_cores=kind != types.FLOAT)
    selection = [call.problem for call in default_workload().selected]
    deepbench = cases(selection, problems(types.FLOAT, UNTUNED_DEEPBENCH))
    yield Table("DeepBench", "cuBLAS", GEMM_TARGETS[types.FLOAT], deepbench)


def sequence_case(device: CudaDevice, pool: KernelPool, module: Any, inputs: Any) -> Case:
    import torch

    layer, (_, batch, width) = from_pytorch(module.state_dict()), inputs.shape
    plan = pool.load(layer).prepare(inputs.numpy())
    stream = torch.cuda.ExternalStream(int(device.stream), device.ordinal)
    module, inputs = module.to(stream.device), inputs.to(stream.device)

    def rival() -> Any:
        with device.lock, torch.cuda.stream(stream), torch.no_grad():
            return module(inputs)[0]

    expected = rival()
    plan.execute()
    hidden = plan.result().hidden
    np.testing.assert_allclose(hidden, expected.cpu(), atol=TOLERANCE)
    plan.execute()
    np.testing.assert_array_equal(plan.result().hidden, hidden)
    nbytes = layer.input_weights.nbytes + layer.recurrent_weights.nbytes + 2 * hidden.nbytes
    label, is_untuned = f"{width} × {batch}", (width, batch) in UNTUNED_SEQUENCES
    return Case(label, is_untuned, layer.flops(STEPS, batch), nbytes, (plan.execute, rival))


def sequence_tables(device: CudaDevice, threads: Executor) -> Iterator[Table]:
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    submit = partial(threads.submit, sequence_case, device, KernelPool.on(device))
    for cell in ("LSTM", "GRU"):
        cases = [
            submit(getattr(torch.nn, cell)(width, width).eval(), torch.randn(STEPS, batch, width))
            for width, batch in SEQUENCES + UNTUNED_SEQUENCES
        ]
        yield Table(f"{cell}, {STEPS} steps: width × batch", "cuDNN", 1.0, cases)


PARTS = {"gemm": gemm_tables, "sequences": sequence_tables}


def main() -> int:
    parser = argparse.ArgumentParser(description="Time our CUDA kernels beside NVIDIA's.")
    parser.add_argument("--index", type=int, default=0, help="the device's index in its driver")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    bench = Bench(cast(CudaDevice, load_driver("cuda").open_device(options.index)))
    device, parts = bench.device, [PARTS[options.only]] if options.only else PARTS.values()
    print(f"{device.identity.name}, driver {device.identity.driver_version}")
    with ThreadPoolExecutor(THREADS) as threads:  # They build and verify; timing comes after.
        tables = [table for part in parts for table in part(device, threads)]
    print(f"Memory is read at {READ_BYTES / bench.reading_seconds(READ_BYTES) / 1e9:.0f} GB/s")
    met = [bench.report(table) for table in tables]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
