"""Single machine words as Python integers: two's complement, and IEEE 754 in each rounding mode."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

ROUNDINGS: dict[str, Callable[[Fraction | float], int]] = {
    "rn": round,
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
}


def extended(word: int, bits: int, signed: bool) -> int:
    """Read the low bits of a word as a number."""
    word &= (1 << bits) - 1
    return word - (1 << bits) if signed and bits and word >> (bits - 1) else word


def saturated(value: float, bits: int, signed: bool) -> int:
    least = -(1 << bits - 1) if signed else 0
    return int(min(max(value, least), least + (1 << bits) - 1))


class FloatFormat(NamedTuple):
    """Values are Python floats, which hold those of every format exactly."""

    bits: int
    precision: int
    code: str

    @property
    def largest_exponent(self) -> int:
        return (1 << self.bits - self.precision - 1) - 1

    @property
    def least_normal(self) -> float:
        return math.ldexp(1, 1 - self.largest_exponent)

    def decode(self, word: int) -> float:
        data = extended(word, self.bits, False).to_bytes(self.bits // 8, "little")
        return float(struct.unpack(self.code, data)[0])

    def encode(self, value: float) -> int:
        return int.from_bytes(struct.pack(self.code, value), "little")

    def flushed(self, value: float) -> float:
        return math.copysign(0, value) if abs(value) < self.least_normal else value

    def rounded(self, value: Fraction | float, mode: str) -> float:
        if not value or (isinstance(value, float) and not math.isfinite(value)):
            return float(value)
        exact, sign = Fraction(value), -1 if value < 0 else 1
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
        exponent -= abs(exact) < Fraction(2) ** exponent
        unit = max(exponent, 1 - self.largest_exponent) - self.precision + 1
        units = abs(ROUNDINGS[mode](exact / Fraction(2) ** unit))
        if units.bit_length() + unit <= self.largest_exponent + 1:
            return sign * math.ldexp(units, unit)
        if mode in ("rn", "rp" if sign > 0 else "rm"):
            return sign * math.inf
        return sign * math.ldexp(2 - 2.0 ** (1 - self.precision), self.largest_exponent)

    def fused(self, a: float, b: float, c: float, mode: str) -> float:
        """Return ``a * b + c``, rounded once."""
        if not (math.isfinite(a) and math.isfinite(b)):
            return a * b + c
        if not math.isfinite(c):
            return c
        if exact := Fraction(a) * Fraction(b) + Fraction(c):
            return self.rounded(exact, mode)
        signs = math.copysign(1, a * b), math.copysign(1, c)
        return math.copysign(0, min(signs) if mode == "rm" else max(signs))

    def product(self, a: float, b: float, mode: str) -> float:
        return self.fused(a, b, math.copysign(0, a * b), mode)


F16, F32, F64 = FloatFormat(16, 11, "<e"), FloatFormat(32, 24, "<f"), FloatFormat(64, 53, "<d")


def whole(value: float, mode: str) -> float:
    """Round to an integer, and keep the sign of zero."""
    return math.copysign(ROUNDINGS[mode](value), value) if math.isfinite(value) else value


def zeros_apart(value: float) -> tuple[float, float]:
    """A key that sorts -0 before +0."""
    return value, math.copysign(1, value)
