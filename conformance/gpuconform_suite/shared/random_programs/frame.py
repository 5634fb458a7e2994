"""What surrounds the body of a random program: its launch, and its declarations."""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random

from gpuconform.device import Dim3, Launch
from gpuconform.scalars import INTEGERS, SCALARS, Scalar
from gpuconform_suite.shared.forms import spell
from gpuconform_suite.shared.random_programs.expressions import (
    INT,
    LONG,
    SIZE_T,
    UINT,
    ULONG,
    Element,
    Expression,
    Literal,
    Variable,
    apply,
    bare,
)
from gpuconform_suite.shared.random_programs.idioms import P, Q, R, S
from gpuconform_suite.shared.random_programs.program import Declaration, Program, Storage
from gpuconform_suite.shared.random_programs.statements import Assign

SHAPES = {
    "one": [Dim3(1)],
    "odd": [Dim3(n) for n in (3, 5, 7, 13, 33)],
    "even": [Dim3(n) for n in (2, 4, 8, 16, 16, 32, 64)],
    "plane": [Dim3(4, 4), Dim3(3, 5), Dim3(1, 6), Dim3(16, 2), Dim3(2, 3, 2), Dim3(4, 1, 3)],
    "warps": [Dim3(32), Dim3(64)],
    "unsized": [Dim3(n) for n in (17, 48, 64)],
    "largest": [Dim3(2**14)],
}
_SPARE_SLOTS = 32
"""Inputs and outputs of each work-item, beside one for each variable."""


@dataclass(frozen=True)
class Limits:
    """What a program may ask of a device."""

    items: int = 256
    """In a group."""
    floats: tuple[str, ...] = ("float",)
    sub_groups: tuple[str, ...] | None = None
    """The options with which sub-group functions compile, if there are any."""
    unoptimised: tuple[str, ...] = ()
    """The options that turn the optimiser off."""
    optimises: bool = True
    uneven_loops: bool = True
    """Whether a loop in which a group meets may go on for longer in some of its work-items."""


