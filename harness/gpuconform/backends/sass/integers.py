"""The integer, bit and predicate instructions. NVIDIA documents only their names."""

import operator
from collections.abc import Callable
from functools import cache

from gpuconform.backends.sass.decoding import WORD, Effect, Instruction, Thread
from gpuconform.bits import extended, saturated

Rule = Callable[..., int]
RELATIONS: dict[str, Rule] = {
    n.upper(): getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge")
}
_JOINS: dict[str, Rule] = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def _number(i: Instruction) -> Callable[[int], int]:
    """Read words as the instruction's type."""
    return WORD.__and__ if i.has("U32") else lambda word: (word + 2**31 & WORD) - 2**31


def _lanes(word: int, type_: str) -> list[int]:
    bits = int(type_[1:].partition("x")[0])
    return [extended(word >> shift, bits, type_[0] == "S") for shift in range(0, 32, bits)]


def _joined(lanes: list[int]) -> int:
    bits = 32 // len(lanes)
    return sum(extended(lane, bits, False) << bits * place for place, lane in enumerate(lanes))


def add_three(i: Instruction) -> Effect:
    return i.compute("c", "nnnpp" if i.has("X") else "nnn", lambda *terms: sum(terms))


def add_lanes(i: Instruction) -> Effect:
    if not i.has("16x2"):
        return i.compute("w", "nn", operator.add)
    return i.compute("w", "ww", lambda a, b: (a >> 16) + (b >> 16) << 16 | a + b & 0xFFFF)


def multiply_add(i: Instruction) -> Effect:
    """``MOV``, ``SHL`` and ``IADD`` only tell the reader what the operands amount to."""
    number, carry = _number(i), "p" * i.has("X")
    form = i.one_of("WIDE", "HI", "MOV", "SHL", "IADD", default="")
    if form not in ("WIDE", "HI"):
        return i.compute("w", "nnn" + carry, lambda a, b, c, x=0: a * b + c + x)
    shift = 32 if form == "HI" else 0
    return i.compute(
        "c" if shift else "C",
        "wwN" + carry,
        lambda a, b, c, x=0: number(a) * number(b) % 2**64 + c + x >> shift,
    )


def shift_and_add(i: Instruction) -> Effect:
    """A sign before the first source applies to it once it is shifted."""
    is_high, carry = i.has("HI"), "p" * i.has("X")
    is_extended = is_high and i.has("SX32")
    write = i.writer("c")
    top = {"-": 2**32, "~": WORD}.get(i.operands[0][0])
    i.operands[0] = i.operands[0].lstrip("-~")
    low, addend = i.reader("w"), i.reader("n")
    high = i.reader("w") if is_high and not is_extended else lambda t: -(low(t) >> 31)
    amount, carries = i.reader("w"), [i.reader(kind) for kind in carry]

    def effect(t: Thread) -> None:
        shifted = (high(t) << 32 | low(t)) << amount(t) >> 32 * is_high & WORD
        write(t, (top - shifted if top else shifted) + addend(t) + sum(x(t) for x in carries))

    return effect


@cache
def _table(table: int) -> Rule:
    rows = [(-(~n >> 2 & 1), -(~n >> 1 & 1), -(~n & 1)) for n in range(8) if table >> n & 1]
    return lambda a, b, c: sum([(a ^ x) & (b ^ y) & (c ^ z) for x, y, z in rows])


def look_up(i: Instruction) -> Effect:
    i.one_of("LUT")
    tell = i.writer("p") if i.is_at_predicate() else None
    write, (a, b, c, table, other) = i.writer("w"), [i.reader(kind) for kind in "wwwwp"]

    def effect(t: Thread) -> None:
        value = _table(table(t))(a(t), b(t), c(t)) & WORD
        if tell:
            tell(t, bool(value) | other(t))
        write(t, value)

    return effect


def look_up_predicates(i: Instruction) -> Effect:
    i.one_of("LUT")
    if i.operands.pop(1) not in ("PT", "UPT"):
        raise i.refusal("with two results")
    return i.compute("p", "pppww", lambda a, b, c, table, _: table >> (a << 2 | b << 1 | c))


def funnel_shift(i: Instruction) -> Effect:
    is_left, wraps = i.one_of("L", "R") == "L", i.has("W")
    type_, half = i.one_of("U32", "S32", "U64", "S64"), 32 * i.has("HI")
    bits, signed = int(type_[1:]), type_[0] == "S"

    def shifted(low: int, amount: int, high: int) -> int:
        value, by = (
            extended(high << 32 | low, 64, signed),
            amount % bits if wraps else min(amount, bits),
        )
        return (value << by if is_left else value >> by) >> half

    return i.compute("w", "www", shifted)


