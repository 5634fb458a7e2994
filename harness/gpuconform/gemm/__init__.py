"""Tensile-style GEMM: problem → contraction → solution library → kernel launches.

``Gemm(device).plan(GemmProblem(types.FLOAT, m, n, k)).run(a, b, c)`` enqueues one.
"""

from gpuconform.gemm import types
from gpuconform.gemm.engine import Gemm, NoSolutionError
from gpuconform.gemm.operands import Operand
from gpuconform.gemm.plan import Plan
from gpuconform.gemm.problem import GemmProblem, Op
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.status import GemmError, LibraryError, Status

__all__ = [
    "Gemm",
    "GemmError",
    "GemmProblem",
    "LibraryError",
    "NoSolutionError",
    "Op",
    "Operand",
    "Plan",
    "Solution",
    "Status",
    "types",
]
