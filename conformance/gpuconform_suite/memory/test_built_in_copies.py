"""OpenCL C's own ways to move memory: vector loads and stores, and strided copies."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.checks import (
    FULL,
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    made_of,
    needs,
    sub_case,
)
from gpuconform.loader import Source
from gpuconform.scalars import SCALARS, WIDTHS
from gpuconform_suite.shared.samples import filling

COUNT = 40
WIDE_COUNT, WIDE_ROOM = 13, 4096
WIDE = Source.from_fixture("memory/wide_copies.ocl", COUNT=WIDE_COUNT, ROOM=WIDE_ROOM)
TYPES = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs(*scalar.needs), STANDARD if name == "uchar" else FULL])
        for name, scalar in SCALARS.items()
    ],
)


def source_for(name: str) -> Source:
    halves = {"WITH_HALVES": 1} if name == "uchar" else {}
    return Source.from_fixture("memory/built_in_copies.ocl", T=name, COUNT=COUNT, **halves)


def without_prefetch(name: str) -> Source:
    """A compiler that refuses a call of ``prefetch`` must not hide the other built-ins."""
    source = source_for(name)
    return replace(source, text=source.text.replace("prefetch(in, count);", ""))


pytestmark = made_of(source_for("uchar"))


def numbers(name: str, *shape: int) -> NDArray[Any]:
    """Return values that every type holds, none of them 0."""
    return np.random.default_rng(0).integers(1, 128, shape).astype(SCALARS[name].dtype)


@clause("OpenCL C, Vector Data Load and Store Functions")
@TYPES
def test_vectors_move_at_any_element(opencl: OpenCLDevice, name: str) -> None:
    kernel, values = opencl.kernel(without_prefetch(name), "vectors"), numbers(name, COUNT)
    for at in (0, 1, 3):
        wanted = np.zeros((len(WIDTHS) - 1, 2, COUNT), values.dtype)
        out, inputs = Guarded.holding(opencl, wanted), opencl.upload(values)
        opencl.api.execute(kernel, 1, out.buffer, inputs, inputs, np.uint32(at))
        for rows, got, width in zip(wanted, out.read(), WIDTHS[1:], strict=True):
            moved = slice(at + width, at + 2 * width)
            rows[:, moved] = values[moved]
            sub_case(f"{name}{width}", assert_exact, got, rows, f"a vector at element {at}")


@clause("OpenCL C, Async Copies from Global to Local Memory, Local to Global Memory, and Prefetch")
@pytest.mark.parametrize("width", [1, 4])
@TYPES
def test_strided_copy(opencl: OpenCLDevice, name: str, width: int) -> None:
    kernel = opencl.kernel(source_for(name), f"strided_{width}")
    group = min(16, kernel.group_size_limit)
    for count, gather, scatter in ((2, 1, 1), (37, 3, 1), (COUNT, 1, 5), (19, 7, 2)):
        values = numbers(name, count * gather, width)
        wanted = np.zeros((count * scatter, width), values.dtype)
        out, sizes = Guarded.holding(opencl, wanted), np.array([count, gather, scatter], np.uint32)
        opencl.api.execute(kernel, group, out.buffer, opencl.upload(values), *sizes, group=group)
        wanted[::scatter] = values[::gather]
        assert_exact(out.read(), wanted, f"{count} elements, at strides {gather} and {scatter}")


@STANDARD
@clause("OpenCL C, Vector Data Load and Store Functions")
def test_aligned_halves_move(opencl: OpenCLDevice) -> None:
    values, wanted = numbers("half", 32), np.zeros((len(WIDTHS) - 1, 64), np.float16)
    out, kernel = (
        Guarded.holding(opencl, wanted),
        opencl.kernel(without_prefetch("uchar"), "aligned_halves"),
    )
    opencl.api.execute(kernel, 1, out.buffer, opencl.upload(values))
    for row, got, width in zip(wanted, out.read(), WIDTHS[1:], strict=True):
        room = 4 if width == 3 else width
        row[: 2 * room] = values[: 2 * room]
        if width == 3:  # A store of three may fill the fourth place too.
            row[[3, 7]] = got[[3, 7]]
        sub_case(f"half{width}", assert_exact, got, row, "two vectors")


@STANDARD
@clause("OpenCL C, Async Copies from Global to Local Memory, Local to Global Memory, and Prefetch")
@made_of(WIDE)
def test_strided_copy_of_wide_elements(opencl: OpenCLDevice) -> None:
    """A vector of three takes the room of four, of which the last is not judged."""
    kernel, values = opencl.kernel(WIDE, "through_local"), filling("float", (3, WIDE_ROOM // 4))
    out, group = Guarded.holding(opencl, np.zeros_like(values)), min(5, kernel.group_size_limit)
    opencl.api.execute(kernel, group, out.buffer, opencl.upload(values), group=group)
    sizes = {"short3": (8, 6), "float3": (16, 12), "uint16": (64, 64)}
    for (name, (room, used)), *rows in zip(sizes.items(), values, out.read(), strict=True):
        source, got = (row.view(np.uint8).reshape(-1, room)[:, :used] for row in rows)
        wanted = np.zeros_like(source)
        wanted[: 2 * WIDE_COUNT : 2] = source[: 3 * WIDE_COUNT : 3]
        sub_case(name, assert_exact, got, wanted, "the bytes of each element")
