"""Boxes of a tensor that the Tensor Memory Accelerator loads and stores, against NumPy."""

from dataclasses import dataclass, replace
from itertools import dropwhile, islice, product

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.backends.cuda.table import abi, declared
from gpuconform.checks import CudaDevice, Guarded, assert_exact
from gpuconform.device import Dim3, Launch
from gpuconform_suite.runtime.programs import TENSOR_MAPS, TILE_BYTES

_CHUNK = 16  # The alignment of rows and of a box's start, and the unit of swizzling.
_SLACK = 2**17  # What lies behind a small tensor is ours too, should the GPU fetch ahead.
_TYPES = {"UINT8": 1, "UINT16": 2, "UINT32": 4, "INT32": 4, "UINT64": 8, "INT64": 8} | {
    "FLOAT16": 2,
    "BFLOAT16": 2,
    "FLOAT32": 4,
    "FLOAT64": 8,
}


@dataclass(frozen=True)
class Axis:
    length: int
    box: int
    start: int
    step: int = 1
    padding: int = 0


@dataclass(frozen=True)
class Window:
    """For im2col: the box that pixels are taken from, which is alike on every spatial axis."""

    pixels: int
    lower: int
    upper: int
    offset: int


@dataclass(frozen=True)
class Tile:
    kind: str
    axes: list[Axis]
    """The innermost comes first."""
    swizzle: int
    promotion: int
    is_moved: bool
    """Whether the map is made for other memory, and then has its address replaced."""
    window: Window | None = None


