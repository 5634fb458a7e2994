"""Every way in which a CPU kernel's tile can end, on sizes that random cases may miss."""

from itertools import product

import pytest

from gpuconform.gemm import Gemm, GemmProblem, Op, types
from gpuconform.gemm.library import shipped_library
from gpuconform.gemm.verify import Data, Trial

KINDS = [("cpu512", types.FLOAT), ("cpu256", types.DOUBLE), ("cpu256", types.BFLOAT16)]


def smallest_solution(library, kind, style):
    solutions = shipped_library(library).content.solutions
    return [each for each in solutions if each.types == kind and each.style == style][-1]


def assert_exact(handle, solution, m, n, k, op):
    problem = GemmProblem(solution.types, m, n, k, op, op, batch=2, alpha=2, beta=-1)
    trial = Trial(handle.device, problem, Data.INTEGERS, in_place=False, shifts=(1, 2, 3))
    handle.plan(problem, solution).run(*trial.operands)
    assert trial.outcome().fault is None, problem


@pytest.mark.parametrize(("library", "kind"), KINDS, ids=lambda each: getattr(each, "name", each))
def test_register_tiles_end_at_and_around_every_vector(opencl, library, kind):
    solution, handle = smallest_solution(library, kind, "RegisterTile"), Gemm(opencl)
    ends = range(0, 2 * solution.register_tile[0] + 1, solution.vector_width)
    for end, more, op in product(ends, (0, 1), (Op.N, Op.T)):
        assert_exact(handle, solution, end + more, 19, solution.depth_u + 11, op)


@pytest.mark.parametrize(("library", "kind"), KINDS, ids=lambda each: getattr(each, "name", each))
def test_column_streams_end_within_a_vector(opencl, library, kind):
    solution, handle = smallest_solution(library, kind, "ColumnStream"), Gemm(opencl)
    for m in range(1, 5 * solution.vector_width):
        assert_exact(handle, solution, m, 1, 2 * solution.depth_u + 3, Op.N)
