"""Statements with a fixed text: calls of helpers, and uses of structs, vectors and atomics.

How work-items form sub-groups is the driver's choice, so no result here depends on it.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuconform.scalars import INTEGERS
from gpuconform_suite.shared.random_programs.expressions import (
    UINT,
    Element,
    Expression,
    Literal,
    Place,
    Variable,
    apply,
)

if TYPE_CHECKING:
    from gpuconform_suite.shared.random_programs.interpreter import Interpreter

MEMBERS = {"tag": "uchar", "wide": "ulong", "small": "short", "word": "uint"}
R, S = ([Variable(INTEGERS[k], f"{name}.{m}") for m, k in MEMBERS.items()] for name in "rs")
P, Q = ([Variable(UINT, f"{name}.{lane}") for lane in "xyzw"] for name in "pq")
_A = [Element(UINT, "a", Literal(UINT, n)) for n in range(2)]
_OWN = Element(UINT, "tile", Variable(UINT, "me"))
_NEXT = Element(
    UINT, "tile", apply(UINT, "modulo", apply(UINT, "plus", _OWN.index, 1), Variable(UINT, "size"))
)


class Idiom(NamedTuple):
    feature: str
    places: str
    """A letter for each: a ``v``ariable; any, or the work-item's own, ``s``hared or ``o``wn cell;
    or an own cell of ``l``ocal or of ``g``lobal memory."""
    operands: int
    effect: Callable[..., None]
    needs: tuple[str, ...] = ()
    """Other features."""
    meets: bool = False
    """Whether all work-items of a group must reach it."""


def _assign(run: "Interpreter", places: Any, values: Any) -> None:
    """Evaluate every value before any is stored."""
    results = [run.value(value, place.kind) for place, value in zip(places, values, strict=True)]
    for place, result in zip(places, results, strict=True):
        run.store(place, result)


def _exchange(run: "Interpreter") -> None:
    _assign(run, R + S, [*S, *R[:3], apply(UINT, "xor", R[3], S[0])])


def _lanes(run: "Interpreter", operator: str, places: Any, others: Any) -> None:
    _assign(run, places, [apply(UINT, operator, a, b) for a, b in zip(places, others, strict=True)])


def _bump(run: "Interpreter", place: Place, by: Expression) -> None:
    _assign(run, [place], [apply(UINT, "add", apply(UINT, "multiply", place, 3), by)])


def _pick(
    run: "Interpreter", first: Place, second: Place, test: Expression, to: Expression
) -> None:
    odd, new = run.value(test, UINT) & 1, run.value(to, UINT)
    run.store(first, np.where(odd, new, run.value(first)))
    run.store(second, np.where(odd, run.value(second), new))


def _total(run: "Interpreter", place: Place, count: Expression) -> None:
    counts = run.value(count, UINT) % 3
    cells = (run.value(cell) * (n < counts) for n, cell in enumerate(_A))
    run.store(place, sum(cells, run.value(place)))


def _pass_on(run: "Interpreter", place: Place, value: Expression) -> None:
    given = run.value(value, UINT)
    run.meet("local")
    run.store(_OWN, given)
    run.meet("local")
    run.store(place, run.value(_NEXT))


def _atomic(function: np.ufunc, run: "Interpreter", cell: Element, value: Expression) -> None:
    items = run.items
    indices, values = run.value(cell.index)[items], run.value(value, UINT)[items]
    run.arrays[cell.array].combine(items, indices, values, function)


def _reduce(function: np.ufunc, run: "Interpreter", value: Expression) -> None:
    run.meet()
    _atomic(function, run, Element(UINT, "tile", Literal(UINT, 0)), value)


def _scan(run: "Interpreter", place: Place, value: Expression) -> None:
    run.meet()
    _lanes(run, "xor", [place], [value])


def _swap_if(run: "Interpreter", old: Place, cell: Place, test: Expression, to: Expression) -> None:
    held = run.value(cell)
    run.store(cell, np.where(run.value(test, UINT) & 1, held, run.value(to, UINT)))
    run.store(old, held)


_REDUCING: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
_COMMUTING = _REDUCING | {"or": np.bitwise_or, "xor": np.bitwise_xor}
_SCAN = "{0} ^= sub_group_scan_inclusive_add({1}) - sub_group_scan_exclusive_add({1});"

IDIOMS = {
    "r = exchange(r, &s);": Idiom("structs", "", 0, _exchange),
    "{{ Record t = r; r = s; s = t; }}": Idiom(
        "structs", "", 0, lambda i: _assign(i, R + S, S + R)
    ),
    "p += ROTATED(q);": Idiom("vectors", "", 0, lambda i: _lanes(i, "add", P, Q[1:] + Q[:1])),
    "p = ROTATED(p);": Idiom("vectors", "", 0, lambda i: _assign(i, P, P[1:] + P[:1])),
    "q ^= p;": Idiom("vectors", "", 0, lambda i: _lanes(i, "xor", Q, P)),
    "q += SPLAT({0});": Idiom("vectors", "", 1, lambda i, x: _lanes(i, "add", Q, [x] * 4)),
    "swap(&{0}, &{1});": Idiom("pointers", "vv", 0, lambda i, x, y: _assign(i, [x, y], [y, x])),
    "*({2} & 1 ? &{0} : &{1}) = {3};": Idiom("pointers", "vv", 2, _pick),
    "{0} += total(a, {1} % 3);": Idiom("pointers", "v", 1, _total, ("arrays",)),
    "fill(a, 2, {0});": Idiom("pointers", "", 1, lambda i, x: _assign(i, _A, [x, x]), ("arrays",)),
    "merge(a, a + 1, 1);": Idiom(
        "pointers", "", 0, lambda i: _lanes(i, "or", _A[:1], _A[1:]), ("arrays",)
    ),
    "bump(&{0}, {1});": Idiom("pointers", "v", 1, _bump),
    "bump_local(&{0}, {1});": Idiom("pointers", "l", 1, _bump, ("local",)),
    "bump_global(&{0}, {1});": Idiom("pointers", "g", 1, _bump, ("global",)),
    "{0} = pass_on(tile, me, size, {1});": Idiom("pointers", "v", 1, _pass_on, ("local",), True),
    **{
        f"atomic_{name}(&{{0}}, {{1}});": Idiom("atomics", "s", 1, partial(_atomic, function))
        for name, function in _COMMUTING.items()
    },
    "{0} = atomic_xchg(&{1}, {2});": Idiom(
        "atomics", "vo", 1, lambda i, old, cell, to: _assign(i, [cell, old], [to, cell])
    ),
    "{0} = atomic_cmpxchg(&{1}, {1} ^ ({2} & 1), {3});": Idiom("atomics", "vo", 2, _swap_if),
    **{
        f"{{{{ uint t = sub_group_reduce_{name}({{0}}); "
        f"if (get_sub_group_local_id() == 0) atomic_{name}(&tile[0], t); }}}}": Idiom(
            "sub-groups", "", 1, partial(_reduce, function), ("local",), True
        )
        for name, function in _REDUCING.items()
    },
    _SCAN: Idiom("sub-groups", "v", 1, _scan, meets=True),
}
"""By the template of their text."""

_BUMP = "DEVICE void {0}({1}uint *to, uint by) {{ *to = *to * 3 + by; }}"
HELPERS = {
    "Record": "typedef struct { uchar tag; ulong wide; short small; uint word; } Record;",
    "exchange": """\
DEVICE Record exchange(Record mine, Record *theirs)
{ Record taken = *theirs; *theirs = mine; theirs->word ^= taken.tag; return taken; }""",
    "swap": "DEVICE void swap(uint *x, uint *y) { uint t = *x; *x = *y; *y = t; }",
    "total": """\
DEVICE uint total(const uint *from, uint count)
{ uint sum = 0; while (count--) sum += *from++; return sum; }""",
    "fill": """\
DEVICE void fill(uint *to, size_t count, uint value)
{ for (size_t n = 0; n < count; ++n) to[n] = value; }""",
    "merge": """\
DEVICE void merge(uint *to, const uint *from, size_t count)
{ for (size_t n = 0; n < count; ++n) to[n] |= from[n]; }""",
    "bump": _BUMP.format("bump", ""),
    "bump_local": _BUMP.format("bump_local", "LOCAL "),
    "bump_global": _BUMP.format("bump_global", "GLOBAL "),
    "pass_on": """\
DEVICE uint pass_on(LOCAL uint *ring, uint at, uint count, uint value)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    ring[at] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return ring[(at + 1) % count];
}""",
}
"""What goes before the kernel, by the name that it defines."""
