"""The floating-point instructions."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from gpuconform.backends.sass.decoding import Effect, Instruction
from gpuconform.backends.sass.integers import RELATIONS, set_predicates
from gpuconform.bits import F16, F32, F64, FloatFormat, extended, saturated, whole, zeros_apart

_TO_WHOLE = {"": "rn", "TRUNC": "rz", "FLOOR": "rm", "CEIL": "rp"}
_INTEGERS = [f"{sign}{bits}" for sign in "SU" for bits in (8, 16, 32, 64)]
_SOURCE, _RESULT = {F32: "f", F64: "F"}, {F32: "w", F64: "W"}


def _word(of: FloatFormat, value: float) -> int:
    return (1 << of.bits - 1) - 1 if math.isnan(value) else of.encode(value)


def _mode(i: Instruction) -> str:
    return i.one_of("RZ", "RM", "RP", default="RN").lower()


def _flush(i: Instruction, of: FloatFormat) -> Callable[[float], float]:
    return of.flushed if of is F32 and i.has("FTZ") else float


def arithmetic(i: Instruction) -> Effect:
    of = F64 if i.opcode[0] == "D" else F32
    mode, flush, saturates = _mode(i), _flush(i, of), i.has("SAT")
    rules: dict[str, Callable[..., float]] = {
        "ADD": lambda a, b: of.fused(a, 1, b, mode),
        "MUL": lambda a, b: of.product(a, b, mode),
        "FMA": lambda a, b, c: of.fused(a, b, c, mode),
    }
    rule = rules[i.opcode[1:]]

    def computed(*words: int) -> int:
        value = flush(rule(*[flush(of.decode(word)) for word in words]))
        return _word(of, (min(value, 1.0) if value > 0 else 0.0) if saturates else value)

    return i.compute(_RESULT[of], _SOURCE[of] * (3 if i.opcode[1:] == "FMA" else 2), computed)


def _is_chosen(a: float, b: float, is_least: int) -> bool:
    """Tell whether the minimum or maximum is ``a``. A number is preferred to a NaN."""
    if math.isnan(a) or math.isnan(b):
        return math.isnan(b)
    return (zeros_apart(a) < zeros_apart(b)) == is_least


def extreme(i: Instruction) -> Effect:
    flush = _flush(i, F32)

    def chosen(*sources: int) -> int:
        values = [flush(F32.decode(word)) for word in sources[:-1]]
        return _word(F32, reduce(lambda a, b: a if _is_chosen(a, b, sources[-1]) else b, values))

    return i.compute("w", "fffp" if i.opcode == "FMNMX3" else "ffp", chosen)


def compare(i: Instruction) -> Effect:
    of = F64 if i.opcode[0] == "D" else F32
    flush = _flush(i, of)
    name = i.one_of(*RELATIONS, *(f"{each}U" for each in RELATIONS), "NUM", "NAN", "MIN", "MAX")
    if name in ("MIN", "MAX"):
        return _choose(i, of, name == "MIN")

    def holds(*words: int) -> int:
        a, b = (flush(of.decode(word)) for word in words)
        if math.isnan(a) or math.isnan(b):
            return name == "NAN" or name.endswith("U")
        return name == "NUM" if name in ("NUM", "NAN") else RELATIONS[name[:2]](a, b)

    return set_predicates(i, _SOURCE[of] * 2, holds)


def _choose(i: Instruction, of: FloatFormat, is_least: bool) -> Effect:
    """The first result tells whether to take the first source, the second whether both are NaN."""
    i.one_of("AND")
    first, second = i.writer("p"), i.writer("p")
    readers, other = [i.reader(_SOURCE[of]) for _ in range(2)], i.reader("p")

    def effect(thread: dict[object, int]) -> None:
        (a, b), given = [of.decode(read(thread)) for read in readers], other(thread)
        first(thread, given and _is_chosen(a, b, is_least))
        second(thread, given and math.isnan(a) and math.isnan(b))

    return effect


def _to_whole(i: Instruction) -> tuple[FloatFormat, Callable[[int], float]]:
    of, mode = F64 if i.has("F64") else F32, _TO_WHOLE[i.one_of(*_TO_WHOLE, default="")]
    flush = _flush(i, of)
    return of, lambda word: whole(flush(of.decode(word)), mode)


def round_to_whole(i: Instruction) -> Effect:
    of, rounded = _to_whole(i)
    return i.compute(_RESULT[of], _SOURCE[of], lambda word: _word(of, rounded(word)))


def to_integer(i: Instruction) -> Effect:
    (of, rounded), type_ = _to_whole(i), i.one_of(*_INTEGERS, default="S32")
    bits, nan_is_zero = int(type_[1:]), i.has("NTZ")

    def converted(word: int) -> int:
        if math.isnan(value := rounded(word)):
            return 0 if nan_is_zero else 1 << bits - 1
        return saturated(value, bits, type_[0] == "S")

    return i.compute("W" if bits == 64 else "w", _SOURCE[of], converted)


def from_integer(i: Instruction) -> Effect:
    of = F64 if i.one_of("F32", "F64", default="F32") == "F64" else F32
    type_, mode = i.one_of(*_INTEGERS, default="S32"), _mode(i)
    bits, signed = int(type_[1:]), type_[0] == "S"
    return i.compute(
        _RESULT[of],
        "W" if bits == 64 else "w",
        lambda word: of.encode(of.rounded(extended(word, bits, signed), mode)),
    )


def convert(i: Instruction) -> Effect:
    to, of = (F64 if i.one_of("F32", "F64") == "F64" else F32 for _ in range(2))
    mode = _mode(i)
    return i.compute(_RESULT[to], _SOURCE[of], lambda a: _word(to, to.rounded(of.decode(a), mode)))


def reciprocal(i: Instruction) -> Effect:
    """Integer division starts from it. It is rounded correctly, where hardware errs by an ulp."""
    i.one_of("RCP")

    def inverse(word: int) -> int:
        value = F32.flushed(F32.decode(word))
        if value and math.isfinite(value):
            return F32.encode(F32.flushed(F32.rounded(1 / Fraction(value), "rn")))
        return _word(F32, 1 / value if value else math.copysign(math.inf, value))

    return i.compute("w", "f", inverse)


def constant_of_halves(i: Instruction) -> Effect:
    """Only ``-0 × 0 + constant`` is known, with which the compiler sets a register."""
    i.has("MMA")
    write = i.writer("w")
    if [i.take(), i.take()] != ["-RZ", "RZ"]:
        raise i.refusal()
    value = i.real(i.take(), F16) << 16 | i.real(i.take(), F16)
    return lambda thread: write(thread, value)


RULES: dict[str, Callable[[Instruction], Effect]] = {
    **dict.fromkeys(("FADD", "FMUL", "FFMA", "DADD", "DMUL", "DFMA"), arithmetic),
    "DSETP": compare,
    "F2F": convert,
    "F2I": to_integer,
    "FMNMX": extreme,
    "FMNMX3": extreme,
    "FRND": round_to_whole,
    "FSEL": lambda i: i.compute("w", "ffp", lambda a, b, p: a if p else b),
    "FSETP": compare,
    "HFMA2": constant_of_halves,
    "I2F": from_integer,
    "I2FP": from_integer,
    "MUFU": reciprocal,
}
