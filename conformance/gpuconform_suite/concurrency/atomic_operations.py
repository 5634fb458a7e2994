"""What each atomic leaves in its cell, and which spellings have it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.loader import Source
from gpuconform.report.model import ProfileName
from gpuconform.target import CUDA_C, OPENCL_C, Dialect

Words = NDArray[Any]


def _as_floats(words: Words) -> Words:
    return words.view(f"f{words.itemsize}")


NEW_VALUE: dict[str, Callable[[Words, Words, Words], Words]] = {
    "add": lambda old, operand, _: old + operand,
    "sub": lambda old, operand, _: old - operand,
    "inc": lambda old, *_: old + 1,
    "dec": lambda old, *_: old - 1,
    "min": lambda old, operand, _: np.minimum(old, operand),
    "max": lambda old, operand, _: np.maximum(old, operand),
    "and": lambda old, operand, _: old & operand,
    "or": lambda old, operand, _: old | operand,
    "xor": lambda old, operand, _: old ^ operand,
    "xchg": lambda _, operand, __: operand,
    "cmpxchg": lambda old, operand, expected: np.where(old == expected, operand, old),
    "float_xchg": lambda _, operand, __: operand,
    "float_add": lambda old, operand, _: (_as_floats(old) + _as_floats(operand)).view(old.dtype),
    "wrapping_inc": lambda old, limit, _: np.where(old >= limit, 0, old + 1),
    "wrapping_dec": lambda old, limit, _: np.where((old == 0) | (old > limit), limit, old - 1),
}
"""From the old value, the operand and the value to compare with."""

CODES = {name: code for code, name in enumerate(NEW_VALUE)}
_EVERYWHERE = ("add", "min", "max", "and", "or", "xor", "xchg", "cmpxchg")
_OPENCL = (*_EVERYWHERE, "sub", "inc", "dec")


@dataclass(frozen=True)
class Atomics:
    """One set of atomic functions, at one width."""

    prefix: str
    dialect: Dialect
    header: str
    bits: int
    signed_operations: tuple[str, ...]
    unsigned_operations: tuple[str, ...]
    needs: tuple[str, ...] = ()
    profile: ProfileName = "smoke"

    @property
    def source(self) -> Source:
        wide = self.dialect.atomic_int64
        signed, unsigned = ("int", "uint") if self.bits == 32 else (wide, f"unsigned {wide}")
        files = (f"concurrency/{name}" for name in ("spellings.h", self.header, "atomics.kernel"))
        codes = {f"OP_{name.upper()}": code for name, code in CODES.items()}
        return Source.from_fixture(
            *files, BITS=self.bits, WORD=unsigned, SIGNED_WORD=signed, **codes
        )


_INT64_ATOMICS = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
_C11 = (*_EVERYWHERE, "sub")
_CUDA_NARROW = (*_C11, "wrapping_inc", "wrapping_dec", "float_add")

OPENCL_32 = Atomics("", OPENCL_C, "atomics_32.h", 32, _OPENCL, (*_OPENCL, "float_xchg"))
OPENCL_64 = Atomics("", OPENCL_C, "atomics_64.h", 64, _OPENCL, _OPENCL, _INT64_ATOMICS, "standard")
OPENCL_C11 = Atomics("c11_", OPENCL_C, "atomics_c11.h", 32, _C11, _C11, profile="standard")
CUDA_32 = Atomics("", CUDA_C, "atomics_cuda.h", 32, ("min", "max", "sub"), _CUDA_NARROW)
CUDA_64 = Atomics("", CUDA_C, "atomics_cuda.h", 64, ("min", "max"), (*_EVERYWHERE, "float_add"))
ALL = (OPENCL_32, OPENCL_64, OPENCL_C11, CUDA_32, CUDA_64)