@st.composite
def tiles(draw: st.DrawFn, is_stored: bool) -> Tile:
    """A box may reach past any end, but one that is stored must not start before the tensor."""
    kind, swizzle = draw(st.sampled_from(list(_TYPES))), draw(st.sampled_from([0, 32, 64, 128]))
    lanes, least = _CHUNK // _TYPES[kind], 0 if is_stored else -2
    chunks = swizzle // _CHUNK or draw(st.integers(1, 16))
    length = lanes * draw(st.integers(1, 12)) - (
        0 if is_stored else draw(st.integers(0, lanes - 1))
    )
    start = lanes * draw(st.integers(least, length // lanes))
    axes = [Axis(length, lanes * chunks, start, padding=draw(st.integers(0, 2)))]
    room = TILE_BYTES // (_CHUNK * chunks)
    for most in (20, 5, 3, 3)[: draw(st.integers(0, 4))]:
        length, box = draw(st.integers(1, most)), draw(st.integers(1, min(most + 2, room)))
        start, step = (
            draw(st.integers(least, length - 1)),
            draw(st.integers(1, 1 if is_stored else 3)),
        )
        axes.append(Axis(length, box, start, step, draw(st.integers(0, 1))))
        room //= box
    return Tile(kind, axes, swizzle, draw(st.integers(0, 3)), draw(st.booleans()))


@st.composite
def columns(draw: st.DrawFn) -> Tile:
    """The axes are the channels, up to three of space, and the images."""
    tile = draw(tiles(is_stored=False))
    channels = replace(tile.axes[0], start=0)
    most = min(64, TILE_BYTES // (channels.box * _TYPES[tile.kind]))
    window = Window(*(draw(st.integers(*r)) for r in ((1, most), (-2, 0), (-2, 0), (0, 2))))
    space = []
    for _ in range(draw(st.integers(1, 3))):
        length, step = draw(st.integers(3, 6)), draw(st.integers(1, 2))
        start = draw(st.sampled_from(range(window.lower, length + window.upper, step)))
        space.append(Axis(length, 1, start, step, draw(st.integers(0, 1))))
    return replace(
        tile, axes=[channels, *space, Axis(3, 1, draw(st.integers(0, 2)))], window=window
    )


def _positions(tile: Tile) -> NDArray[np.intp]:
    """Return the coordinates of each row of the box, on the outer axes from the innermost."""
    outer, window = tile.axes[1:], tile.window
    if window is None:
        ranges = (range(axis.start, axis.start + axis.box, axis.step) for axis in reversed(outer))
        return np.array(list(product(*ranges)), np.intp)[:, ::-1]
    space = [range(window.lower, axis.length + window.upper, axis.step) for axis in outer[:-1]]
    walk = product(range(outer[-1].length + window.pixels), *reversed(space))
    first = tuple(axis.start for axis in reversed(outer))
    pixels = np.array(list(islice(dropwhile(first.__ne__, walk), window.pixels)))[:, ::-1]
    pixels[:, :-1] += window.offset
    return pixels


def _strides(tile: Tile) -> list[int]:
    """Return the bytes from an element to the next on each axis, and then those of the tensor."""
    first, *others = tile.axes
    row = (-(-first.length * _TYPES[tile.kind] // _CHUNK) + first.padding) * _CHUNK
    return [_TYPES[tile.kind], *np.cumprod([row, *(a.length + a.padding for a in others)]).tolist()]


def _sources(tile: Tile) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """For each byte of the box: its place in shared memory and in the tensor, if it is inside."""
    (first, *outer), (size, *strides, _), rows = tile.axes, _strides(tile), _positions(tile)
    row = size * first.start + np.arange(size * first.box)
    has_row = np.all((rows >= 0) & (rows < [axis.length for axis in outer]), axis=1)
    offsets = np.ravel((rows @ np.array(strides, np.intp))[:, None] + row)
    is_inside = np.ravel(has_row[:, None] & (row >= 0) & (row < size * first.length))
    shared = np.arange(offsets.size)
    return shared ^ (shared // 128 % max(1, tile.swizzle // _CHUNK) * _CHUNK), offsets, is_inside


def _encode(tile: Tile, address: int, elsewhere: int) -> np.void:
    arguments, values = abi.Arguments(), declared().value
    held = arguments.pointee("CUtensorMap*", [{}])
    swizzle = f"CU_TENSOR_MAP_SWIZZLE_{f'{tile.swizzle}B' if tile.swizzle else 'NONE'}"
    given = {
        "tensorMap": held,
        "tensorDataType": values["CUtensorMapDataType"][f"CU_TENSOR_MAP_DATA_TYPE_{tile.kind}"],
        "tensorRank": len(tile.axes),
        "globalAddress": elsewhere if tile.is_moved else address,
        "globalDim": [axis.length for axis in tile.axes],
        "globalStrides": _strides(tile)[1:],
        "boxDim": [axis.box for axis in tile.axes],
        "elementStrides": [axis.step for axis in tile.axes],
        "swizzle": values["CUtensorMapSwizzle"][swizzle],
        "l2Promotion": tile.promotion,
    }
    if window := tile.window:
        given |= {"channelsPerPixel": tile.axes[0].box, "pixelsPerColumn": window.pixels}
        given["pixelBoxLowerCorner"] = [window.lower] * 3
        given["pixelBoxUpperCorner"] = [window.upper] * 3
    encode = f"cuTensorMapEncode{'Im2col' if window else 'Tiled'}"
    for name in (encode, "cuTensorMapReplaceAddress")[: 1 + tile.is_moved]:
        abi.invoke(name, arguments.prepare(name, given))
        given["globalAddress"] = address
    return np.void(bytes(held))


def transfer(cuda: CudaDevice, tile: Tile, is_stored: bool) -> None:
    """The kernel fills shared memory from ``staged``, moves the box, and copies it back."""
    rng, size = np.random.default_rng(0), _strides(tile)[-1] + _SLACK
    words, shared = rng.integers(0, 256, size, np.uint8), rng.integers(0, 256, TILE_BYTES, np.uint8)
    tensor, staged = Guarded(cuda, np.uint8, size), Guarded(cuda, np.uint8, TILE_BYTES)
    tensor.buffer.write(words)
    staged.buffer.write(shared)
    decoy = cuda.allocate(size)
    encoded = _encode(tile, cuda.api.address(tensor.buffer), cuda.api.address(decoy))
    places, offsets, is_inside = _sources(tile)
    starts = [np.int32(axis.start) for axis in tile.axes] + [np.int32(0)] * (5 - len(tile.axes))
    offset = np.uint16(tile.window.offset if tile.window else 0)
    numbers = map(np.uint32, (2 if tile.window else is_stored, len(tile.axes), places.size))
    packed = cuda.api.pack(encoded, staged.buffer, *numbers, *starts, offset)
    function = cuda.kernel(TENSOR_MAPS, "move_box").handle
    cuda.api.launch(function, Launch(Dim3(1), Dim3(128)), cuda.stream, packed)
    if is_stored:
        words[offsets[is_inside]] = shared[places[is_inside]]
    else:
        shared[places] = np.where(is_inside, words[offsets * is_inside], 0)
    assert_exact(staged.read(), shared, "shared memory")
    assert_exact(tensor.read(), words, "the tensor and its padding")
