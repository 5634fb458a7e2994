"""The sm_90 library and its styles. Only a real Hopper GPU runs wgmma and clusters."""

import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

from gpuconform.backends.cuda import nvrtc
from gpuconform.gemm import GemmProblem, Op, types
from gpuconform.gemm.library import libraries_for, shipped_library
from gpuconform.gemm.styles import style_of
from gpuconform.gemm.tuning.space import neighbours
from support import cuda_standin
from support.hardware import H100
from support.nvidia_compilers import COMPILERS

SOLUTIONS = shipped_library("sm_90").content.solutions

ON_THE_STAND_IN = """
import sys
from gpuconform.backends import load_driver
from gpuconform.gemm import Gemm, GemmProblem, Op, Solution, types
from gpuconform.gemm.verify import Data, Trial

handle = Gemm(load_driver("cuda").open_device(0))
ops, *numbers = sys.argv[1:]
down, across, slices, rows, columns, depth, stages = map(int, numbers)
solution = Solution(
    types_name="float", style="AsyncTile", work_group=(down, across, slices), vector_width=4,
    thread_tile=(rows, columns), depth_u=depth, stages=stages,
)
(m, n), k = solution.macro_tile, (stages + 1) * depth
for sizes, shift in [((m + 4, n + 3, k + 4), 0), ((m - 1, n, k - 3), 0), ((m, n, 8), 1)]:
    lds = dict.fromkeys(["lda", "ldb"], (max(sizes) + 3) // 4 * 4)
    problem = GemmProblem(types.FLOAT, *sizes, *map(Op.__getitem__, ops), alpha=2, beta=-1, **lds)
    trial = Trial(handle.device, problem, Data.INTEGERS, shifts=(shift, shift, shift))
    handle.plan(problem, solution).run(*trial.operands)
    print(trial.outcome().fault)
"""


def selected(hardware, problem):
    return next(
        (library.name, found.style)
        for library in libraries_for(hardware)
        for found in library.candidates(hardware, problem, [])
    )


def first(style, holds=lambda solution: True):
    return next(each for each in SOLUTIONS if each.style == style and holds(each))


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (GemmProblem(types.BFLOAT16, 4096, 4096, 4096, Op.T, Op.C), ("sm_90", "WarpGroup")),
        (GemmProblem(types.HALF, 104, 99, 72, batch=9), ("sm_90", "WarpGroup")),
        (GemmProblem(types.HALF_FLOAT, 4095, 4096, 4096, lda=4096), ("sm_90", "WarpGroup")),
        (GemmProblem(types.HALF_FLOAT, 4095, 4096, 4096), ("cuda", "TensorCore")),
        (GemmProblem(types.HALF, 64, 64, 64, batch=2, stride_b=4100), ("cuda", "TensorCore")),
        (GemmProblem(types.INT8, 4096, 4096, 4096), ("cuda", "TensorCore")),
        (GemmProblem(types.FLOAT, 3000, 1, 999), ("sm_90", "AsyncTile")),
        (GemmProblem(types.FLOAT, 16, 16, 16, batch=5000), ("generic", "LocalTile")),
        (GemmProblem(types.DOUBLE, 512, 512, 512), ("generic", "LocalTile")),
    ],
    ids=lambda value: getattr(value, "label", None),
)
def test_selection_on_an_h100(problem, expected):
    assert selected(H100, problem) == expected


def test_every_shipped_solution_fits_an_h100():
    assert [style_of(each).obstacle(H100) for each in SOLUTIONS] == [None] * len(SOLUTIONS)


@pytest.mark.parametrize("capability", [(8, 9), (10, 0), (12, 0)])
def test_wgmma_is_for_hopper_alone(capability):
    hardware = replace(H100, compute_capability=capability)
    assert style_of(first("WarpGroup")).obstacle(hardware) == "CUDA capability 9.0 exactly"


@pytest.mark.parametrize(
    ("style", "changes", "defect"),
    [
        ("WarpGroup", {"cluster_split_u": 2}, "no ClusterSplitU"),
        ("WarpGroup", {"stages": 1}, "2 to 8 Stages"),
        ("WarpGroup", {"types_name": "float", "vector_width": 4}, "half or bfloat16"),
        ("AsyncTile", {"global_split_u": 2}, "no GlobalSplitU"),
        ("AsyncTile", {"cluster_split_u": 9}, "a ClusterSplitU of at most 8"),
        ("AsyncTile", {"work_group": (3, 3, 1)}, "a WorkGroup of whole warps"),
        ("AsyncTile", {"style": "LocalTile", "cluster_split_u": 1}, "no Stages"),
    ],
)
def test_unsound_parameters_are_named(style, changes, defect):
    assert style_of(msgspec.structs.replace(first(style), **changes)).defect() == defect


@pytest.mark.parametrize("style", ["WarpGroup", "AsyncTile"])
def test_tuning_tells_neighbours_apart(style):
    found = list(neighbours(first(style), H100))
    assert len({each.stages for each in found}) > 1
    assert len({each.name for each in found}) == len(found)


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler.name)
def test_hoppers_instructions_pass_the_drivers_compilers(compiler):
    if not compiler.path:
        pytest.skip(f"{compiler.name} is not installed: see .ci/run")
    small = min((x for x in SOLUTIONS if x.style == "WarpGroup"), key=lambda x: x.macro_tile)
    for solution, suffix, words in [
        (small, "a", ["wgmma.mma_async", "cp.async.bulk.tensor", "mbarrier.try_wait"]),
        (first("AsyncTile", lambda x: x.cluster_split_u > 1), "", ["ld.shared::cluster"]),
    ]:
        source = style_of(solution).source(GemmProblem(solution.types, 1, 1, 1))
        ptx = replace(compiler, target=(9, 0)).ptx_for(source)
        assert all(word in ptx for word in words)
        assert b".text.gemm" in replace(compiler, target=(9, f"0{suffix}")).assemble(ptx)


@pytest.mark.parametrize("operations", [(Op.N, Op.T), (Op.T, Op.N)], ids=["NT", "TN"])
def test_largest_wgmma_tile_neither_spills_nor_waits_for_each_product(operations):
    """The assembler would only warn, and the kernel would be right at a fraction of its speed."""
    solution = first("WarpGroup", lambda x: x.macro_tile == (256, 128))
    source = style_of(solution).source(GemmProblem(solution.types, 1, 1, 1, *operations))
    with nvrtc._compiled(source.with_options("--ptxas-options=-v"), "sm", (9, 0)) as program:
        log = nvrtc._fetch(program, "ProgramLog").decode()
    assert log.count(" 0 bytes spill stores") == 2
    assert "serialized" not in log


@pytest.mark.parametrize(
    "case",
    ["NN 8 1 8 4 1 32 3", "TN 4 4 4 4 4 16 2", "NT 3 8 4 12 2 16 2", "TT 8 8 1 2 4 8 4"],
)
def test_async_tile_on_the_stand_in(tmp_path, case):
    """Whole tiles and edges, aligned or not, with slices within warps and across them."""
    command = [sys.executable, "-c", ON_THE_STAND_IN, *case.split()]
    environment = cuda_standin.environment(tmp_path)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["None"] * 3, done.stderr
