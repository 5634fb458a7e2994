"""cuBLAS on our problems and operands, so that the same checks and benchmarks can judge it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from gpuconform.backends import KernelDevice
from gpuconform.backends.cuda.cublas import Cublas, Matrix
from gpuconform.gemm.operands import Operand, Pointer, locate
from gpuconform.gemm.problem import GemmProblem, Op, Tensor
from gpuconform.gemm.types import Element
from gpuconform.gemm.validation import validate_shape

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.cuda.memory import CudaBuffer


class CublasGemm:
    def __init__(self, device: KernelDevice) -> None:
        self._cublas = Cublas(cast("CudaDevice", device))

    def bind(self, problem: GemmProblem, a: Pointer, b: Pointer, c: Pointer) -> Callable[[], None]:
        """Return a function that enqueues the GEMM in place. C is laid out as the problem's D."""
        validate_shape(problem)
        types, operands = problem.types, locate(problem, a, b, c, c)
        matrices = (
            _matrix(operands.a, problem.a, types.input),
            _matrix(operands.b, problem.b, types.input),
            _matrix(operands.d, problem.d, types.output),
        )
        alpha, beta = (types.rounded(x).tobytes() for x in (problem.alpha, problem.beta))
        return partial(
            self._cublas.gemm,
            _letter(problem, problem.op_a) + _letter(problem, problem.op_b),
            (problem.m, problem.n, problem.k),
            problem.batch,
            matrices,
            types.compute.value,
            (alpha, beta),
        )


def _letter(problem: GemmProblem, op: Op) -> str:
    """cuBLAS refuses conjugation for some real types, where it means nothing."""
    return op.name if op == Op.N or problem.conjugates(op) else Op.T.name


def _matrix(operand: Operand, tensor: Tensor, element: Element) -> Matrix:
    address = cast("CudaBuffer", operand.buffer).pointer + operand.offset * element.size
    return Matrix(address, element.value, max(tensor.ld, 1), tensor.stride)
