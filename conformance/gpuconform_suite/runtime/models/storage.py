"""Transfers among buffers, sub-buffers and images that share storage, against arrays of bytes.

The standard leaves a copy between two objects that share bytes undefined, so none is drawn.
"""

import ctypes
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import assert_exact

Triple = tuple[int, int, int]
Views = tuple[str, ...]
_SPAN, _PIXEL, _WIDTH, _HEIGHT = 1021, 4, 13, 7
# Each view's storage, and in which third of it the view begins. A whole buffer spans all three.
_VIEWS = {"a": ("a", 0), "b": ("b", 0), "a1": ("a", 1), "a2": ("a", 2), "b1": ("b", 1)}
_IMAGES = {"row": ("b", 0), "plane": ("plane", 0)}


@dataclass(frozen=True)
class Place:
    view: str
    origin: Triple
    pitches: tuple[int, int]

    def offsets(self, region: Triple) -> NDArray[np.intp]:
        """Return the offsets in the view of a box's bytes. On an image, x counts pixels."""
        unit = _PIXEL if self.view in _IMAGES else 1
        z, y, x = np.indices((region[2], region[1], region[0] * unit))
        (left, top, front), (row, layer) = self.origin, self.pitches
        return np.ravel((front + z) * layer + (top + y) * row + left * unit + x)


@dataclass(frozen=True)
class Transfer:
    call: str
    region: Triple
    target: Place
    source: Place | None = None


def _line(draw: st.DrawFn, view: str, size: int, unit: int = 1) -> Place:
    last = (_SPAN - size) // unit
    return Place(view, (unit * draw(st.just(last) | st.integers(0, last)), 0, 0), (0, 0))


def _box(draw: st.DrawFn, view: str, region: Triple) -> Place:
    """A corner may lie past the end of its row or slice: only its offset counts."""
    row, rows = region[0] + draw(st.integers(0, 12)), region[1] + draw(st.integers(0, 3))
    corner = draw(st.tuples(st.integers(0, row), st.integers(0, rows + 1), st.integers(0, 1)))
    return Place(view, corner, (row, row * rows))


def _is_apart(one: Place, other: Place, region: Triple) -> bool:
    """Tell whether the standard's test for overlap passes two boxes of the same pitches."""
    (row, layer), (width, height, depth) = one.pitches, region
    first, second = (x + y * row + z * layer for x, y, z in (one.origin, other.origin))
    face = (height - 1) * row + width

    def in_gap(start: int, other_start: int, length: int, pitch: int) -> bool:
        return length <= abs(start % pitch - other_start % pitch) <= pitch - length

    is_beyond = abs(first - second) >= (depth - 1) * layer + face
    return is_beyond or in_gap(first, second, width, row) or in_gap(first, second, face, layer)


def _pair(draw: st.DrawFn, views: Views) -> tuple[str, str]:
    pairs = itertools.permutations(views, 2)
    return draw(st.sampled_from([(a, b) for a, b in pairs if a not in b and b not in a]))


