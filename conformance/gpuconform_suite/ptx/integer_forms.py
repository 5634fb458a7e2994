"""PTX's integer, bit and predicate instructions, as the PTX ISA defines them."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from gpuconform.bits import extended, saturated
from gpuconform_suite.ptx.forms import CLASS_OF, Corner, Form

Rule = Callable[..., int]
RELATIONS: dict[str, Rule] = {n: getattr(operator, n) for n in ("eq", "ne", "lt", "le", "gt", "ge")}
LOGIC: dict[str, Rule] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
MOVES = {letter: Form(f"mov.b{bits}", letter, letter, int) for bits, letter in CLASS_OF.items()}
MOVES["p"] = Form("mov.pred", "p", "P", int)


def _on(bits: int, signed: bool, rule: Rule, count: int = 4) -> Rule:
    """Give a rule its first ``count`` operands as numbers of a type."""
    if not signed and bits in CLASS_OF:
        return rule
    return lambda *words: rule(*[extended(w, bits, signed) for w in words[:count]], *words[count:])


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def arithmetic(bits: int, signed: bool) -> Iterator[Form]:
    x, type_ = CLASS_OF[bits], f"{'s' if signed else 'u'}{bits}"
    rules: list[tuple[str, str, Rule]] = [
        ("add", x * 2, operator.add),
        ("sub", x * 2, operator.sub),
        ("mul.lo", x * 2, operator.mul),
        ("mul.hi", x * 2, lambda a, b: a * b >> bits),
        ("mad.lo", x * 3, lambda a, b, c: a * b + c),
        ("mad.hi", x * 3, lambda a, b, c: (a * b >> bits) + c),
        ("min", x * 2, min),
        ("max", x * 2, max),
        ("sad", x * 3, lambda a, b, c: abs(a - b) + c),
    ]
    if signed:
        least = Corner("overflow", lambda a: a == 1 << bits - 1)
        yield Form(f"neg.{type_}", x, x, operator.neg, corner=least)
        yield Form(f"abs.{type_}", x, x, _on(bits, signed, abs), corner=least)
    if bits < 64:
        rules += [
            ("div", x + "v", _quotient),
            ("rem", x + "v", lambda a, b: a - b * _quotient(a, b)),
        ]
        wide = CLASS_OF[2 * bits]
        yield Form(f"mul.wide.{type_}", wide, x * 2, _on(bits, signed, operator.mul))
        multiply_add = _on(bits, signed, lambda a, b, c: a * b + c, 2)
        yield Form(f"mad.wide.{type_}", wide, x * 2 + wide, multiply_add)
    for name, operands, rule in rules:
        yield Form(f"{name}.{type_}", x, operands, _on(bits, signed, rule))
    yield Form(f"shr.{type_}", x, x + "a", _on(bits, signed, lambda a, n: a >> min(n, bits), 1))


def narrow_and_saturating() -> Iterator[Form]:
    for name, rule in (("add", operator.add), ("sub", operator.sub)):
        clamped = _on(32, True, lambda a, b, rule=rule: saturated(rule(a, b), 32, True))
        least = Corner("least", lambda a, b: 1 << 31 in (a, b))
        yield Form(f"{name}.sat.s32", "r", "rr", clamped, corner=least)
    for sign, (half, shift) in product("su", (("lo", 0), ("hi", 16))):
        rule = _on(24, sign == "s", lambda a, b, c=0, shift=shift: (a * b >> shift) + c, 2)
        yield Form(f"mul24.{half}.{sign}32", "r", "rr", rule)
        yield Form(f"mad24.{half}.{sign}32", "r", "rrr", rule)


def carries() -> Iterator[Form]:
    """The instruction that sets the carry flag comes with the one that reads it."""
    chains: list[tuple[str, str, Rule]] = [
        ("add.cc.u32", "addc.u32", lambda a, b, c, d: c + d + (a + b >> 32)),
        ("sub.cc.u32", "subc.u32", lambda a, b, c, d: c - d - (a < b)),
    ]
    for first, second, rule in chains:
        template = f"{first} %t, {{1}}, {{2}}; {second} {{0}}, {{3}}, {{4}}"
        yield Form(f"{second}+{first}", "r", "rrrr", rule, template)
    template = "mad.lo.cc.u32 %t, {1}, {2}, {3}; madc.hi.u32 {0}, {1}, {2}, {4}"
    name = "madc.hi.u32+mad.lo.cc.u32"
    yield Form(name, "r", "rrrr", lambda a, b, c, d: (a * b + c >> 32) + d, template)


def logic(bits: int) -> Iterator[Form]:
    x = CLASS_OF[bits]
    for name, rule in LOGIC.items():
        yield Form(f"{name}.b{bits}", x, x * 2, rule)
    yield Form(f"not.b{bits}", x, x, operator.invert)
    yield Form(f"cnot.b{bits}", x, x, operator.not_)
    yield Form(f"shl.b{bits}", x, x + "a", lambda a, n: a << min(n, bits))


def _looked_up(a: int, b: int, c: int, table: int) -> int:
    rows = enumerate(product((~a, a), (~b, b), (~c, c)))
    return sum(x & y & z for row, (x, y, z) in rows if table >> row & 1)


def _permuted(a: int, b: int, selectors: int) -> int:
    source, result = (b << 32 | a).to_bytes(8, "little"), 0
    for place in range(4):
        selector = selectors >> 4 * place
        byte = source[selector & 7]
        result |= (255 * (byte >> 7) if selector & 8 else byte) << 8 * place
    return result


def three_words() -> Iterator[Form]:
    yield Form("lop3.b32", "r", "rrrt", _looked_up)
    yield Form("prmt.b32", "r", "rrr", _permuted)
    amounts: dict[str, Rule] = {"wrap": lambda n: n & 31, "clamp": lambda n: min(n, 32)}
    for mode, by in amounts.items():
        yield Form(
            f"shf.l.{mode}.b32", "r", "rra", lambda a, b, n, by=by: (b << 32 | a) << by(n) >> 32
        )
        yield Form(f"shf.r.{mode}.b32", "r", "rra", lambda a, b, n, by=by: (b << 32 | a) >> by(n))


def bit_fields(bits: int) -> Iterator[Form]:
    x = CLASS_OF[bits]

    def inserted(field: int, base: int, start: int, length: int) -> int:
        mask = (1 << length) - 1 << start
        return base & ~mask | field << start & mask

    def found(a: int, as_shift: bool) -> int:
        length = (~a if a < 0 else a).bit_length()
        return bits - length if as_shift and length else length - 1

    yield Form(f"popc.b{bits}", "r", x, int.bit_count)
    yield Form(f"clz.b{bits}", "r", x, lambda a: bits - a.bit_length())
    yield Form(f"brev.b{bits}", x, x, lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    whole = Corner("whole-word", lambda _field, _base, _start, length: length >= bits)
    yield Form(f"bfi.b{bits}", x, x * 2 + "nn", inserted, corner=whole)
    outside = Corner("past-the-end", lambda _word, start, _length: start >= bits)
    for sign in "su":
        signed = sign == "s"
        field = _on(bits, signed, lambda a, at, n, signed=signed: extended(a >> at, n, signed), 1)
        yield Form(f"bfe.{sign}{bits}", x, x + "nn", field, corner=outside)
        for name, as_shift in (("bfind", False), ("bfind.shiftamt", True)):
            rule = _on(bits, signed, partial(found, as_shift=as_shift))
            yield Form(f"{name}.{sign}{bits}", "r", x, rule)


def comparisons(bits: int) -> Iterator[Form]:
    x = CLASS_OF[bits]
    yield Form(f"selp.b{bits}", x, x * 2 + "P", lambda a, b, p: a if p else b)
    for sign, (name, relation) in product("su", RELATIONS.items()):
        holds, type_ = _on(bits, sign == "s", relation), f"{sign}{bits}"
        yield Form(f"setp.{name}.{type_}", "p", x * 2, holds)
        yield Form(f"set.{name}.u32.{type_}", "r", x * 2, lambda a, b, holds=holds: -holds(a, b))
        for word, join in LOGIC.items():
            rule = partial(lambda holds, join, a, b, p: join(holds(a, b), p), holds, join)
            yield Form(f"setp.{name}.{word}.{type_}", "p", x * 2 + "P", rule)


def predicates() -> Iterator[Form]:
    yield from (Form(f"{name}.pred", "p", "PP", rule) for name, rule in LOGIC.items())
    yield Form("not.pred", "p", "P", operator.not_)


def conversions() -> Iterator[Form]:
    """A byte is held in a register of 32 bits, which a result is extended to fill."""
    types = list(product("su", (8, 16, 32, 64)))
    for (to_sign, to), (sign, bits) in product(types, types):
        result, source = CLASS_OF.get(to, "r"), CLASS_OF.get(bits, "r").upper()
        name, signed = f"{to_sign}{to}.{sign}{bits}", sign == "s"
        wrapped = partial(extended, bits=to, signed=to_sign == "s")
        if to != bits:
            yield Form(f"cvt.{name}", result, source, _on(bits, signed, wrapped))
        if to < bits or (sign != to_sign and (signed or to == bits)):
            clamped = partial(saturated, bits=to, signed=to_sign == "s")
            yield Form(f"cvt.sat.{name}", result, source, _on(bits, signed, clamped))


def halves(bits: int) -> Iterator[Form]:
    whole, half, move = CLASS_OF[bits], CLASS_OF[bits // 2], f"mov.b{bits}"
    spare, shift = "%t" if bits == 64 else "%u", bits // 2
    template = move + " {0}, {{{1}, {2}}}"
    yield Form(f"pack.b{bits}", whole, half.upper() * 2, lambda a, b: b << shift | a, template)
    template = move + " {{{0}, " + spare + "}}, {1}"
    yield Form(f"unpack.lo.b{bits}", half, whole.upper(), int, template)
    template = move + " {{" + spare + ", {0}}}, {1}"
    yield Form(f"unpack.hi.b{bits}", half, whole.upper(), lambda a: a >> shift, template)


def _lanes(word: int, bits: int, sign: str) -> list[int]:
    return [extended(word >> shift, bits, sign == "s") for shift in range(0, 32, bits)]


def dot_products() -> Iterator[Form]:
    def dot(signs: str, bits: int, first: int, a: int, b: int, c: int) -> int:
        return c + sum(map(operator.mul, _lanes(a, bits, signs[0]), _lanes(b, 8, signs[1])[first:]))

    for signs in ("ss", "su", "us", "uu"):
        for name, bits, first in (("dp4a", 8, 0), ("dp2a.lo", 16, 0), ("dp2a.hi", 16, 2)):
            rule = partial(dot, signs, bits, first)
            yield Form(f"{name}.{signs[0]}32.{signs[1]}32", "r", "rrr", rule)


def pairs() -> Iterator[Form]:
    """These came with sm_90."""

    def each(rule: Rule, sign: str, a: int, b: int) -> int:
        low, high = map(rule, _lanes(a, 16, sign), _lanes(b, 16, sign))
        return high << 16 | low & 0xFFFF

    rules: dict[str, Rule] = {"add": operator.add, "min": min, "max": max}
    for sign, (name, rule) in product("su", rules.items()):
        yield Form(f"{name}.{sign}16x2", "r", "RR", partial(each, rule, sign))
    for name in ("min", "max"):
        rectified = partial(lambda rule, a, b: max(rule(a, b), 0), rules[name])
        yield Form(f"{name}.relu.s16x2", "r", "RR", partial(each, rectified, "s"))
        yield Form(f"{name}.relu.s32", "r", "rr", _on(32, True, rectified))


def of_width(bits: int) -> list[Form]:
    forms = [*arithmetic(bits, True), *arithmetic(bits, False), *logic(bits)]
    return forms if bits == 16 else [*forms, *bit_fields(bits)]
