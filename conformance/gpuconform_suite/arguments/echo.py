"""Generating kernels that write every lane of every argument back, and running them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from gpuconform.backends import Kernel
from gpuconform.checks import Guarded, assert_exact, sub_case
from gpuconform.loader import Source
from gpuconform.scalars import SCALARS
from gpuconform.target import Dialect
from gpuconform_fixtures import kernel_text
from gpuconform_suite.arguments.layout import Layout, lanes_in, layout_of
from gpuconform_suite.arguments.model import Member, Record, Type


class _Writer:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.typedefs: dict[Record, tuple[str, str]] = {}

    def kernel(self, name: str, types: Sequence[Type]) -> str:
        parameters = "".join(f",\n    {self._name(t)} p{i}" for i, t in enumerate(types))
        lines = [line for i, t in enumerate(types) for line in self._echo(t, f"p{i}")]
        body = "".join(f"    {line}\n" for line in lines)
        return f"KERNEL void {name}(GLOBAL ulong *out{parameters})\n{{\n{body}}}"

    def _name(self, type_: Type) -> str:
        if not isinstance(type_, Record):
            return self._dialect.spelling(type_.lane, type_.width)
        if type_ not in self.typedefs:
            members = " ".join(self._member(m, f"m{i}") for i, m in enumerate(type_.members))
            name, keyword = f"Record{len(self.typedefs)}", "union" if type_.union else "struct"
            self.typedefs[type_] = name, f"typedef {keyword} {{ {members} }} {name};"
        return self.typedefs[type_][0]

    def _member(self, member: Member, name: str) -> str:
        bounds = f"[{member.count}]" if member.count > 1 else ""
        return f"{self._name(member.type)} {name}{bounds};"

    def _echo(self, type_: Type, path: str) -> Iterator[str]:
        if isinstance(type_, Record):
            members = list(enumerate(type_.members))
            for index, member in members[-1:] if type_.union else members:
                yield from self._echo_member(member, f"{path}.m{index}")
            return
        family = {"i": "SIGNED", "u": "UNSIGNED"}.get(
            SCALARS[type_.lane].code[0], type_.lane.upper()
        )
        for lane in range(type_.width):
            component = self._dialect.component(type_.lane, type_.width, lane)
            yield f"*out++ = {family}_BITS({path}{component});"

    def _echo_member(self, member: Member, path: str) -> Iterator[str]:
        if member.count == 1:
            yield from self._echo(member.type, path)
            return
        counter = f"i{path.count('[')}"
        yield f"for (uint {counter} = 0; {counter} < {member.count}; {counter}++) {{"
        yield from (f"    {line}" for line in self._echo(member.type, f"{path}[{counter}]"))
        yield "}"


def echo_source(dialect: Dialect, kernels: Mapping[str, Sequence[Type]]) -> Source:
    """Return a program with one kernel for each name. Its first parameter is the output."""
    writer = _Writer(dialect)
    bodies = [writer.kernel(name, types) for name, types in kernels.items()]
    text = "\n".join([*(typedef for _, typedef in writer.typedefs.values()), *bodies])
    with_half = "#define WITH_HALF\n" if "HALF_BITS" in text else ""
    return Source(f"{with_half}{kernel_text('arguments/echo.h')}\n{text}\n")


def assert_echoed(kernel: Kernel, types: Sequence[Type], seed: int, apart: bool = False) -> None:
    """Pass random bytes, padding included, and require every lane back.

    With ``apart``, each argument is judged as a sub-case.
    """
    layouts = [layout_of(t, kernel.device.dialect) for t in types]
    generator = np.random.default_rng(seed)
    values = [_without_nans(generator.bytes(layout.size), layout) for layout in layouts]
    expected = [np.array(lanes_in(*pair), np.uint64) for pair in zip(values, layouts, strict=True)]
    out = Guarded(kernel.device, np.uint64, sum(map(len, expected)))
    kernel.launch_over(1, out.buffer, *values)
    echoed = np.split(out.read(), np.cumsum([len(lanes) for lanes in expected])[:-1])
    for index, lanes in enumerate(echoed):
        name = f"argument {index + 1}"
        judge = partial(
            assert_exact, lanes, expected[index], f"the lanes of {name}, {types[index]}"
        )
        sub_case(name, judge) if apart else judge()


def _without_nans(value: bytes, layout: Layout) -> bytes:
    """Give each float an ordinary exponent: a device may quiet a NaN or flush a denormal."""
    data = bytearray(value)
    for offset, lane in layout.lanes:
        if SCALARS[lane].is_float:
            top = offset + SCALARS[lane].size - 1
            data[top] = data[top] & 0xBF | 0x10
    return bytes(data)
