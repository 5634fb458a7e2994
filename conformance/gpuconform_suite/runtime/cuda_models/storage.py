"""Copies and fills among device memory, host memory and arrays, against arrays of bytes.

CUDA leaves a copy between bytes that overlap undefined, so none is drawn.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.checks import CudaDevice, assert_exact

Triple = tuple[int, int, int]
_SPAN = 200_003
# Each view's storage and start. `low` and `high` lie in `device`, at odd places.
_VIEWS = {
    "device": ("device", 0),
    "other": ("other", 0),
    "low": ("device", 1),
    "high": ("device", _SPAN + 2),
    "pinned": ("pinned", 0),
    "pageable": ("pageable", 3),
}
_ON_HOST = ("pinned", "pageable")
_PIXEL = 4
_ARRAYS = {"volume": (37, 11, 5), "plane": (131, 29, 1)}


@dataclass(frozen=True)
class Place:
    view: str
    origin: Triple
    pitch: int = 0
    rows: int = 0

    def offsets(self, extent: Triple) -> NDArray[np.intp]:
        (left, top, front), (width, height, depth) = self.origin, extent
        z, y, x = np.ogrid[front : front + depth, top : top + height, left : left + width]
        return np.ravel((z * self.rows + y) * self.pitch + x)


@dataclass(frozen=True)
class Transfer:
    call: str
    extent: Triple
    target: Place
    source: Place | None = None


# Drivers choose a path by the size: inline, staged, or by a kernel.
_SIZES = st.integers(1, 70) | st.integers(1, _SPAN) | st.sampled_from([4096, 65536, 65537, _SPAN])
_ASYNC = st.sampled_from(["", "Async"])
_ON_DEVICE = st.sampled_from([view for view in _VIEWS if view not in _ON_HOST])
_PAIRS = st.sampled_from(
    [
        (one, other)
        for one in _VIEWS
        for other in _VIEWS
        if (_VIEWS[one][0] != _VIEWS[other][0] or ("high" in (one, other) and one != other))
        and not {one, other} <= {*_ON_HOST}
    ]
)


def _line(draw: st.DrawFn, view: str, size: int) -> Place:
    return Place(view, (draw(st.just(_SPAN - size) | st.integers(0, _SPAN - size)), 0, 0))


def _box(draw: st.DrawFn, view: str, extent: Triple) -> Place:
    width, height, depth = extent
    if view in _ARRAYS:
        columns, rows, layers = _ARRAYS[view]
        spare = columns - width // _PIXEL, rows - height, layers - depth
        x, y, z = (draw(st.integers(0, most)) for most in spare)
        return Place(view, (_PIXEL * x, y, z), _PIXEL * columns, rows)
    x, y, z = (draw(st.integers(0, most)) for most in (17, 3, int(depth > 1)))
    pitch = draw(st.integers(x + width, x + width + 20) | st.just(1024))
    return Place(view, (x, y, z), pitch, y + height + draw(st.integers(0, 2)))


@st.composite
def _ranges(draw: st.DrawFn) -> Transfer:
    size, (target, source) = draw(_SIZES), draw(_PAIRS)
    named = "to".join("H" if view in _ON_HOST else "D" for view in (source, target))
    call = f"cuMemcpy{draw(st.sampled_from([named, '']))}{draw(_ASYNC)}"
    return Transfer(call, (size, 1, 1), _line(draw, target, size), _line(draw, source, size))


@st.composite
def _fills(draw: st.DrawFn, in_rows: bool) -> Transfer:
    unit, view = draw(st.sampled_from([1, 2, 4])), draw(_ON_DEVICE)
    start = unit * draw(st.integers(0, 40)) + -_VIEWS[view][1] % unit
    call = f"cuMemsetD{'2D' * in_rows}{8 * unit}{draw(_ASYNC)}"
    if not in_rows:
        count = max(1, min(draw(_SIZES), _SPAN - start) // unit)
        return Transfer(call, (unit * count, 1, 1), Place(view, (start, 0, 0)))
    width, height = unit * draw(st.integers(1, 300)), draw(st.integers(1, 100))
    pitch = width + unit * draw(st.integers(0, 9))
    return Transfer(call, (width, height, 1), Place(view, (start, 0, 0), pitch))


@st.composite
def _boxes(draw: st.DrawFn, is_flat: bool, has_array: bool) -> Transfer:
    views, extent = draw(_PAIRS), draw(st.tuples(*(st.integers(1, n) for n in (600, 20, 4))))
    if has_array:
        array = "plane" if is_flat else "volume"
        x, y, z = (draw(st.integers(1, most)) for most in _ARRAYS[array])
        views = (array, views[0]) if draw(st.booleans()) else (views[0], array)
        extent = _PIXEL * x, y, z
    call = f"cuMemcpy{2 if is_flat else 3}D{draw(_ASYNC)}"
    if is_flat:
        extent = *extent[:2], 1
        if not {*views} & {*_ON_HOST}:  # The others may refuse a pitch that CUDA did not choose.
            call = "cuMemcpy2DUnaligned"
    return Transfer(call, extent, *(_box(draw, view, extent) for view in views))


KINDS: dict[str, st.SearchStrategy[Transfer]] = {
    "ranges": _ranges(),
    "fills": _fills(in_rows=False),
    "rectangular_fills": _fills(in_rows=True),
    "rectangles": _boxes(is_flat=True, has_array=False),
    "boxes": _boxes(is_flat=False, has_array=False),
    "planar_arrays": _boxes(is_flat=True, has_array=True),
    "solid_arrays": _boxes(is_flat=False, has_array=True),
}


def transfers(kind: str) -> st.SearchStrategy[list[Transfer]]:
    """Transfers of one kind, so that a fault in another hides nothing, among plain ranges."""
    own = KINDS[kind]
    return st.lists(own | own | _ranges(), min_size=1, max_size=12)


class Storage:
    """The memory, and arrays of the bytes that it must hold, which share as its views do."""

    def __init__(self, cuda: CudaDevice, has_arrays: bool) -> None:
        self._cuda, self._api, self._rng = cuda, cuda.api, np.random.default_rng(0)
        sizes = {"device": 2 * _SPAN + 9, **dict.fromkeys(("other", *_ON_HOST), _SPAN + 9)}
        self._bytes = {name: self._fresh(size) for name, size in sizes.items()}
        self._buffers = {name: cuda.upload(self._bytes[name]) for name in ("device", "other")}
        self._hosts = {"pinned": cuda.runtime.pinned(_SPAN + 9), "pageable": self._fresh(_SPAN + 9)}
        for name, memory in self._hosts.items():
            memory[:] = self._bytes[name]
        self._arrays: dict[str, Any] = {}
        for name, (width, height, depth) in _ARRAYS.items() if has_arrays else ():
            shape = {"Width": width, "Height": height, "Depth": depth if depth > 1 else 0}
            fields = shape | {"Format": "CU_AD_FORMAT_UNSIGNED_INT8", "NumChannels": _PIXEL}
            descriptor = self._api.struct("CUDA_ARRAY3D_DESCRIPTOR", **fields)
            self._arrays[name] = self._api.cuArray3DCreate(descriptor)
            self._bytes[name] = self._fresh(_PIXEL * width * height * depth)
            self.apply(self._whole(name, is_read=False))

    def _fresh(self, size: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._rng.bytes(size), np.uint8).copy()

    def _whole(self, array: str, is_read: bool) -> Transfer:
        width, height, depth = _ARRAYS[array]
        places = [Place(view, (0, 0, 0), _PIXEL * width, height) for view in (array, "pinned")]
        return Transfer("cuMemcpy3D", (_PIXEL * width, height, depth), *places[:: 1 - 2 * is_read])

    def _model(self, place: Place) -> NDArray[np.uint8]:
        storage, start = _VIEWS.get(place.view, (place.view, 0))
        return self._bytes[storage][start:]

    def _address(self, view: str) -> int:
        storage, start = _VIEWS[view]
        memory = self._hosts[storage] if storage in self._hosts else self._buffers[storage]
        return self._api.address(memory) + start

    def _side(self, side: str, place: Place, is_flat: bool) -> dict[str, Any]:
        kind = "Array" if place.view in _ARRAYS else "Host" if place.view in _ON_HOST else "Device"
        fields = dict[str, Any](zip(("XInBytes", "Y", "Z"), place.origin, strict=True)) | {
            "MemoryType": f"CU_MEMORYTYPE_{kind.upper()}",
            kind: self._arrays.get(place.view) or self._address(place.view),
            "Pitch": place.pitch,
            "Height": place.rows,
        }
        left_out = ("Z", "Height") if is_flat else ()
        return {side + name: value for name, value in fields.items() if name not in left_out}

    def _arguments(self, step: Transfer, source: Place) -> tuple[Any, ...]:
        (width, height, depth), is_flat = step.extent, "2D" in step.call
        if not is_flat and "3D" not in step.call:
            return *(self._address(at.view) + at.origin[0] for at in (step.target, source)), width
        fields = self._side("dst", step.target, is_flat) | self._side("src", source, is_flat)
        fields |= {"WidthInBytes": width, "Height": height} | ({} if is_flat else {"Depth": depth})
        return (self._api.struct("CUDA_MEMCPY2D" if is_flat else "CUDA_MEMCPY3D", **fields),)

    def apply(self, step: Transfer) -> None:
        target, source, (width, height, _) = step.target, step.source, step.extent
        at = target.offsets(step.extent)
        if source:
            arguments = self._arguments(step, source)
            self._model(target)[at] = self._model(source)[source.offsets(step.extent)]
        else:
            unit = int(step.call.removesuffix("Async").rpartition("D")[2]) // 8
            pattern, address = self._fresh(unit), self._address(target.view) + target.origin[0]
            value = int.from_bytes(pattern.tobytes(), "little"), width // unit
            in_rows = address, target.pitch, *value, height
            arguments = in_rows if target.pitch else (address, *value)
            self._model(target)[at] = np.tile(pattern, at.size // unit)
        stream = [self._cuda.stream] * step.call.endswith("Async")
        getattr(self._api, step.call)(*arguments, *stream)
        if source and "pageable" in (target.view, source.view):
            self._cuda.synchronize()  # The driver chooses when to stage it.

    def verify(self) -> None:
        for name, buffer in self._buffers.items():
            assert_exact(buffer.read(np.uint8), self._bytes[name], f"the bytes of {name}")
        for name, memory in self._hosts.items():
            assert_exact(memory, self._bytes[name], f"the bytes of {name}")
        for name in self._arrays:
            self.apply(self._whole(name, is_read=True))
            self._cuda.synchronize()
            assert_exact(self._hosts["pinned"], self._bytes["pinned"], f"the bytes of {name}")

    def close(self) -> None:
        self._cuda.synchronize()
        for array in self._arrays.values():
            self._api.cuArrayDestroy(array)
