"""The integer types, for arithmetic on Python's unbounded integers."""

from dataclasses import dataclass

import numpy as np

from gpuconform_suite.numerics.forms import DTYPES, INTEGERS


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    bits: int
    least: int
    most: int

    @property
    def signed(self) -> bool:
        return self.least < 0

    def wrap(self, value: int) -> int:
        return (value - self.least) % (1 << self.bits) + self.least

    def saturate(self, value: int) -> int:
        return min(max(value, self.least), self.most)

    def pattern(self, value: int) -> int:
        """The value's bits, as an unsigned number."""
        return value % (1 << self.bits)

    def unless_overflow(self, value: int) -> int | None:
        """``None`` where C leaves the result undefined, after promotion to ``int`` or without."""
        if self.signed:
            return value if self.least <= value <= self.most else None
        return value if self.bits >= 32 or value < 2**31 else None


def _kind(name: str) -> Kind:
    info = np.iinfo(DTYPES[name])
    return Kind(name, info.bits, info.min, info.max)


KINDS = {name: _kind(name) for name in INTEGERS}


def truncated_quotient(x: int, y: int) -> int:
    size = abs(x) // abs(y)
    return size if (x < 0) == (y < 0) else -size


def truncated_remainder(x: int, y: int) -> int:
    return x - y * truncated_quotient(x, y)
