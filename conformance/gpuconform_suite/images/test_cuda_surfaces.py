"""A surface reads and writes each texel of its array, and nothing beyond it."""

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_exact,
    clause,
    made_of,
    sub_case,
)
from gpuconform_suite.images.cuda_arrays import SHAPES, array_of, random_texels, visit
from gpuconform_suite.images.programs import SURFACES
from gpuconform_suite.shared.cuda_features import require_attribute

pytestmark = [clause("CUDA Programming Guide, Surface Functions"), made_of(SURFACES)]

_TEXELS = (("uint8", 1), ("uint16", 1), ("uint32", 1), ("uint32", 2), ("uint32", 4))


def exchange(cuda: CudaDevice, kind: str, dtype: str, channels: int) -> None:
    """Each row is visited to two texels past its end, where reads give zero and writes are lost."""
    api, (depth, height, width) = cuda.api, SHAPES[kind]
    old = random_texels((depth, height, width), dtype, channels, seed=1)
    new = random_texels((depth, height, width + 2), dtype, channels, seed=2)
    z, y, x = np.indices(new.shape[:3], np.int32).reshape(3, -1)
    points = np.column_stack([x, z, y] if kind == "1d_layered" else [x, y, z])
    texels, kernel = Guarded.holding(cuda, new), f"exchange_{new.itemsize * channels}"
    with array_of(cuda, kind, old, is_surface=True) as array:
        surface = api.cuSurfObjectCreate(api.struct("CUDA_RESOURCE_DESC", **array.resource))
        visit(cuda, SURFACES[kind], kernel, texels.buffer, surface, points)
        found, stored = texels.read(), array.read()
        api.cuSurfObjectDestroy(surface)
    assert_exact(found, np.pad(old, ((0, 0), (0, 0), (0, 2), (0, 0))), "the texels that were read")
    assert_exact(stored, new[:, :, :width], "the texels that were written")


@pytest.mark.parametrize(
    "kind", [kind if kind == "2d" else pytest.param(kind, marks=STANDARD) for kind in SHAPES]
)
def test_cuda_surface_exchanges_texels(cuda: CudaDevice, kind: str) -> None:
    require_attribute(cuda, "MAXIMUM_SURFACE2D_WIDTH")
    for dtype, channels in _TEXELS:
        sub_case(f"{dtype}x{channels}", exchange, cuda, kind, dtype, channels)
