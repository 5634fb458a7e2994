"""Drawing programs. Few instructions on few registers make the patterns that an optimiser folds."""

import math
from collections.abc import Iterable
from functools import cache
from random import Random
from typing import NamedTuple

from gpuconform.bits import F32, F64
from gpuconform_suite.ptx import float_forms as floats
from gpuconform_suite.ptx import integer_forms as integers
from gpuconform_suite.ptx.forms import BITS, HELD_IN, Form
from gpuconform_suite.ptx.model import (
    REGISTERS,
    Body,
    Branch,
    Condition,
    Loop,
    Operand,
    Program,
    Statement,
    Step,
    Values,
    walk,
)

THREADS = 16
_FLOATS = (
    0.0,
    1.0,
    2.0,
    0.5,
    1.5,
    3.0,
    0.1,
    255.0,
    2.0**24,
    2.0**31,
    2.0**-126,
    2.0**-140,
    math.inf,
)
Families = list[list[Form]]


class Theme(NamedTuple):
    own: Families
    """The forms of each opcode. A program has at least one of them."""
    others: Families
    has_control_flow: bool = False
    is_chain: bool = False
    """Whether each step takes the result of the last, and only the final one is stored. A compiler
    merges instructions only where nothing else needs the values between them."""
    architecture: int = 50
    """The first that has all of its instructions."""


def _families(*groups: Iterable[Form]) -> Families:
    found: dict[tuple[str, bool], list[Form]] = {}
    for form in (form for group in groups for form in group):
        found.setdefault((form.opcode, form.name.endswith("pred")), []).append(form)
    return list(found.values())


def _themes() -> dict[str, Theme]:
    words, short, long = (integers.of_width(bits) for bits in (32, 16, 64))
    plain = {
        "add",
        "sub",
        "neg",
        "abs",
        "min",
        "max",
        "mul",
        "mad",
        "and",
        "xor",
        "not",
        "shl",
        "shr",
    }
    common = _families(form for form in words if form.opcode in plain and "wide" not in form.name)
    sums = _families(integers.arithmetic(32, True), integers.arithmetic(32, False))
    sums += _families(integers.narrow_and_saturating(), integers.carries())
    bitwise = _families(integers.logic(32), integers.three_words(), integers.bit_fields(32))
    tests = _families(integers.comparisons(32), integers.predicates())
    casts = _families(integers.conversions()) * 4 + _families(*map(integers.halves, (32, 64)))
    exact = [
        _families(floats.arithmetic(of), floats.comparisons(of), floats.conversions(of))
        for of in (F32, F64)
    ]
    extremes = [each for each in common if each[0].opcode in ("min", "max")]
    signs = [each for each in common if each[0].opcode in ("neg", "abs", "not", "add", "sub")]
    packed = _families(integers.pairs(), integers.dot_products())
    return {
        "arithmetic": Theme(sums, common),
        "extremes": Theme(extremes, signs, is_chain=True),
        "chains": Theme(common + tests[:1], sums + bitwise + tests + casts[:1], is_chain=True),
        "bits": Theme(bitwise, bitwise + common),
        "predicates": Theme(tests, tests + common),
        "control_flow": Theme(tests + common, common + bitwise + sums, has_control_flow=True),
        "short": Theme(_families(short, integers.comparisons(16)), _families(short) + casts),
        "long": Theme(_families(long, integers.comparisons(64)), _families(long) + casts),
        "conversions": Theme(casts, common + _families(short, long)),
        "packed": Theme(packed, packed + common, architecture=90),
        "single": Theme(exact[0], exact[0] + tests[:1]),
        "double": Theme(exact[1], exact[1] + _families(integers.comparisons(64))[:1]),
    }


THEMES = _themes()


def _word(random: Random, bits: int) -> int:
    """Mostly a value at which some width or sign ends."""
    edge = 1 << random.choice([n for n in (7, 8, 15, 16, 23, 24, 31, 32, 63) if n < bits])
    power = 1 << random.randrange(bits)
    choices = (0, 1, -1, random.randint(-8, 8), edge, edge - 1, -edge, 1 << bits - 1, power)
    return random.choice((*choices, power - 1, random.getrandbits(bits))) % (1 << bits)


def _float(random: Random, bits: int) -> int:
    of = F32 if bits == 32 else F64
    return of.encode(random.choice((1, -1)) * random.choice((*_FLOATS, random.uniform(0, 9))))


