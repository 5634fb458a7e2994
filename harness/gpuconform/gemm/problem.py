"""D = α·op(A)·op(B) + β·C on column-major matrices, and the same as a tensor contraction."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Complex
from typing import Any, NamedTuple

from gpuconform.gemm.status import invalid_value
from gpuconform.gemm.types import Types
from gpuconform.inputs import require_type, whole_number

OTHER_BETA = -12345
"""The category of every β but 0 and 1."""


_SIZES = ("m", "n", "k", "batch")
_LAYOUT = tuple(f"{key}{matrix}" for key in ("ld", "stride_") for matrix in "abcd")


def _number(name: str, value: Any) -> complex:
    number = value.item() if getattr(value, "shape", None) == () else value
    require_type(name, number, Complex, invalid_value)
    return number if isinstance(number, int | float | complex) else float(number)


class Op(IntEnum):
    """As stored, transposed, or transposed and conjugated."""

    N = 111
    T = 112
    C = 113


class Tensor(NamedTuple):
    """A batch of matrices as stored: an element lies at row + column·ld + batch·stride."""

    rows: int
    columns: int
    batch: int
    ld: int
    stride: int

    @property
    def strides(self) -> tuple[int, int, int]:
        return 1, self.ld, self.stride

    @property
    def span(self) -> range:
        """The offsets from the lowest element to the highest."""
        if not (self.rows and self.columns and self.batch):
            return range(0)
        last_batch = (self.batch - 1) * self.stride
        return range(min(last_batch, 0), max(last_batch, 0) + self._matrix_length)

    @property
    def has_disjoint_batches(self) -> bool:
        """Whether the matrices follow each other, or interleave, without sharing elements."""
        interleaved = self.rows <= self.stride <= (self.ld - self.rows) // max(self.batch - 1, 1)
        return self.batch <= 1 or self.stride >= self._matrix_length or interleaved

    @property
    def _matrix_length(self) -> int:
        return (self.columns - 1) * self.ld + self.rows


class Contraction(NamedTuple):
    """Index strings: i and j are free, k is the batch, and l is summed. C marks conjugation."""

    a: str
    b: str

    @property
    def identifier(self) -> str:
        return f"Contraction_l_A{self.a}_B{self.b}_Cijk_Dijk"


@dataclass(frozen=True)
class GemmProblem:
    """op(A) is m×k and op(B) is k×n. A leading dimension or stride of ``None`` is dense.

    D is laid out like C unless ``ldd`` or ``stride_d`` says otherwise.
    """

    types: Types
    m: int
    n: int
    k: int
    op_a: Op = Op.N
    op_b: Op = Op.N
    lda: int | None = None
    ldb: int | None = None
    ldc: int | None = None
    ldd: int | None = None
    batch: int = 1
    stride_a: int | None = None
    stride_b: int | None = None
    stride_c: int | None = None
    stride_d: int | None = None
    alpha: complex = 1
    beta: complex = 0

    def __post_init__(self) -> None:
        """Hold Python's numbers: arithmetic on NumPy's would overflow past every bounds check."""
        require_type("types", self.types, Types, invalid_value)
        for name in _SIZES + _LAYOUT:
            value = getattr(self, name)
            if type(value) is not int and (value is not None or name in _SIZES):
                object.__setattr__(self, name, whole_number(name, value, invalid_value))
        for name in ("alpha", "beta"):
            object.__setattr__(self, name, _number(name, getattr(self, name)))

    @property
    def a(self) -> Tensor:
        rows, columns = (self.m, self.k) if self.op_a == Op.N else (self.k, self.m)
        return self._tensor(rows, columns, self.lda, self.stride_a)

    @property
    def b(self) -> Tensor:
        rows, columns = (self.k, self.n) if self.op_b == Op.N else (self.n, self.k)
        return self._tensor(rows, columns, self.ldb, self.stride_b)

    @property
    def c(self) -> Tensor:
        return self._tensor(self.m, self.n, self.ldc, self.stride_c)

    @property
    def d(self) -> Tensor:
        if self.ldd is None and self.stride_d is None:
            return self.c
        ld = self.ldc if self.ldd is None else self.ldd
        return self._tensor(self.m, self.n, ld, self.stride_d)

    @property
    def a_is_depth_major(self) -> bool:
        """Whether neighbours in A's memory differ in the summed index."""
        return self.op_a != Op.N

    @property
    def b_is_depth_major(self) -> bool:
        return self.op_b == Op.N

    def conjugates(self, op: Op) -> bool:
        return op == Op.C and self.types.is_complex

    @property
    def contraction(self) -> Contraction:
        a = "lik" if self.a_is_depth_major else "ilk"
        b = "ljk" if self.b_is_depth_major else "jlk"
        return Contraction(
            a + "C" * self.conjugates(self.op_a), b + "C" * self.conjugates(self.op_b)
        )

    @property
    def beta_category(self) -> int:
        """All that selection may know of β."""
        return int(self.beta.real) if self.beta in (0, 1) else OTHER_BETA

    @property
    def is_empty(self) -> bool:
        return 0 in (self.m, self.n, self.batch)

    @property
    def reads_inputs(self) -> bool:
        """Whether A and B are read at all."""
        return self.k > 0 and self.alpha != 0

    @property
    def flops(self) -> int:
        return 2 * self.types.parts**2 * self.m * self.n * self.k * self.batch

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        """The bytes that each of A, B and D spans."""
        sizes = (self.types.input.size, self.types.input.size, self.types.output.size)
        spans = (self.a.span, self.b.span, self.d.span)
        return tuple(size * (x.stop - x.start) for size, x in zip(sizes, spans, strict=True))

    @property
    def footprint(self) -> int:
        return sum(self.buffer_bytes)

    @property
    def label(self) -> str:
        """A name such as ``float-NT-64x32x16``, with the batch count if there is a batch."""
        sizes = (self.m, self.n, self.k) + (self.batch,) * (self.batch != 1)
        operations = Op(self.op_a).name + Op(self.op_b).name
        return f"{self.types.name}-{operations}-{'x'.join(map(str, sizes))}"

    def __str__(self) -> str:
        tensors = {"A": self.a, "B": self.b, "C": self.c, "D": self.d}
        layout = ", ".join(f"{name} {x.ld}/{x.stride}" for name, x in tensors.items())
        return f"{self.label} (α {self.alpha}, β {self.beta}; ld/stride {layout})"

    def _tensor(self, rows: int, columns: int, ld: int | None, stride: int | None) -> Tensor:
        ld = rows if ld is None else ld
        return Tensor(rows, columns, self.batch, ld, ld * columns if stride is None else stride)
