"""Textures give what the model of sampling does, from every format and kind of memory."""

import itertools
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_exact,
    assert_within,
    clause,
    made_of,
    sized,
    sub_case,
)
from gpuconform_suite.images import model
from gpuconform_suite.images.cuda_arrays import (
    FORMATS,
    SHAPES,
    Array,
    array_of,
    descriptor,
    random_texels,
    visit,
)
from gpuconform_suite.images.model import Sampling
from gpuconform_suite.images.programs import TEXTURES
from gpuconform_suite.shared.cuda_features import require_attribute

pytestmark = [clause("CUDA Programming Guide, Texture Fetching"), made_of(TEXTURES)]

_MODES = {
    "clamp_to_edge": "CLAMP",
    "clamp": "BORDER",
    "repeat": "WRAP",
    "mirrored_repeat": "MIRROR",
}
# For coordinates that are not normalized, the driver API promises only to clamp.
_SAMPLINGS = [
    each
    for each in model.SAMPLINGS
    if each.addressing in _MODES and (each.normalized or each.addressing == "clamp_to_edge")
]
_NEAREST = Sampling()
_BORDER = (0.25, 0.5, 0.75, 1.0)
_AS_INTEGER, _NORMALIZED = 1, 2


def fetch(
    cuda: CudaDevice,
    kind: str,
    resource: dict[str, Any],
    points: NDArray[Any],
    sampling: Sampling = _NEAREST,
    result: str = "float32",
    levels: int = 1,
) -> NDArray[Any]:
    """Return four channels for each point."""
    require_attribute(cuda, "MAXIMUM_TEXTURE2D_WIDTH")
    api, axes = cuda.api, points.shape[1] - kind.endswith(("layered", "mipmap"))
    modes = [_MODES[sampling.addressing] if axis < axes else "CLAMP" for axis in range(3)]
    description = api.struct(
        "CUDA_TEXTURE_DESC",
        addressMode=[f"CU_TR_ADDRESS_MODE_{mode}" for mode in modes],
        filterMode=f"CU_TR_FILTER_MODE_{'LINEAR' if sampling.linear else 'POINT'}",
        flags=_AS_INTEGER * (result != "float32") | _NORMALIZED * sampling.normalized,
        borderColor=_BORDER if sampling.addressing == "clamp" else (0.0,) * 4,
        maxMipmapLevelClamp=levels - 1,
    )
    texture = api.cuTexObjectCreate(api.struct("CUDA_RESOURCE_DESC", **resource), description, None)
    try:
        out = Guarded(cuda, result, (len(points), 4))
        padded = np.pad(points.astype(np.float32), ((0, 0), (0, 3 - points.shape[1])))
        visit(cuda, TEXTURES[kind], f"sample_{result}", out.buffer, texture, padded)
        return out.read()
    finally:
        api.cuTexObjectDestroy(texture)


def centres(height: int, width: int) -> NDArray[Any]:
    return np.indices((height, width)).reshape(2, -1).T[:, ::-1] + 0.5


def sample_an_array(cuda: CudaDevice, kind: str, sampling: Sampling) -> None:
    """A filter's weights have eight fractional bits, and no texel exceeds 1."""
    texels, axes = random_texels(SHAPES[kind], "float32"), int(kind[0])
    layers = texels.reshape(-1, *texels.shape[3 - axes :])
    count = sized(cuda, 2000, interpreter=24)
    points = model.draw_points(layers.shape[-2:0:-1], sampling, count)
    with_layer = np.column_stack([points, np.arange(count) % len(layers)])
    expected = model.sample_layers(layers, with_layer, sampling, _BORDER)
    with array_of(cuda, kind, texels) as array:
        at = with_layer if kind.endswith("layered") else points
        found = fetch(cuda, kind, array.resource, at, sampling)
    inputs = {name: at[:, [axis]] for axis, name in enumerate("xyz"[: at.shape[1]])}
    if sampling.linear:
        assert_within(found, expected, 2**axes / 256, "the filtered colours", inputs)
    else:
        assert_exact(found, expected, "the nearest texels", inputs)


@pytest.mark.parametrize(
    "kind", [kind if kind == "2d" else pytest.param(kind, marks=STANDARD) for kind in SHAPES]
)
def test_cuda_texture_is_addressed_and_filtered(cuda: CudaDevice, kind: str) -> None:
    require_attribute(cuda, "MAXIMUM_TEXTURE2D_WIDTH")
    for sampling in _SAMPLINGS:
        sub_case(str(sampling), sample_an_array, cuda, kind, sampling)


