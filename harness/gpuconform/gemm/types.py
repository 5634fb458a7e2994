"""Element types, and the combinations of input, output and compute type that exist."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.gemm.status import GemmError, Status
from gpuconform.scalars import SCALARS


class Element(Enum):
    """An element type, by rocBLAS's name."""

    F16 = "f16_r"
    BF16 = "bf16_r"
    F32 = "f32_r"
    F64 = "f64_r"
    C32 = "f32_c"
    C64 = "f64_c"
    I8 = "i8_r"
    I32 = "i32_r"

    @classmethod
    def named(cls, name: str) -> "Element":
        """Accept rocBLAS's names and its aliases h, s, d, c and z, in either case."""
        try:
            return _ALIASES.get(name.lower()) or cls(name.lower())
        except ValueError:
            raise GemmError(Status.NOT_IMPLEMENTED, f"type {name} is not supported") from None

    @property
    def dtype(self) -> np.dtype[Any]:
        if self is Element.BF16:
            import ml_dtypes  # Slow to import, and most workers never need it.

            bfloat16: type[np.generic] = ml_dtypes.bfloat16
            return np.dtype(bfloat16)
        return np.dtype(_FORMATS[self][0])

    @property
    def size(self) -> int:
        return np.dtype(_FORMATS[self][0]).itemsize

    @property
    def precision(self) -> int:
        """Every integer of at most this many bits is representable."""
        return _FORMATS[self][1]


def _format(name: str, is_complex: bool = False) -> tuple[DTypeLike, int]:
    scalar = SCALARS[name]
    return f"c{2 * scalar.size}" if is_complex else scalar.dtype, (scalar.most - 1).bit_length()


_ALIASES = dict(
    zip("hsdcz", (Element.F16, Element.F32, Element.F64, Element.C32, Element.C64), strict=True)
)
_FORMATS: dict[Element, tuple[DTypeLike, int]] = {
    Element.F16: _format("half"),
    Element.BF16: ("u2", 8),
    Element.F32: _format("float"),
    Element.F64: _format("double"),
    Element.C32: _format("float", is_complex=True),
    Element.C64: _format("double", is_complex=True),
    Element.I8: _format("char"),
    Element.I32: _format("int"),
}


@dataclass(frozen=True)
class Types:
    name: str
    input: Element
    output: Element
    compute: Element
    packing: int = 1
    """How many successive values along k form one stored element."""

    @property
    def is_complex(self) -> bool:
        return self.compute in (Element.C32, Element.C64)

    @property
    def is_integer(self) -> bool:
        return self.compute is Element.I32

    @property
    def is_double(self) -> bool:
        return self.compute in (Element.F64, Element.C64)

    @property
    def high_precision_accumulate(self) -> bool:
        return self.compute is not self.input

    @property
    def parts(self) -> int:
        """Real numbers in an element."""
        return 2 if self.is_complex else 1

    @property
    def scalar(self) -> Element:
        """The type in which kernels take α and β, and finish a sum."""
        return Element.F32 if self.compute is Element.F16 else self.compute

    def rounded(self, scalar: complex) -> NDArray[Any]:
        """Return α or β in the compute type, as the caller of a GEMM gives it."""
        return np.array(scalar if self.is_complex else scalar.real, self.compute.dtype)


HALF = Types("half", Element.F16, Element.F16, Element.F16)
FLOAT = Types("float", Element.F32, Element.F32, Element.F32)
DOUBLE = Types("double", Element.F64, Element.F64, Element.F64)
COMPLEX_FLOAT = Types("complex_float", Element.C32, Element.C32, Element.C32)
COMPLEX_DOUBLE = Types("complex_double", Element.C64, Element.C64, Element.C64)
HALF_FLOAT = Types("half_float", Element.F16, Element.F16, Element.F32)
BFLOAT16 = Types("bfloat16", Element.BF16, Element.BF16, Element.F32)
INT8 = Types("int8", Element.I8, Element.I32, Element.I32)
INT8X4 = Types("int8x4", Element.I8, Element.I32, Element.I32, packing=4)

ALL = (HALF, FLOAT, DOUBLE, COMPLEX_FLOAT, COMPLEX_DOUBLE, HALF_FLOAT, BFLOAT16, INT8, INT8X4)
BY_NAME = {types.name: types for types in ALL}


def named(name: str) -> Types:
    if name not in BY_NAME:
        choices = ", ".join(BY_NAME)
        raise GemmError(Status.NOT_IMPLEMENTED, f"types {name!r} are not among {choices}")
    return BY_NAME[name]


def combination(source: Element, output: Element, compute: Element) -> Types:
    """Return the unpacked combination of an input, an output and a compute type."""
    for types in ALL:
        if (types.input, types.output, types.compute) == (source, output, compute):
            return types
    names = "/".join(element.value for element in (source, output, compute))
    raise GemmError(Status.NOT_IMPLEMENTED, f"input/output/compute types {names} are not supported")