class Frame:
    """The names that a body may use, each spelled in one of the usual ways."""

    def __init__(
        self, random: Random, shape: str, features: Collection[str], count: int, limits: Limits
    ) -> None:
        self._random, self._features, self._limits = random, features, limits
        self._declarations: list[Declaration] = []
        self._has_local_size = shape != "unsized"
        group = random.choice(SHAPES[shape])
        self.group_shape = group if group.volume <= limits.items else Dim3(limits.items)
        grids = [Dim3(1), Dim3(2), Dim3(3), *[Dim3(1, 2)] * (shape == "plane")]
        self._grid = Dim3(1) if shape in ("unsized", "largest") else random.choice(grids)
        self.items = self.group_shape.volume
        self.total = self.items * self._grid.volume
        self.index_kind = random.choice([UINT, UINT, INT, INT, SIZE_T, SIZE_T, LONG])
        self._arrays = [
            Storage("in", "launch", UINT, self.total + count + _SPARE_SLOTS),
            Storage("out", "launch", ULONG, self.total * (count + _SPARE_SLOTS)),
        ]
        restrict = random.choice(["", "RESTRICT "])
        self._declare("out", f"GLOBAL ulong *{restrict}out", is_parameter=True)
        self._declare("in", f"GLOBAL const uint *{restrict}in", is_parameter=True)
        self.zero, self.few = self._argument("zero", 0), self._argument("few", random.randint(2, 3))
        self.limit = self._argument("limit", self.items)
        self._declare_ids()
        self._inputs = 0
        self.counters = [self._scalar(self.index_kind, name, Literal(INT, 0)) for name in "ijk"]
        self.variables = [self._variable(number) for number in range(count)]
        self.floats = [
            self._scalar(SCALARS[name], f"f{n}", apply(UINT, "and", self._input(), 15))
            for n, name in enumerate(limits.floats if "floats" in features else ())
        ]
        self.members = self._aggregates()
        self.private, self.shared = self._private_array(), self._shared_arrays()

    def program(self, options: tuple[str, ...]) -> Program:
        is_fixed = self._has_local_size and self._random.random() < 0.2
        return Program(
            self._random.getrandbits(32),
            Launch(self._grid, self.group_shape),
            tuple(self._declarations),
            tuple(self._arrays),
            options=options,
            attribute="GROUP_SIZE({}, {}, {}) ".format(*self.group_shape) * is_fixed,
            has_local_size=self._has_local_size,
            uneven_loops=self._limits.uneven_loops,
        )

    def kind(self) -> Scalar:
        """Draw an integer type."""
        kinds = (
            [*INTEGERS, "int", "uint", "uint", "ulong"] if "types" in self._features else ["uint"]
        )
        return INTEGERS[self._random.choice(kinds)]

    def _declare(self, name: str, text: str, *start: Assign, is_parameter: bool = False) -> None:
        self._declarations.append(Declaration(name, text, is_parameter, start))

    def _argument(self, name: str, number: int) -> Variable:
        variable = Variable(self._random.choice([UINT, INT]), name)
        start = Assign(variable, Literal(UINT, number))
        self._declare(name, f"{variable.kind.name} {name}", start, is_parameter=True)
        return variable

    def _scalar(self, kind: Scalar, name: str, value: Expression, text: str = "") -> Variable:
        variable = Variable(kind, name)
        text = f"{spell(kind.name)} {name} = {text or bare(value)};"
        self._declare(name, text, Assign(variable, value))
        return variable

    def _declare_ids(self) -> None:
        def declare(name: str, text: str) -> Variable:
            return self._scalar(self.index_kind, name, Variable(LONG, f"#{name}"), text)

        local = "local" if self._has_local_size else "global"
        me, size, gid = f"get_{local}_id(0)", f"get_{local}_size(0)", "get_global_id(0)"
        self.axes = []
        if self.group_shape.x < self.items or self._grid.y > 1:
            self.axes = [declare("x", me), declare("y", "get_local_id(1)")]
            me = "x + get_local_size(0) * (y + get_local_size(1) * get_local_id(2))"
            size += " * get_local_size(1) * get_local_size(2)"
        size = self._random.choice([size, size, str(self.items), str(self.items), "limit"])
        self.size = self._scalar(self.index_kind, "size", Literal(UINT, self.items), size)
        self.me = declare("me", me)
        group = f"get_group_id({int(self._grid.y > 1)})" if self._has_local_size else "0"
        self.group = declare("group", group)
        is_derived = self.axes or self._random.random() < 0.2
        self.gid = declare("gid", "group * size + me" if is_derived else gid)

    def _input(self) -> Element:
        self._inputs += 1
        return Element(UINT, "in", apply(self.index_kind, "plus", self.gid, self._inputs))

    def _variable(self, number: int) -> Variable:
        """Some start alike in all work-items, as a compiler's analysis of uniformity sees."""
        kind, roll = UINT if number < 2 else self.kind(), self._random.random()
        value: Expression = Literal(INT, number) if roll < 0.2 else self._input()
        if kind.bits == 64:
            value = apply(ULONG, "multiply", value, 0x9E3779B97F4A7C15)
        return self._scalar(kind, f"v{number}", value)

    def _aggregates(self) -> list[Variable]:
        members = []
        kinds = {"structs": ("Record", "{{{}}}", R, S), "vectors": ("uint4", "UINT4({})", P, Q)}
        for feature, (name, template, *aggregates) in kinds.items():
            for fields in aggregates if feature in self._features else ():
                start = [Assign(field, self._input()) for field in fields]
                values = ", ".join(f"({a.place.kind.name}){a.value.text()}" for a in start)
                whole = fields[0].name[0]
                self._declare(whole, f"{name} {whole} = {template.format(values)};", *start)
                members += fields
        return members

    def _private_array(self) -> Storage | None:
        if "arrays" not in self._features:
            return None
        length = self._random.choice([64, 200] if "big" in self._features else [2, 2, 3, 4, 8])
        fill = f"for (uint n = 0; n < {length}; n++) a[n] = in[gid] * (n + 1);"
        self._declare("a", f"uint a[{length}]; {fill}")
        self._arrays.append(Storage("a", "private", UINT, length))
        return self._arrays[-1]

    def _shared_arrays(self) -> list[Storage]:
        is_pointed_at = {"pointers", "atomics", "sub-groups"} & set(self._features)
        qualifier = "" if is_pointed_at or self._random.random() < 0.85 else "volatile "
        shared = []
        if "local" in self._features:
            kind = UINT if is_pointed_at else self.kind()
            self._declare("tile", f"{qualifier}SHARED {spell(kind.name)} tile[{self.items}];")
            shared.append(Storage("tile", "local", kind, self.items))
        if "global" in self._features:
            self._declare("data", "GLOBAL uint *data", is_parameter=True)
            self._declare("row", f"{qualifier}GLOBAL uint *row = data + group * size;")
            shared.append(Storage("row", "global", UINT, self.items))
        self._arrays += shared
        return shared
