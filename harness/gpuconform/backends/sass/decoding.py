"""Reading one line of a disassembly. A modifier or operand that no rule asks for is refused."""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from gpuconform.bits import F32, F64, FloatFormat

WORD = 0xFFFFFFFF
BANK = 1 << 16
"""The bytes of each bank of constants."""
Thread = dict[Any, Any]
"""Registers by name, the words of the constant banks by address, and ``memory``."""
Reader = Callable[[Thread], int]
Writer = Callable[[Thread, int], None]
Effect = Callable[[Thread], str | int | None]
"""It returns where to go on, if not with the next instruction: a label or an address."""

_REGISTER = re.compile(r"(U?R)(\d+|Z)")
_PREDICATE = re.compile(r"U?P[0-6T]")
_CONSTANT = re.compile(r"c\[0x([02])\] ?\[(?:(U?R(?:\d+|Z))\+?)?(0x\w+)?\]")
_ADDRESS = re.compile(r"(?:desc\[UR\d+\])?\[(R\d+)\.64(?:\+(-?0x\w+))?\]")
_INTEGER = re.compile(r"-?0x[0-9a-f]+")
_REAL = re.compile(r"[-+]?(INF|[\d.]+(e[-+]\d+)?)")


class NotInterpretedError(Exception):
    """The machine code holds something whose meaning is not known."""


class Instruction:
    def __init__(self, text: str) -> None:
        self.name, _, rest = text.partition(" ")
        self.opcode, *self._modifiers = self.name.split(".")
        self.operands = [each.strip().removesuffix(".reuse") for each in rest.split(",") if each]

    def refusal(self, what: str = "") -> NotInterpretedError:
        return NotInterpretedError(f"{self.name} {re.sub(r'[0-9]+', '0', what)}".strip())

    def has(self, modifier: str) -> bool:
        if found := modifier in self._modifiers:
            self._modifiers.remove(modifier)
        return found

    def one_of(self, *modifiers: str, default: str | None = None) -> str:
        """Take the first modifier that is among these."""
        chosen = next((each for each in self._modifiers if each in modifiers), default)
        if chosen is None:
            raise self.refusal()
        self.has(chosen)
        return chosen

    def finish(self) -> None:
        if self._modifiers or self.operands:
            raise self.refusal(", ".join(self.operands))

    def take(self) -> str:
        if not self.operands:
            raise self.refusal("with too few operands")
        return self.operands.pop(0)

    def is_at_predicate(self) -> bool:
        return bool(self.operands and _PREDICATE.fullmatch(self.operands[0]))

    def compute(self, result: str, sources: str, rule: Callable[..., int]) -> Effect:
        """Take a result and its sources, of the kinds that ``writer`` and ``reader`` know."""
        write, readers = self.writer(result), [self.reader(kind) for kind in sources]
        return lambda thread: write(thread, rule(*[read(thread) for read in readers]))

    def writer(self, kind: str) -> Writer:
        """``w`` is a word, ``W`` a pair, and ``p`` a predicate. ``c`` and ``C`` are a word and a
        pair, with the predicates that receive the carries."""
        name = self.take()
        if not (_PREDICATE if kind == "p" else _REGISTER).fullmatch(name):
            raise self.refusal(name)
        cells = [] if name[-1] in "ZT" else [name, _next(name)] if kind.isupper() else [name]
        carries = []
        while kind in "cC" and self.is_at_predicate():
            carries.append(self.writer("p"))
        if len(cells) == 1 and not carries:
            mask = 1 if kind == "p" else WORD
            return lambda thread, value: thread.__setitem__(name, value & mask)

        def write(thread: Thread, value: int) -> None:
            for place, cell in enumerate(cells):
                thread[cell] = value >> 32 * place & WORD
            for count, carry in enumerate(carries):
                carry(thread, value >> (64 if kind == "C" else 32) > count)

        return write

    def reader(self, kind: str) -> Reader:
        """``w`` is a word, ``n`` one that may be negated or inverted, and ``f`` the bits of a
        float; their capitals are pairs. ``p`` is a predicate, and ``a`` a global address."""
        text, bits = self.take(), 64 if kind.isupper() else 32
        if kind == "p":
            return self.predicate(text)
        if kind == "a" and (address := _ADDRESS.fullmatch(text)):
            base, offset = self._stored(address[1], 64), int(address[2] or "0", 16)
            return lambda thread: base(thread) + offset
        if kind in "fF":
            return self._float(text, F64 if kind == "F" else F32)
        if kind in "wn" and _INTEGER.fullmatch(text):
            value = int(text, 16) & WORD
            return lambda _: value
        if kind == "W" and _INTEGER.fullmatch(text):  # A constant is the high word of a pair.
            return lambda _: (int(text, 16) & WORD) << 32
        if kind in "nN" and text[0] in "-~":
            # An adder negates by inverting and adding one, so that -0 carries.
            read, top = self._stored(text[1:], bits), (1 << bits) - (text[0] == "~")
            return lambda thread: top - read(thread)
        return self._stored(text, bits)

    def predicate(self, text: str) -> Reader:
        if text.endswith(".SIGN"):
            read = self._stored(text.removesuffix(".SIGN").removesuffix(".reuse"), 32)
            return lambda thread: read(thread) >> 31
        name = text.removeprefix("!")
        if not _PREDICATE.fullmatch(name):
            raise self.refusal(text)
        return itemgetter(name) if name == text else lambda thread: 1 - thread[name]

    def real(self, text: str, of: FloatFormat) -> int:
        """Return the bits of a constant. Those of a NaN are given, or the high ones of a double."""
        if _INTEGER.fullmatch(text):
            return int(text, 16) << 32 * (of is F64)
        if not _REAL.fullmatch(text):
            raise self.refusal(text)
        return of.encode(float(text))

    def _float(self, text: str, of: FloatFormat) -> Reader:
        if _REAL.fullmatch(text) or _INTEGER.fullmatch(text):
            value = self.real(text, of)
            return lambda _: value
        sign, name = 1 << of.bits - 1, text.removeprefix("-")
        flipped, kept = sign * (name != text), ~sign if name[0] == "|" else -1
        read = self._stored(name.strip("|"), of.bits)
        return lambda thread: read(thread) & kept ^ flipped

    def _stored(self, text: str, bits: int) -> Reader:
        if _REGISTER.fullmatch(text):
            high = _next(text)
            return itemgetter(text) if bits == 32 else lambda t: t[text] | t[high] << 32
        if not (constant := _CONSTANT.fullmatch(text)):
            raise self.refusal(text)
        base, offset = constant[2] or "RZ", BANK * int(constant[1]) + int(constant[3] or "0", 16)
        if bits == 32:
            return lambda t: t[t[base] + offset]
        return lambda t: t[t[base] + offset] | t[t[base] + offset + 4] << 32


def _next(register: str) -> str:
    return re.sub(r"\d+", lambda number: str(int(number[0]) + 1), register)