@cache
def input_rows() -> list[Values]:
    """Return what each thread's registers start with. Every program has the same."""
    random = Random(0)

    def value(row: int, bits: int) -> int:
        if bits == 1 or row % 4 == 0:
            return random.getrandbits(bits)
        if row % 4 == 1:
            return _float(random, bits) if bits > 16 else random.getrandbits(bits)
        return _word(random, bits) if row % 8 != 2 else random.randint(-9, 33) % (1 << bits)

    return [{name: value(row, BITS[name[0]]) for name in REGISTERS} for row in range(THREADS)]


class _Drawing:
    def __init__(self, theme: Theme, random: Random) -> None:
        self._random, self._is_chain = random, theme.is_chain
        families = random.choices(theme.own, k=random.randint(1, 3))
        families += random.choices(theme.others, k=random.randint(1, 3))
        self._forms = [random.choice(each) for each in families for _ in range(2)]
        self._registers = random.randint(2, 4)
        self._constants = random.choice((0.1, 0.25, 0.4))
        self._blocks = 0.2 if theme.has_control_flow else random.choice((0, 0, 0, 0.08))
        self._guards = random.choice((0, 0, 0.2)) if self._blocks else random.choice((0, 0, 0, 0.1))
        self._latest: dict[str, str] = {}

    def program(self) -> Program:
        if self._is_chain:
            return self._chain()
        body = self._body(self._random.randint(6, 20), depth=0)
        written = {each.result for each in walk(body) if isinstance(each, Step)}
        return Program(body, tuple(sorted(written)))

    def _chain(self) -> Program:
        steps = [self._step()]
        for _ in range(self._random.randint(3, 11)):
            step, last = self._step(), steps[-1].result
            kinds = step.form.operands.lower()
            if places := [n for n, kind in enumerate(kinds) if HELD_IN.get(kind) == last[0]]:
                operands = list(step.operands)
                operands[self._random.choice(places)] = last
                steps.append(step._replace(operands=tuple(operands)))
        return Program(tuple(steps), (steps[-1].result,))

    def _body(self, length: int, depth: int) -> Body:
        return tuple(self._statement(depth) for _ in range(length))

    def _statement(self, depth: int) -> Statement:
        random = self._random
        if depth >= 2 or random.random() >= self._blocks:
            return self._step()
        body = self._body(random.randint(1, 3), depth + 1)
        if random.random() < 0.4:
            return Loop(random.choice((2, 3, 5, self._register("r"))), body)
        return Branch(self._condition(), body, self._body(random.choice((0, 0, 1, 2)), depth + 1))

    def _step(self) -> Step:
        random = self._random
        form = random.choice(self._forms)
        if form.result != "p" and random.random() < self._constants / 5:
            kind = "f" if "f" in form.operands else "g" if "g" in form.operands else form.result
            form, operands = integers.MOVES[HELD_IN[kind]], [self._constant(kind, 0)]
        else:
            bits = max(BITS[form.result], 16)
            operands = [self._operand(kind, bits) for kind in form.operands]
        guard = self._condition() if random.random() < self._guards else None
        result = self._latest[form.result] = self._register(form.result)
        return Step(form, result, tuple(operands), guard)

    def _condition(self) -> Condition:
        return Condition(self._register("p"), self._random.getrandbits(1))

    def _register(self, letter: str) -> str:
        return f"{letter}{self._random.randrange(self._registers)}"

    def _operand(self, kind: str, bits: int) -> Operand:
        random, letter = self._random, HELD_IN.get(kind.lower())
        share = 0 if kind.isupper() else 0.7 if kind == "a" else self._constants
        if letter is None or random.random() < share:
            return self._constant(kind, bits)
        takes_latest = letter in self._latest and not self._is_chain and random.random() < 0.3
        return self._latest[letter] if takes_latest else self._register(letter)

    def _constant(self, kind: str, bits: int) -> Operand:
        """``bits`` is the width of the instruction."""
        random = self._random
        if kind in "an":
            return random.choice(
                (0, 1, 8, 16, bits - 1, bits, *random.choices(range(bits + 2), k=4))
            )
        if kind == "t":
            return random.getrandbits(8)
        if kind == "v":  # Division by 0 is left open, and that by -1 may overflow.
            return word if 0 < (word := _word(random, bits)) < (1 << bits) - 1 else 7
        return (_float if kind in "fg" else _word)(random, BITS[HELD_IN[kind]])


def draw(theme: str, seed: int, number: int) -> Program:
    """Return a program whose result PTX defines for some of the inputs."""
    random = Random(f"{theme} {seed} {number}")
    while True:
        program = _Drawing(THEMES[theme], random).program()
        if any(map(program.results, input_rows())):
            return program
