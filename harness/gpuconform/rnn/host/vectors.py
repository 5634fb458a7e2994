"""SIMD vectors for Numba intrinsics.

Left to itself, LLVM vectorises a loop only when its cost model agrees, and finishes the odd
elements one by one. Arithmetic on these objects emits vector instructions directly, and a mask
covers the end of a row.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.np.numpy_support import from_dtype

from gpuconform.rnn.attributes import FloatType

INT32 = ir.IntType(32)
INDEX = ir.IntType(64)


@cache
def vector_bytes() -> int:
    """The register size of the processor that Numba compiles for."""
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return 64
    return 32 if "+avx" in enabled else 16


def lane_count(dtype: FloatType) -> int:
    return vector_bytes() // dtype.itemsize


def matrix_type(dtype: FloatType, *, readonly: bool = False) -> Any:
    """Numba's type for a matrix whose rows are dense but may lie any distance apart."""
    return types.Array(from_dtype(dtype), 2, "A", readonly=readonly)


class Emitter:
    """Writes vector instructions of one floating-point type into a function.

    LLVM splits a vector of several registers into independent, interleaved instructions.
    """

    def __init__(self, builder: Any, dtype: FloatType, registers: int = 1) -> None:
        self.builder = builder
        self.dtype = dtype
        self.lanes = registers * lane_count(dtype)
        scalar = ir.FloatType() if dtype == np.float32 else ir.DoubleType()
        self.type = ir.VectorType(scalar, self.lanes)
        self.integer_type = ir.VectorType(ir.IntType(8 * dtype.itemsize), self.lanes)
        self.suffix = f"v{self.lanes}f{8 * dtype.itemsize}"

    def constant(self, value: float) -> "Vector":
        return Vector(self, ir.Constant(self.type, [float(value)] * self.lanes))

    def integers(self, value: int) -> Any:
        return ir.Constant(self.integer_type, [value] * self.lanes)

    def splat(self, scalar: Any) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, self.lanes), None)
        first = self.builder.insert_element(blank, scalar, INT32(0))
        everywhere = ir.Constant(ir.VectorType(INT32, self.lanes), None)
        return self.builder.shuffle_vector(first, blank, everywhere)

    def first_lanes(self, count: Any) -> Any:
        """A mask of the lanes below `count`, which may be negative or above the lane count."""
        positions = ir.Constant(ir.VectorType(INT32, self.lanes), list(range(self.lanes)))
        limit = self.splat(self.builder.trunc(count, INT32))
        return self.builder.icmp_signed("<", positions, limit)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def load(self, address: Any, mask: Any = None) -> "Vector":
        pointer = self.builder.bitcast(address, self.type.as_pointer())
        if mask is None:
            return Vector(self, self.builder.load(pointer, align=self.dtype.itemsize))
        name = f"llvm.masked.load.{self.suffix}.p0"
        alignment, zero = INT32(self.dtype.itemsize), self.constant(0).value
        return Vector(self, self.call(name, self.type, pointer, alignment, mask, zero))

    def store(self, vector: "Vector", address: Any, mask: Any = None) -> None:
        pointer = self.builder.bitcast(address, self.type.as_pointer())
        if mask is None:
            self.builder.store(vector.value, pointer, align=self.dtype.itemsize)
            return
        name = f"llvm.masked.store.{self.suffix}.p0"
        self.call(name, ir.VoidType(), vector.value, pointer, INT32(self.dtype.itemsize), mask)

    def prefetch(self, address: Any, level: int = 1) -> None:
        """Ask for a line in that level of the cache. An address past the end is harmless."""
        pointer = self.builder.bitcast(address, cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(4 - level), INT32(1))


class MatrixArgument:
    """Addresses inside a `matrix_type` argument of an intrinsic."""

    def __init__(self, context: Any, builder: Any, numba_type: Any, value: Any) -> None:
        array = context.make_array(numba_type)(context, builder, value)
        self._builder = builder
        self._data = array.data
        self.rows, self.columns = cgutils.unpack_tuple(builder, array.shape)
        self._row_bytes = builder.extract_value(array.strides, 0)

    def repeat_lone_row(self) -> None:
        """Let a matrix of one row stand for any number, as NumPy does."""
        is_lone = self._builder.icmp_signed("==", self.rows, INDEX(1))
        self._row_bytes = self._builder.select(is_lone, INDEX(0), self._row_bytes)

    def address(self, row: Any, column: Any) -> Any:
        offset = self._builder.mul(row, self._row_bytes)
        start = cgutils.pointer_add(self._builder, self._data, offset)
        return self._builder.gep(start, [column])


@dataclass(frozen=True)
class Vector:
    """A register's worth of floats. Each operation emits one instruction."""

    emitter: Emitter
    value: Any

    def _operand(self, other: "Vector | float") -> Any:
        return other.value if isinstance(other, Vector) else self.emitter.constant(other).value

    def _emit(self, instruction: str, other: "Vector | float") -> "Vector":
        emit = getattr(self.emitter.builder, instruction)
        return Vector(self.emitter, emit(self.value, self._operand(other)))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._emit("fadd", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._emit("fmul", other)

    def __rsub__(self, other: float) -> "Vector":
        return self.emitter.constant(other)._emit("fsub", self)

    def __truediv__(self, other: "Vector") -> "Vector":
        return self._emit("fdiv", other)

    def multiply_add(self, factor: "Vector | float", addend: "Vector | float") -> "Vector":
        """`self * factor + addend`, fused where the processor can."""
        emitter = self.emitter
        operands = self.value, self._operand(factor), self._operand(addend)
        return Vector(
            emitter, emitter.call(f"llvm.fmuladd.{emitter.suffix}", emitter.type, *operands)
        )

    def limit(self, comparison: str, bound: float) -> "Vector":
        """Replace the lanes that are "<" or ">" the bound by the bound. NaN stays NaN."""
        builder, edge = self.emitter.builder, self._operand(bound)
        beyond = builder.fcmp_ordered(comparison, self.value, edge)
        return Vector(self.emitter, builder.select(beyond, edge, self.value))

    def shift_bits_left(self, count: int) -> "Vector":
        emitter = self.emitter
        bits = emitter.builder.bitcast(self.value, emitter.integer_type)
        shifted = emitter.builder.shl(bits, emitter.integers(count))
        return Vector(emitter, emitter.builder.bitcast(shifted, emitter.type))