def read_a_format(cuda: CudaDevice, dtype: str, channels: int, result: str) -> None:
    """A narrow integer that is read as a float is divided by its type's largest value."""
    shape = sized(cuda, (1, 24, 40), interpreter=(1, 2, 5))
    texels = random_texels(shape, dtype, channels)
    with array_of(cuda, "2d", texels) as array:
        found = fetch(cuda, "2d", array.resource, centres(*shape[1:]), result=result)[:, :channels]
    stored = texels.reshape(-1, channels)
    if result == "float32" and stored.dtype.kind != "f":
        largest = np.iinfo(stored.dtype).max
        expected = np.maximum(stored / largest, -1)
        assert_within(found, expected, 0.5 / largest, "the normalized texels", {"stored": stored})
    else:
        assert_exact(found, stored, "the texels")


@STANDARD
@pytest.mark.parametrize("dtype", FORMATS)
def test_cuda_texture_reads_its_format(cuda: CudaDevice, dtype: str) -> None:
    require_attribute(cuda, "MAXIMUM_TEXTURE2D_WIDTH")
    results = [dtype.rstrip("0123456789") + "32"]
    if dtype.endswith(("int8", "int16")):
        results.append("float32")
    for channels, result in itertools.product((1, 2, 4), results):
        sub_case(f"{channels} as {result}", read_a_format, cuda, dtype, channels, result)


@STANDARD
def test_cuda_texture_reads_linear_memory(cuda: CudaDevice) -> None:
    texels = random_texels((sized(cuda, 100_003, interpreter=50),), "int16")
    memory = cuda.upload(texels)
    linear = {"devPtr": memory, "format": FORMATS["int16"], "numChannels": 4}
    resource = {
        "resType": "CU_RESOURCE_TYPE_LINEAR",
        "res": {"linear": linear | {"sizeInBytes": memory.nbytes}},
    }
    order = np.random.default_rng(0).permutation(len(texels))
    found = fetch(cuda, "linear", resource, order[:, None], result="int32")
    assert_exact(found, texels[order], "the texels")


@STANDARD
def test_cuda_texture_reads_pitched_memory(cuda: CudaDevice) -> None:
    _, height, width = SHAPES["2d"]
    address, pitch = cuda.api.cuMemAllocPitch(16 * width, height, 16)
    memory = cuda.api.buffer_at(address, pitch * height).own()
    rows = random_texels((height, pitch // 16), "float32")
    memory.write(rows)
    pitched = {"devPtr": memory, "format": FORMATS["float32"], "numChannels": 4}
    resource = {
        "resType": "CU_RESOURCE_TYPE_PITCH2D",
        "res": {"pitch2D": pitched | {"width": width, "height": height, "pitchInBytes": pitch}},
    }
    points = model.draw_points((width, height), _NEAREST, sized(cuda, 2000, interpreter=24))
    expected = model.sample(rows[:, :width], points, _NEAREST)
    assert_exact(fetch(cuda, "2d", resource, points), expected, "the texels, without the padding")


@STANDARD
@clause("CUDA Driver API, cuMipmappedArrayCreate")
def test_cuda_texture_reads_each_mipmap_level(cuda: CudaDevice) -> None:
    require_attribute(cuda, "MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH")
    api = cuda.api
    levels = [random_texels((1, 8 >> n, 16 >> n), "float32", seed=n) for n in range(4)]
    first = api.struct("CUDA_ARRAY3D_DESCRIPTOR", **descriptor("2d", levels[0]))
    mipmap, points = api.cuMipmappedArrayCreate(first, len(levels)), []
    for number, texels in enumerate(levels):
        Array(cuda, api.cuMipmappedArrayGetLevel(mipmap, number), texels)
        _, height, width, _ = texels.shape
        points += [(x, y, number) for x, y in centres(height, width) / (width, height)]
    resource = {
        "resType": "CU_RESOURCE_TYPE_MIPMAPPED_ARRAY",
        "res": {"mipmap": {"hMipmappedArray": mipmap}},
    }
    sampling = Sampling(normalized=True)
    found = fetch(cuda, "mipmap", resource, np.array(points), sampling, levels=len(levels))
    api.cuMipmappedArrayDestroy(mipmap)
    expected = np.concatenate([texels.reshape(-1, 4) for texels in levels])
    assert_exact(found, expected, "the texels of every level")
