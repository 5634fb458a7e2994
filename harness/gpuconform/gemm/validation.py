"""The checks on a problem's operations and sizes, in rocBLAS's order."""

from numbers import Integral

from gpuconform.gemm.problem import GemmProblem, Op
from gpuconform.gemm.status import GemmError, Status, invalid_value
from gpuconform.inputs import require_type

MAX_SIZE = 2**30
"""Kernels count rows, columns and depth in 32 bits, a tile beyond the last included."""


def validate_shape(problem: GemmProblem) -> None:
    """Raise ``GemmError`` for an unknown operation, then a bad size, then a bad layout."""
    require_type("problem", problem, GemmProblem, invalid_value)
    for name, op in (("A", problem.op_a), ("B", problem.op_b)):
        if not isinstance(op, Integral) or op not in tuple(Op):
            raise GemmError(Status.INVALID_VALUE, f"the operation on {name} is unknown: {op}")
    for name in ("m", "n", "k", "batch"):
        if not 0 <= getattr(problem, name) <= MAX_SIZE:
            raise GemmError(Status.INVALID_SIZE, f"{name} is negative or above 2^30")
    for name in "abcd":
        tensor = getattr(problem, name)
        if tensor.ld < tensor.rows:
            raise GemmError(Status.INVALID_SIZE, f"ld{name} is less than the number of rows")
    if problem.types.packing > 1:
        _validate_packing(problem)


def validate_scalars(problem: GemmProblem) -> None:
    """Refuse an α or β that the compute type cannot stand for."""
    for name, value in (("α", problem.alpha), ("β", problem.beta)):
        if value.imag and not problem.types.is_complex:
            raise GemmError(Status.INVALID_VALUE, f"{name} is complex, but the types are real")
        if problem.types.is_integer and not (
            value.real % 1 == 0 and -(2**31) <= value.real < 2**31
        ):
            raise GemmError(Status.INVALID_VALUE, f"{name} is not a 32-bit integer")


def _validate_packing(problem: GemmProblem) -> None:
    along_k = {"k": problem.k, "stride_a": problem.a.stride, "stride_b": problem.b.stride}
    if problem.a_is_depth_major:
        along_k["lda"] = problem.a.ld
    if problem.b_is_depth_major:
        along_k["ldb"] = problem.b.ld
    for name, value in along_k.items():
        if value % problem.types.packing:
            raise GemmError(Status.INVALID_SIZE, f"int8x4 needs {name} to be a multiple of 4")
