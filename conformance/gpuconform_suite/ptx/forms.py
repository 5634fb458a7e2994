"""What the generator knows of one spelling of a PTX instruction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

BITS = {"p": 1, "h": 16, "r": 32, "d": 64}
"""The classes of register, by the letter with which their names begin."""
CLASS_OF = {bits: letter for letter, bits in BITS.items()}
HELD_IN = {letter: letter for letter in BITS} | {"f": "r", "g": "d", "a": "r"}
"""The kinds of operand that may be a register: ``f`` and ``g`` are floats of 32 and 64 bits, and
``a`` is the amount of a shift. A capital letter must be a register. The other kinds are constants:
``n`` a position or length in bits, ``t`` a truth table and ``v`` a divisor."""


class UndefinedError(Exception):
    """PTX leaves the result for these operands open."""


class Corner(NamedTuple):
    """Operands for which a compiler may be wrong, though it is right for all others."""

    name: str
    holds: Callable[..., bool]


@dataclass(frozen=True, eq=False)
class Form:
    name: str
    """The opcode and its modifiers. Those of several instructions are joined by ``+``."""
    result: str
    operands: str
    """A letter for the kind of each."""
    compute: Callable[..., int]
    """From unsigned words. Bits beyond the result's width are dropped."""
    template: str = ""
    """Instructions on ``{0}``, the result, and ``{1}``…, where the name alone does not spell them.
    ``%t`` and ``%u`` are spare registers of 32 and 16 bits."""
    corner: Corner | None = None

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    def spelled(self, *operands: str) -> list[str]:
        if self.template:
            return self.template.format(*operands).split("; ")
        return [f"{self.name} {', '.join(operands)}"]

    def __repr__(self) -> str:
        return self.name
