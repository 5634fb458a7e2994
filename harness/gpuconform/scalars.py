"""The scalar types of kernels: their names, NumPy types and integer arithmetic."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

WIDTHS = (1, 2, 3, 4, 8, 16)
"""The numbers of components that a vector may have."""


@dataclass(frozen=True, slots=True)
class Scalar:
    """A type by its OpenCL C name. The methods work on Python's unbounded integers."""

    name: str
    code: str
    """NumPy's kind and size, such as ``u4``."""
    bits: int
    least: int
    most: int
    """With ``least``, the range in which the type holds every integer."""
    needs: tuple[str, ...] = ()
    """The capabilities that a device must have for it."""

    @property
    def dtype(self) -> "np.dtype[Any]":
        import numpy as np  # A gate reads this module, and starts faster without NumPy.

        return np.dtype(self.code)

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.code[0] == "f"

    @property
    def signed(self) -> bool:
        return self.least < 0

    def wrap(self, value: int) -> int:
        return (value - self.least) % (1 << self.bits) + self.least

    def saturate(self, value: int) -> int:
        return min(max(value, self.least), self.most)

    def pattern(self, value: int) -> int:
        """Return the value's bits, as an unsigned number."""
        return value % (1 << self.bits)

    def unless_overflow(self, value: int) -> int | None:
        """Return ``None`` where C leaves the result undefined, with or without promotion."""
        if self.signed:
            return value if self.least <= value <= self.most else None
        return value if self.bits >= 32 or value < 2**31 else None


def _integer(name: str, code: str, *needs: str) -> Scalar:
    bits = 8 * int(code[1])
    least = -(2 ** (bits - 1)) if code[0] == "i" else 0
    return Scalar(name, code, bits, least, least + 2**bits - 1, needs)


SCALARS = {
    scalar.name: scalar
    for scalar in (
        _integer("char", "i1"),
        _integer("uchar", "u1"),
        _integer("short", "i2"),
        _integer("ushort", "u2"),
        _integer("int", "i4"),
        _integer("uint", "u4"),
        _integer("long", "i8", "int64"),
        _integer("ulong", "u8", "int64"),
        Scalar("float", "f4", 32, -(2**24), 2**24),
        Scalar("double", "f8", 64, -(2**53), 2**53, ("fp64",)),
        Scalar("half", "f2", 16, -(2**11), 2**11, ("fp16",)),
    )
}
INTEGERS = {name: scalar for name, scalar in SCALARS.items() if not scalar.is_float}
FLOATS = tuple(name for name, scalar in SCALARS.items() if scalar.is_float)


def integer_like(type_name: str, kind: str, scale: int = 1) -> str:
    """Name the signed (``i``) or unsigned (``u``) type of ``scale`` times this type's size."""
    wanted = f"{kind}{SCALARS[type_name].size * scale}"
    return next(name for name, scalar in INTEGERS.items() if scalar.code == wanted)


def truncated_quotient(x: int, y: int) -> int:
    """Divide as C does, towards zero."""
    size = abs(x) // abs(y)
    return size if (x < 0) == (y < 0) else -size


def truncated_remainder(x: int, y: int) -> int:
    return x - y * truncated_quotient(x, y)
