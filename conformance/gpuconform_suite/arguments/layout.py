"""Where each language puts the lanes of a type: the oracle, from the standards' layout rules."""

from typing import NamedTuple, Protocol

import numpy as np

from gpuconform.device import divide_ceil
from gpuconform_suite.arguments.model import LANES, Number, Record, Type

_CUDA_NATIVE_WIDTHS = (2, 3, 4)


class Layout(NamedTuple):
    size: int
    alignment: int
    lanes: tuple[tuple[int, str], ...]
    """The offset and scalar type of each lane that holds a value, in order of declaration."""


class Language(Protocol):
    def spelling(self, number: Number) -> str: ...

    def selector(self, number: Number, lane: int) -> str: ...

    def size_and_alignment(self, number: Number) -> tuple[int, int]: ...


def lane_size(lane: str) -> int:
    return np.dtype(LANES[lane]).itemsize


def aligned(offset: int, alignment: int) -> int:
    return divide_ceil(offset, alignment) * alignment


class OpenCLC:
    """OpenCL C, "Alignment of Types": a vector is aligned to its size, and 3 lanes occupy 4."""

    def spelling(self, number: Number) -> str:
        return f"{number.lane}{number.width}" if number.width > 1 else number.lane

    def selector(self, number: Number, lane: int) -> str:
        return f".s{lane:x}" if number.width > 1 else ""

    def size_and_alignment(self, number: Number) -> tuple[int, int]:
        size = lane_size(number.lane) * (4 if number.width == 3 else number.width)
        return size, size


class CudaC:
    """CUDA Programming Guide, "Built-in Vector Types". Other vectors are structs of an array."""

    def spelling(self, number: Number) -> str:
        if self._is_native(number):
            return f"{number.lane}{number.width}"
        # A plain char is unsigned on ARM hosts.
        lane = "schar" if number.lane == "char" else number.lane
        return f"Lanes<{lane}, {number.width}>" if number.width > 1 else lane

    def selector(self, number: Number, lane: int) -> str:
        if self._is_native(number):
            return f".{'xyzw'[lane]}"
        return f".lane[{lane}]" if number.width > 1 else ""

    def size_and_alignment(self, number: Number) -> tuple[int, int]:
        size = lane_size(number.lane) * number.width
        packed = number.width == 3 or not self._is_native(number)
        return size, lane_size(number.lane) if packed else min(size, 16)

    def _is_native(self, number: Number) -> bool:
        return number.width in ((2,) if number.lane == "half" else _CUDA_NATIVE_WIDTHS)


LANGUAGES: dict[str, Language] = {"opencl": OpenCLC(), "cuda": CudaC()}


def layout_of(type_: Type, language: Language) -> Layout:
    if isinstance(type_, Record):
        return _record_layout(type_, language)
    step = lane_size(type_.lane)
    lanes = tuple((lane * step, type_.lane) for lane in range(type_.width))
    return Layout(*language.size_and_alignment(type_), lanes)


def _record_layout(record: Record, language: Language) -> Layout:
    end, alignment = 0, 1
    lanes: list[tuple[int, str]] = []
    for member in record.members:
        inner = layout_of(member.type, language)
        start = 0 if record.union else aligned(end, inner.alignment)
        places = range(start, start + member.count * inner.size, inner.size)
        own = [(place + offset, lane) for place in places for offset, lane in inner.lanes]
        lanes = own if record.union else lanes + own
        end, alignment = max(end, places.stop), max(alignment, inner.alignment)
    return Layout(aligned(end, alignment), alignment, tuple(lanes))


def lanes_in(value: bytes, layout: Layout) -> list[int]:
    """Return each lane as the kernel echoes it: its bits, and an integer's sign extended."""
    return [
        int.from_bytes(value[at : at + lane_size(lane)], "little", signed=LANES[lane][0] == "i")
        % 2**64
        for at, lane in layout.lanes
    ]
