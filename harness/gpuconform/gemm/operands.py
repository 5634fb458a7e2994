"""Where a problem's matrices lie in device memory."""

from typing import NamedTuple

from gpuconform.backends import Buffer
from gpuconform.gemm.problem import GemmProblem, Tensor
from gpuconform.gemm.status import GemmError, Status
from gpuconform.gemm.types import Element


class Operand(NamedTuple):
    buffer: Buffer
    offset: int = 0
    """In elements."""


Pointer = Operand | Buffer | None


class Operands(NamedTuple):
    a: Operand
    b: Operand
    c: Operand
    d: Operand


def as_operand(pointer: Pointer) -> Operand | None:
    return Operand(pointer) if isinstance(pointer, Buffer) else pointer


def locate(problem: GemmProblem, a: Pointer, b: Pointer, c: Pointer, d: Pointer) -> Operands:
    """Check that what will be touched lies inside its buffer. D stands in for what is not read."""
    source, output = problem.types.input, problem.types.output
    target = _inside("D", d, problem.d, output)
    addend = _inside("C", c, problem.c, output) if problem.beta != 0 else target
    if not problem.reads_inputs:
        return Operands(Operand(target.buffer), Operand(target.buffer), addend, target)
    left, right = _inside("A", a, problem.a, source), _inside("B", b, problem.b, source)
    if left.offset % problem.types.packing or right.offset % problem.types.packing:
        raise GemmError(Status.INVALID_SIZE, "int8x4 operands must start at a multiple of 4")
    return Operands(left, right, addend, target)


def _inside(name: str, pointer: Pointer, tensor: Tensor, element: Element) -> Operand:
    operand = as_operand(pointer)
    if operand is None:
        raise GemmError(Status.INVALID_POINTER, f"{name} is null")
    span, held = tensor.span, operand.buffer.nbytes // element.size
    first, end = operand.offset + span.start, operand.offset + span.stop
    if first < 0 or end > held:
        cause = f"{name} spans elements {first} to {end - 1} of a buffer that holds {held}"
        raise GemmError(Status.INVALID_SIZE, cause)
    return operand
