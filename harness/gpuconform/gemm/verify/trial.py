"""One problem's operands on a device, and the judgement of what was left in D."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import KernelDevice
from gpuconform.gemm.operands import Operand, Operands
from gpuconform.gemm.problem import GemmProblem, Op, Tensor
from gpuconform.gemm.verify.bounds import Expectation, expect
from gpuconform.gemm.verify.data import Data, draw_values
from gpuconform.gemm.verify.storage import Image
from gpuconform.guards import GUARD, NAN_POISON
from gpuconform.tolerance import error_shares, rejects_zero

_BLOCK_ELEMENTS, _MOST_BLOCK_ELEMENTS = 2**16, 2**21


class Fault(NamedTuple):
    kind: str
    message: str
    expected: str | None = None
    actual: str | None = None


class Outcome(NamedTuple):
    result: NDArray[Any]
    """D, indexed [batch, column, row]."""
    share: float
    """The largest error as a share of its bound; infinite for a NaN or an inexact integer."""
    fault: Fault | None


class Trial:
    """Operands that must not be read, and all padding of those that are, hold NaNs.

    ``shifts`` move A, B and the outputs off their alignment, by elements.
    """

    wrong_elements = 0
    """In the last outcome."""
    rejects_zero = True
    """Whether the last outcome's bounds were tight enough to fail an all-zero result."""

    def __init__(
        self,
        device: KernelDevice,
        problem: GemmProblem,
        data: Data,
        seed: int = 0,
        *,
        in_place: bool = True,
        shifts: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        self.problem = problem
        self._device = device
        self._values = values = draw_values(problem, data, seed)
        a = self._input(problem.a, problem.op_a, values.a, shifts[0], problem.a_is_depth_major)
        b = self._input(problem.b, problem.op_b, values.b, shifts[1], problem.b_is_depth_major)
        self._output = Image(problem.d, problem.types.output, shifts[2], GUARD)
        self._output.poison()
        addend = self._output if in_place else Image(problem.c, problem.types.output, 0, NAN_POISON)
        if problem.beta != 0:
            addend.store(values.c.mT)
        d = self._upload(self._output)
        self.operands = Operands(a, b, d if in_place else self._upload(addend), d)

    def reset(self) -> None:
        """Put back what D held at first."""
        self.operands.d.buffer.write(self._output.array)

    def outcome(self, truncating: bool = False) -> Outcome:
        """Read D back, and judge every element and everything around them."""
        after = self.operands.d.buffer.read(self._output.array.dtype)
        result = self._output.matrices(after)
        expectation = expect(self.problem, self._values, truncating)
        share, self.wrong_elements, fault = _compare(result, expectation)
        self.rejects_zero = rejects_zero(*expectation)
        if (stray := self._output.first_stray_write(after)) is not None:
            fault = Fault("out-of-bounds", f"the padding or guard at D + {stray} was overwritten")
        return Outcome(result, share, fault)

    def _input(
        self, tensor: Tensor, op: Op, applied: NDArray[Any], shift: int, depth_major: bool
    ) -> Operand:
        """Store the matrix that ``op`` turns into ``applied``."""
        types = self.problem.types
        image = Image(tensor, types.input, shift, NAN_POISON)
        period = {Op.N: applied.mT, Op.T: applied, Op.C: applied.conj()}[op]
        if self.problem.reads_inputs and types.packing > 1 and not depth_major:
            image.store_packed(period, types.packing)
        elif self.problem.reads_inputs:
            image.store(period)
        return self._upload(image)

    def _upload(self, image: Image) -> Operand:
        return Operand(self._device.upload(image.array), image.offset)


def _compare(result: NDArray[Any], expectation: Expectation) -> tuple[float, int, Fault | None]:
    worst, wrong, place = 0.0, 0, (0, 0, 0)
    for batches, columns, block in _judged_blocks(result, expectation):
        wrong += block.wrong
        if block.worst > worst:
            worst, place = block.worst, (batches[block.line], block.row, columns[block.line])
    if not wrong:
        return worst, 0, None
    batch, row, column = place
    in_period = tuple(np.mod(place, expectation.value.shape))
    value, bound = expectation.value[in_period], expectation.bound[in_period]
    expected = f"{value} ± {bound:.3g}" if bound else f"exactly {value}"
    actual = str(result[batch, column, row])
    message = (
        f"{wrong} of {result.size} elements are wrong; in batch {batch}, row {row}, "
        f"column {column}: expected {expected}, got {actual}"
    )
    kind = "inaccurate" if np.isfinite(worst) else "wrong-value"
    return worst, wrong, Fault(kind, message, expected, actual)


class _Block(NamedTuple):
    """Some columns' errors as shares of their bounds: the worst, its place, and those above 1."""

    worst: float
    line: int
    row: int
    wrong: int


def _judged_blocks(
    result: NDArray[Any], expectation: Expectation
) -> Iterator[tuple[Any, Any, _Block]]:
    """Yield batch indices, column indices and how those columns fared.

    Inputs repeat, and so mostly do results: a period with the bits of the last has its errors too.
    """
    if not result.size:
        return
    batch_count, column_count, rows = result.shape
    value, bound = (np.ascontiguousarray(x.mT) for x in expectation)
    row_in_period, period = np.arange(rows) % value.shape[2], value.shape[1]
    lines, step = batch_count * column_count, max(_BLOCK_ELEMENTS // rows, 1)
    if column_count > period and period * rows <= _MOST_BLOCK_ELEMENTS:
        step = max(step // period, 1) * period
    last: tuple[bytes, ...] = ()
    for first in range(0, lines, step):
        batches, columns = np.divmod(np.arange(first, min(first + step, lines)), column_count)
        in_period = batches % value.shape[0], columns % period
        actual = result[batches, columns]
        if last != (now := tuple(x.tobytes() for x in (*in_period, actual))):
            wanted, allowed = (x[in_period].take(row_in_period, axis=1) for x in (value, bound))
            last, block = now, _judged(actual, wanted, allowed)
        yield batches, columns, block


def _judged(actual: NDArray[Any], wanted: NDArray[Any], allowed: NDArray[Any]) -> _Block:
    shares = error_shares(actual.real, wanted.real, allowed)
    if np.iscomplexobj(wanted):
        shares = np.maximum(shares, error_shares(actual.imag, wanted.imag, allowed))
    line, row = map(int, np.unravel_index(shares.argmax(), shares.shape))
    return _Block(float(shares[line, row]), line, row, int(np.count_nonzero(shares > 1)))