@st.composite
def _linear(draw: st.DrawFn, views: Views) -> Transfer:
    call = draw(st.sampled_from(["write", "read", "map", "fill", "copy"]))
    unit = 2 ** draw(st.integers(0, 7)) if call == "fill" else 1
    size, (view, other) = unit * draw(st.integers(1, _SPAN // unit)), _pair(draw, views)
    source = _line(draw, other, size) if call == "copy" else None
    name = f"fill {unit}" if call == "fill" else call
    return Transfer(name, (size, 1, 1), _line(draw, view, size, unit), source)


_REGIONS = st.tuples(st.integers(1, 7), st.integers(1, 3), st.integers(1, 3))


@st.composite
def _rectangular(draw: st.DrawFn, views: Views) -> Transfer:
    call = draw(st.sampled_from(["write box", "read box", "copy box"]))
    region, (view, other) = draw(_REGIONS), _pair(draw, views)
    return Transfer(call, region, _box(draw, view, region), _box(draw, other, region))


@st.composite
def _within(draw: st.DrawFn, views: Views) -> Transfer:
    region = draw(_REGIONS)
    source = _box(draw, draw(st.sampled_from(views)), region)
    corners = itertools.product(range(source.pitches[0]), range(4), range(3))
    places = [Place(source.view, corner, source.pitches) for corner in corners]
    far = Place(source.view, (_SPAN - 3 * source.pitches[1], 0, 0), source.pitches)
    apart = [place for place in (*places, far) if _is_apart(source, place, region)]
    return Transfer("copy box", region, draw(st.sampled_from(apart)), source)


@st.composite
def _pictorial(draw: st.DrawFn, views: Views, image: str) -> Transfer:
    call = draw(
        st.sampled_from(["write image", "read image", "fill image", "to image", "to buffer"])
    )
    rows = _HEIGHT if image == "plane" else 1
    x, y = draw(st.integers(0, _WIDTH - 1)), draw(st.integers(0, rows - 1))
    region = draw(st.integers(1, _WIDTH - x)), draw(st.integers(1, rows - y)), 1
    view = draw(st.sampled_from([each for each in views if "a" in each]))
    line = _line(draw, view, _PIXEL * region[0] * region[1], _PIXEL)
    return Transfer(call, region, Place(image, (x, y, 0), (_PIXEL * _WIDTH, 0)), line)


KINDS: dict[str, Callable[[Views], st.SearchStrategy[Transfer]]] = {
    "ranges": _linear,
    "boxes": _rectangular,
    "boxes_within_one": _within,
    "images": lambda views: _pictorial(views, "plane"),
    "images_of_buffers": lambda views: _pictorial(views, "row"),
}


def transfers(kind: str, in_sub_buffers: bool) -> st.SearchStrategy[list[Transfer]]:
    """Transfers of one kind, so that a fault in another hides nothing, among plain ranges."""
    views = tuple(sorted(_VIEWS, key=len, reverse=True)) if in_sub_buffers else ("a", "b")
    return st.lists(KINDS[kind](views) | _linear(tuple(_VIEWS)), min_size=1, max_size=12)


class Storage:
    """The objects, and arrays of the bytes that they must hold, which share as the objects do."""

    def __init__(self, api: Api, alignment: int, kind: str) -> None:
        self.api, self._rng = api, np.random.default_rng(0)
        third = -(-_SPAN // alignment) * alignment
        self.bytes = {name: self._fresh(2 * third + _SPAN + 3) for name in "ab"}
        self.objects = {name: api.buffer(array) for name, array in self.bytes.items()}
        for name, (whole, at) in _VIEWS.items():
            if at:
                region = cl.BUFFER_CREATE_TYPE_REGION, (at * third, _SPAN)
                self.objects[name] = api.create(
                    "clCreateSubBuffer", self.objects[whole], 0, *region
                )
                self.bytes[name] = self.bytes[whole][at * third :][:_SPAN]
        if kind == "images_of_buffers":
            self.bytes["row"] = self.bytes["b"][: _PIXEL * _WIDTH]
            self.objects["row"] = self._image(cl.MEM_OBJECT_IMAGE1D_BUFFER, self.objects["b"], None)
        if kind == "images":
            self.bytes["plane"] = plane = self._fresh(_PIXEL * _WIDTH * _HEIGHT)
            self.objects["plane"] = self._image(cl.MEM_OBJECT_IMAGE2D, Handle(0), plane)

    def _image(self, kind: int, buffer: Handle, pixels: NDArray[np.uint8] | None) -> Handle:
        layout = np.array([cl.RGBA, cl.UNSIGNED_INT8], np.uint32)
        flags = 0 if pixels is None else cl.MEM_COPY_HOST_PTR
        description = kind, _WIDTH, 0 if pixels is None else _HEIGHT, 0, 0, 0, 0, 0, buffer.pointer
        return self.api.create(
            "clCreateImage", self.api.context, flags, layout, description, pixels
        )

    def _fresh(self, size: int) -> NDArray[np.uint8]:
        return self._rng.integers(0, 256, size, np.uint8)

    def apply(self, step: Transfer) -> None:  # noqa: C901 (a flat list of the calls)
        place, region, run = step.target, step.region, self.api.run
        target, model, at = self.objects[place.view], self.bytes[place.view], place.offsets(region)
        other = step.source or place
        source, start, host = self.objects[other.view], other.origin[0], self._fresh(_SPAN)
        span, box = (place.origin[0], region[0]), (place.origin, region)
        boxes = place.origin, other.origin, region, *place.pitches, *other.pitches
        wanted = host.copy()
        match step.call.split():
            case ["write"]:
                run("clEnqueueWriteBuffer", target, False, *span, host)
                model[at] = host[: at.size]
            case ["read"]:
                run("clEnqueueReadBuffer", target, False, *span, host)
                wanted[: at.size] = model[at]
            case ["map"]:
                self._map(target, span, model[span[0] :][: span[1]], host[: at.size])
            case ["fill", "image"]:
                run("clEnqueueFillImage", target, host[:_PIXEL].astype(np.uint32), *box)
                model[at] = np.resize(host[:_PIXEL], at.size)
            case ["fill", unit]:
                run("clEnqueueFillBuffer", target, host, int(unit), *span)
                model[at] = np.resize(host[: int(unit)], at.size)
            case ["copy"]:
                run("clEnqueueCopyBuffer", source, target, start, *span)
                model[at] = self.bytes[other.view][other.offsets(region)]
            case ["write", "box"]:
                run("clEnqueueWriteBufferRect", target, False, *boxes, host)
                model[at] = host[other.offsets(region)]
            case ["read", "box"]:
                run("clEnqueueReadBufferRect", target, False, *boxes, host)
                wanted[other.offsets(region)] = model[at]
            case ["copy", "box"]:
                pitches = *other.pitches, *place.pitches
                run("clEnqueueCopyBufferRect", source, target, other.origin, *box, *pitches)
                model[at] = self.bytes[other.view][other.offsets(region)]
            case ["write", "image"]:
                run("clEnqueueWriteImage", target, False, *box, 0, 0, host)
                model[at] = host[: at.size]
            case ["read", "image"]:
                run("clEnqueueReadImage", target, False, *box, 0, 0, host)
                wanted[: at.size] = model[at]
            case ["to", "image"]:
                run("clEnqueueCopyBufferToImage", source, target, start, *box)
                model[at] = self.bytes[other.view][start:][: at.size]
            case _:
                run("clEnqueueCopyImageToBuffer", target, source, *box, start)
                self.bytes[other.view][start:][: at.size] = model[at]
        assert_exact(host, wanted, f"the host's memory after {step.call}")

    def _map(
        self,
        buffer: Handle,
        span: tuple[int, int],
        model: NDArray[np.uint8],
        new: NDArray[np.uint8],
    ) -> None:
        how = self.api.queue, buffer, True, cl.MAP_READ | cl.MAP_WRITE
        address = self.api.address("clEnqueueMapBuffer", *how, *span, 0, None, None)
        mapped = np.ctypeslib.as_array((ctypes.c_uint8 * span[1]).from_address(address))
        seen, mapped[:] = mapped.copy(), new
        self.api.run("clEnqueueUnmapMemObject", buffer, address)
        assert_exact(seen, model, "the mapped bytes")
        model[:] = new

    def verify(self) -> None:
        for name, model in self.bytes.items():
            if name in _IMAGES:
                held = np.zeros_like(model)
                whole = (0, 0, 0), (_WIDTH, model.size // (_PIXEL * _WIDTH), 1)
                self.api.run("clEnqueueReadImage", self.objects[name], True, *whole, 0, 0, held)
            else:
                held = self.api.read(self.objects[name], np.uint8, model.size)
            assert_exact(held, model, f"the bytes of {name}")