def set_predicates(i: Instruction, kinds: str, holds: Rule, after: str = "") -> Effect:
    """The first result is the outcome, and the second its opposite, each joined with a source."""
    join, first, second = _JOINS[i.one_of(*_JOINS)], i.writer("p"), i.writer("p")
    a, b, other, *more = [i.reader(kind) for kind in kinds + "p" + after]

    def effect(t: Thread) -> None:
        outcome, given = holds(a(t), b(t), *[read(t) for read in more]), other(t)
        first(t, join(outcome, given))
        second(t, join(not outcome, given))

    return effect


def compare(i: Instruction) -> Effect:
    relation, number = RELATIONS[i.one_of(*RELATIONS)], _number(i)
    if i.has("EX"):  # The high words decide, unless they are equal.
        return set_predicates(
            i, "ww", lambda a, b, low: low if a == b else relation(number(a), number(b)), "p"
        )
    return set_predicates(i, "ww", lambda a, b: relation(number(a), number(b)))


def extreme(i: Instruction) -> Effect:
    """The last source chooses the minimum."""
    type_ = i.one_of("U32", "S32", "S16x2", "U16x2", default="S32")
    is_rectified, adds = i.has("RELU"), i.opcode == "VIADDMNMX"
    is_packed = type_.endswith("x2")

    def lane(is_least: int, *values: int) -> int:
        if adds:
            values = _lanes(values[0] + values[1], type_)[0], values[2]
        chosen = min(values) if is_least else max(values)
        return max(chosen, 0) if is_rectified else chosen

    def rule(*sources: int) -> int:
        columns = zip(*[_lanes(word, type_) for word in sources[:-1]], strict=True)
        return _joined([lane(sources[-1], *column) for column in columns])

    if i.operands[1:3] == ["PT", "PT"]:  # From sm_100, it can also tell which source it chose.
        del i.operands[1:3]
    three = "nnw" if adds and not is_packed else "www"
    return i.compute("w", (three if adds or i.opcode == "VIMNMX3" else "ww") + "p", rule)


def find_leading_one(i: Instruction) -> Effect:
    number, as_shift = _number(i), i.has("SH")

    def found(word: int) -> int:
        length = max(number(word), ~number(word)).bit_length()
        return 32 - length if as_shift and length else length - 1

    return i.compute("w", "n", found)


def _permuted(low: int, selectors: int, high: int) -> int:
    both, result = high << 32 | low, 0
    for shift in (12, 8, 4, 0):
        byte = both >> 8 * (selectors >> shift & 7) & 255
        result = result << 8 | (-(byte >> 7) & 255 if selectors >> shift & 8 else byte)
    return result


def extend(i: Instruction) -> Effect:
    signed = not i.has("U32")
    return i.compute("w", "ww", lambda a, bits: extended(a, min(bits, 32), signed))


def distance(i: Instruction) -> Effect:
    number = _number(i)
    return i.compute("w", "www", lambda a, b, c: abs(number(a) - number(b)) + c)


def dot_product(i: Instruction) -> Effect:
    first = 2 if i.one_of("4A", "2A") == "2A" and i.one_of("LO", "HI") == "HI" else 0
    left, right = i.one_of("S8", "U8", "S16", "U16"), i.one_of("S8", "U8")
    return i.compute(
        "w",
        "www",
        lambda a, b, c: c + sum(map(operator.mul, _lanes(a, left), _lanes(b, right)[first:])),
    )


def saturate(i: Instruction) -> Effect:
    to, _, _ = i.one_of("S8", "U8", "S16", "U16"), i.one_of("S32"), i.one_of("SAT")
    bits = int(to[1:])
    return i.compute(
        "w", "w", lambda a: saturated(extended(a, 32, True), bits, to[0] == "S") % 2**bits
    )


RULES: dict[str, Callable[[Instruction], Effect]] = {
    "BMSK": lambda i: i.compute("w", "ww", lambda at, n: (1 << min(n, 32)) - 1 << min(at, 32)),
    "BREV": lambda i: i.compute("w", "w", lambda a: int(f"{a:032b}"[::-1], 2)),
    "FLO": find_leading_one,
    "I2I": saturate,
    "IABS": lambda i: i.compute("w", "w", lambda a: abs(extended(a, 32, True))),
    "IADD3": add_three,
    "IDP": dot_product,
    "IMAD": multiply_add,
    "IMNMX": extreme,
    "ISETP": compare,
    "LEA": shift_and_add,
    "LOP3": look_up,
    "MOV": lambda i: i.compute("w", "w", int),
    "PLOP3": look_up_predicates,
    "POPC": lambda i: i.compute("w", "n", lambda a: (a & WORD).bit_count()),
    "PRMT": lambda i: i.compute("w", "www", _permuted),
    "SEL": lambda i: i.compute("w", "wwp", lambda a, b, p: a if p else b),
    "SGXT": extend,
    "SHF": funnel_shift,
    "VABSDIFF": distance,
    "VIADD": add_lanes,
    "VIADDMNMX": extreme,
    "VIMNMX": extreme,
    "VIMNMX3": extreme,
}
