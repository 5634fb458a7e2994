"""CUDA arrays. Their texels have the shape (layers or depth, height, width, channels)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import Buffer
from gpuconform.checks import CudaDevice
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform.loader import Source

Texels = NDArray[Any]

SHAPES = {
    "1d": (1, 1, 37),
    "2d": (1, 11, 19),
    "3d": (5, 7, 9),
    "1d_layered": (3, 1, 13),
    "2d_layered": (3, 5, 7),
}
FORMATS = {
    **{f"uint{bits}": f"CU_AD_FORMAT_UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"int{bits}": f"CU_AD_FORMAT_SIGNED_INT{bits}" for bits in (8, 16, 32)},
    "float16": "CU_AD_FORMAT_HALF",
    "float32": "CU_AD_FORMAT_FLOAT",
}
_LAYERED, _SURFACE = 1, 2


def random_texels(shape: tuple[int, ...], dtype: str, channels: int = 4, seed: int = 0) -> Texels:
    """Integers span their type, with both ends present. Floats lie between 1/16 and 1."""
    rng, size = np.random.default_rng(seed), (*shape, channels)
    if np.dtype(dtype).kind == "f":
        return rng.uniform(1 / 16, 1, size).astype(dtype)
    limits = np.iinfo(np.dtype(dtype))
    texels: Texels = rng.integers(limits.min, limits.max + 1, size).astype(dtype)
    texels.flat[:2] = limits.min, limits.max
    return texels


def descriptor(kind: str, texels: Texels, is_surface: bool = False) -> dict[str, Any]:
    depth, height, width, channels = texels.shape
    is_layered = kind.endswith("layered")
    return {
        "Width": width,
        "Height": 0 if kind.startswith("1d") else height,
        "Depth": depth if is_layered or kind == "3d" else 0,
        "Format": FORMATS[texels.dtype.name],
        "NumChannels": channels,
        "Flags": _LAYERED * is_layered | _SURFACE * is_surface,
    }


class Array:
    """An array or a level of a mipmap, and the texels that it was given."""

    def __init__(self, cuda: CudaDevice, handle: Any, texels: Texels) -> None:
        self._api, self.handle, self._like = cuda.api, handle, texels
        self.resource = {"resType": "CU_RESOURCE_TYPE_ARRAY", "res": {"array": {"hArray": handle}}}
        self._copy(self._side("dst") | _host_side("src", texels), texels.shape)

    def read(self) -> Texels:
        texels = np.zeros_like(self._like)
        self._copy(self._side("src") | _host_side("dst", texels), texels.shape)
        return texels

    def copy_box(
        self, source: "Array", to: tuple[int, ...], out_of: tuple[int, ...], shape: tuple[int, ...]
    ) -> None:
        """The corners and the shape are in texels, as (z, y, x)."""
        self._copy(self._side("dst", to) | source._side("src", out_of), shape)

    def _side(self, side: str, corner: tuple[int, ...] = (0, 0, 0)) -> dict[str, Any]:
        z, y, x = corner
        fields = {"MemoryType": "CU_MEMORYTYPE_ARRAY", "Array": self.handle, "Y": y, "Z": z}
        fields["XInBytes"] = x * self._like[0, 0, 0].nbytes
        return {side + name: value for name, value in fields.items()}

    def _copy(self, sides: dict[str, Any], shape: tuple[int, ...]) -> None:
        width = shape[2] * self._like[0, 0, 0].nbytes
        extent = {"WidthInBytes": width, "Height": shape[1], "Depth": shape[0]}
        self._api.cuMemcpy3D(self._api.struct("CUDA_MEMCPY3D", **sides, **extent))


def _host_side(side: str, texels: Texels) -> dict[str, Any]:
    return {
        f"{side}MemoryType": "CU_MEMORYTYPE_HOST",
        f"{side}Host": texels.ctypes.data,
        f"{side}Pitch": texels[0, 0].nbytes,
        f"{side}Height": texels.shape[1],
    }


def visit(
    cuda: CudaDevice, source: Source, name: str, data: Buffer, image: Any, points: NDArray[Any]
) -> None:
    """Launch a thread for each point, with a texture or a surface object."""
    on_device, count = cuda.upload(points.ravel()), len(points)
    packed = cuda.api.pack(data, np.uint64(int(image)), on_device, np.uint32(count))
    shape = Launch(Dim3(divide_ceil(count, 64)), Dim3(64))
    cuda.api.launch(cuda.kernel(source, name).handle, shape, cuda.stream, packed)
    cuda.synchronize()


@contextmanager
def array_of(
    cuda: CudaDevice, kind: str, texels: Texels, is_surface: bool = False
) -> Iterator[Array]:
    request = cuda.api.struct("CUDA_ARRAY3D_DESCRIPTOR", **descriptor(kind, texels, is_surface))
    handle = cuda.api.cuArray3DCreate(request)
    try:
        yield Array(cuda, handle, texels)
    finally:
        cuda.api.cuCtxSynchronize()
        cuda.api.cuArrayDestroy(handle)
