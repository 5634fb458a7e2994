"""Kernels that the gemm area does not reach on this machine's own drivers."""

import subprocess
import sys

import pytest

from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.library import shipped_library
from gpuconform.gemm.verify import Data, Trial
from support import cuda_standin

ON_CUDA = """
import sys
from gpuconform.backends import load_driver
from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.verify import Data, Trial

handle = Gemm(load_driver("cuda").open_device(0))
for case in sys.argv[1:]:
    name, operations, size = case.split("-")
    solution = handle.plan(GemmProblem(types.named(name), *[int(size)] * 3)).solution
    (m, n), k = solution.macro_tile, 4 * solution.depth_u + 16
    problem = GemmProblem(solution.types, m + 16, n, k, *map(Op.__getitem__, operations), beta=-1)
    trial = Trial(handle.device, problem, Data.INTEGERS)
    handle.plan(problem, solution).run(*trial.operands)
    print(solution.style, trial.outcome(truncating=True).fault)
"""


@pytest.mark.parametrize(
    ("architecture", "cases", "styles"),
    [
        (90, "half_float-NN-4096 bfloat16-TT-512 int8-TN-512 int8-NT-512", ["TensorCore"] * 4),
        (75, "half-NT-512 int8-TN-512 float-NN-4096", ["TensorCore", "TensorCore", "LocalTile"]),
    ],
)
def test_whole_tiles_and_edges_on_the_cuda_stand_in(tmp_path, architecture, cases, styles):
    environment = cuda_standin.environment(tmp_path, architecture=architecture)
    command = [sys.executable, "-c", ON_CUDA, *cases.split()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == [f"{style} None" for style in styles], done.stderr


@pytest.mark.parametrize(
    ("library", "kind", "style"),
    [
        ("cpu256", types.FLOAT, "RegisterTile"),
        ("cpu128", types.DOUBLE, "RegisterTile"),
        ("cpu128", types.COMPLEX_DOUBLE, "RegisterTile"),
        ("cpu256", types.INT8, "ColumnStream"),
        ("generic", types.FLOAT, "LocalTile"),
    ],
)
def test_solutions_for_other_hardware(opencl, library, kind, style):
    solutions = [each for each in shipped_library(library).content.solutions if each.types == kind]
    matching = [each for each in solutions if each.style == style]
    solution = matching[0 if library == "generic" else -1]
    for op_a, op_b, m, k in [(Op.N, Op.T, 304, 268), (Op.C, Op.N, 301, 268), (Op.N, Op.N, 301, 60)]:
        problem = GemmProblem(kind, m, 172, k, op_a, op_b, batch=2, alpha=2, beta=-1)
        trial = Trial(opencl, problem, Data.INTEGERS, in_place=False)
        enqueue = Gemm(opencl).plan(problem, solution).bind(*trial.operands)
        enqueue()
        trial.reset()
        enqueue()
        assert trial.outcome().fault is None
