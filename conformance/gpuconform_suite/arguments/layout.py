"""Where each language puts the lanes of a type: the oracle, from the standards' layout rules."""

from typing import NamedTuple

from gpuconform.device import divide_ceil
from gpuconform.scalars import SCALARS
from gpuconform.target import Dialect
from gpuconform_suite.arguments.model import Record, Type


class Layout(NamedTuple):
    size: int
    alignment: int
    lanes: tuple[tuple[int, str], ...]
    """The offset and scalar type of each lane that holds a value, in order of declaration."""


def aligned(offset: int, alignment: int) -> int:
    return divide_ceil(offset, alignment) * alignment


def layout_of(type_: Type, dialect: Dialect) -> Layout:
    if isinstance(type_, Record):
        return _record_layout(type_, dialect)
    step = SCALARS[type_.lane].size
    lanes = tuple((lane * step, type_.lane) for lane in range(type_.width))
    return Layout(*dialect.size_and_alignment(type_.lane, type_.width), lanes)


def _record_layout(record: Record, dialect: Dialect) -> Layout:
    end, alignment = 0, 1
    lanes: list[tuple[int, str]] = []
    for member in record.members:
        inner = layout_of(member.type, dialect)
        start = 0 if record.union else aligned(end, inner.alignment)
        places = range(start, start + member.count * inner.size, inner.size)
        own = [(place + offset, lane) for place in places for offset, lane in inner.lanes]
        lanes = own if record.union else lanes + own
        end, alignment = max(end, places.stop), max(alignment, inner.alignment)
    return Layout(aligned(end, alignment), alignment, tuple(lanes))


def lanes_in(value: bytes, layout: Layout) -> list[int]:
    """Return each lane as the kernel echoes it: its bits, and an integer's sign extended."""
    scalars = ((at, SCALARS[lane]) for at, lane in layout.lanes)
    return [
        int.from_bytes(value[at : at + s.size], "little", signed=s.code[0] == "i") % 2**64
        for at, s in scalars
    ]
