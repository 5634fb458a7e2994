"""rocBLAS's entry points, with its order of validation. A refusal raises ``GemmError``.

The strided-batched forms are the same calls with the problem's ``batch`` and strides set.
The ``alpha`` and ``beta`` given here, which may be null or on the device, replace the problem's.
"""

from dataclasses import replace
from functools import partial

from gpuconform.backends import Buffer, DriverError
from gpuconform.gemm.engine import Gemm
from gpuconform.gemm.operands import Pointer, as_operand
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.status import GemmError, Status, invalid_value
from gpuconform.gemm.types import Element
from gpuconform.gemm.validation import validate_shape
from gpuconform.inputs import require_type

Scalar = complex | Buffer | None


def gemm(
    handle: Gemm | None,
    problem: GemmProblem,
    alpha: Scalar,
    a: Pointer,
    b: Pointer,
    beta: Scalar,
    c: Pointer,
) -> None:
    """Enqueue C = α·op(A)·op(B) + β·C."""
    handle = _require_handle(handle)
    require_type("problem", problem, GemmProblem, invalid_value)
    problem = replace(problem, ldd=None, stride_d=None)
    validate_shape(problem)
    if problem.is_empty:
        return
    problem = replace(problem, beta=_on_host("β", beta, problem))
    if problem.beta == 1 and problem.k == 0:
        return
    problem = _with_alpha(problem, alpha)
    if problem.beta == 1 and problem.alpha == 0:
        return
    _require_pointers(problem, a, b, c, c)
    _enqueue(handle, problem, a, b, c, c)


def gemm_ex(
    handle: Gemm | None,
    problem: GemmProblem,
    alpha: Scalar,
    a: Pointer,
    b: Pointer,
    beta: Scalar,
    c: Pointer,
    d: Pointer,
    c_type: Element | None = None,
) -> None:
    """Enqueue D = α·op(A)·op(B) + β·C. ``c_type`` defaults to D's type."""
    handle = _require_handle(handle)
    validate_shape(problem)
    if problem.is_empty:
        return
    problem = _with_alpha(replace(problem, beta=_on_host("β", beta, problem)), alpha)
    _require_pointers(problem, a, b, c, d)
    aliased = as_operand(c) == as_operand(d)
    if aliased and problem.c.ld != problem.d.ld:
        raise GemmError(Status.INVALID_SIZE, "C is D, but ldc is not ldd")
    if c_type not in (None, problem.types.output):
        status = Status.INVALID_VALUE if aliased else Status.NOT_IMPLEMENTED
        raise GemmError(status, "C and D differ in type")
    _enqueue(handle, problem, a, b, c, d)


def _require_handle(handle: Gemm | None) -> Gemm:
    if handle is None:
        raise GemmError(Status.INVALID_HANDLE, "the handle is null")
    require_type("handle", handle, Gemm, partial(GemmError, Status.INVALID_HANDLE))
    return handle


def _on_host(name: str, scalar: Scalar, problem: GemmProblem) -> complex:
    if scalar is None:
        raise GemmError(Status.INVALID_POINTER, f"{name} is null")
    if isinstance(scalar, Buffer):
        return complex(scalar.read(problem.types.compute.dtype, 1)[0])
    return scalar


def _with_alpha(problem: GemmProblem, alpha: Scalar) -> GemmProblem:
    return replace(problem, alpha=_on_host("α", alpha, problem) if problem.k else 0)


def _require_pointers(problem: GemmProblem, a: Pointer, b: Pointer, c: Pointer, d: Pointer) -> None:
    needed = {"the output": d}
    if problem.reads_inputs:
        needed |= {"A": a, "B": b}
    if problem.beta != 0:
        needed["C"] = c
    for name, pointer in needed.items():
        if pointer is None:
            raise GemmError(Status.INVALID_POINTER, f"{name} is null")


def _enqueue(
    handle: Gemm, problem: GemmProblem, a: Pointer, b: Pointer, c: Pointer, d: Pointer
) -> None:
    try:
        handle.plan(problem).run(a, b, c, d)
    except DriverError as error:
        status = Status.MEMORY_ERROR if error.out_of_memory else Status.INTERNAL_ERROR
        raise GemmError(status, str(error)) from error
