"""Where a problem's matrices lie in device memory."""

from functools import partial
from typing import NamedTuple

from gpuconform.backends import Buffer
from gpuconform.gemm.problem import GemmProblem, Tensor
from gpuconform.gemm.regions import Region, coincide, overlap
from gpuconform.gemm.status import GemmError, Status
from gpuconform.gemm.types import Element
from gpuconform.inputs import require_type, whole_number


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
    if pointer is None or isinstance(pointer, Buffer):
        return None if pointer is None else Operand(pointer)
    refusal = partial(GemmError, Status.INVALID_POINTER)
    require_type("a matrix", pointer, Buffer | Operand, refusal)
    require_type("an operand's buffer", pointer.buffer, Buffer, refusal)
    return Operand(pointer.buffer, whole_number("an operand's offset", pointer.offset, refusal))


def locate(problem: GemmProblem, a: Pointer, b: Pointer, c: Pointer, d: Pointer) -> Operands:
    """Check that what will be touched lies inside its buffer. D stands in for what is not read."""
    source, output = problem.types.input, problem.types.output
    target = _inside("D", d, problem.d, output)
    addend = _inside("C", c, problem.c, output) if problem.beta != 0 else target
    written = Region(target, problem.d, output)
    _require_distinct_batches(written)
    if problem.beta != 0 and not coincide(read := Region(addend, problem.c, output), written):
        _require_apart("C", read, written)
    if not problem.reads_inputs:
        return Operands(Operand(target.buffer), Operand(target.buffer), addend, target)
    left, right = _inside("A", a, problem.a, source), _inside("B", b, problem.b, source)
    if left.offset % problem.types.packing or right.offset % problem.types.packing:
        raise GemmError(Status.INVALID_SIZE, "int8x4 operands must start at a multiple of 4")
    _require_apart("A", Region(left, problem.a, source), written)
    _require_apart("B", Region(right, problem.b, source), written)
    return Operands(left, right, addend, target)


def _require_apart(name: str, read: Region, written: Region) -> None:
    """Work-groups run in no order, so some would read what others have already replaced."""
    if overlap(read, written):
        raise GemmError(Status.INVALID_POINTER, f"the output overlaps {name}")


def _require_distinct_batches(written: Region) -> None:
    tensor, (buffer, offset) = written.tensor, written.operand
    if tensor.batch > 1:
        first = written._replace(tensor=tensor._replace(batch=1))
        rest = tensor._replace(batch=tensor.batch - 1)
        if overlap(first, Region((buffer, offset + tensor.stride), rest, written.element)):
            raise GemmError(Status.INVALID_SIZE, "the output's batches overlap each other")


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
