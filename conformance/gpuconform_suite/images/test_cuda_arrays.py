"""Texels pass into, between and out of CUDA arrays unchanged."""

import itertools

import pytest

from gpuconform.checks import CudaDevice, assert_equal, assert_exact, clause, sub_case
from gpuconform_suite.images.cuda_arrays import (
    FORMATS,
    SHAPES,
    array_of,
    descriptor,
    random_texels,
)

pytestmark = clause("CUDA Driver API, cuArray3DCreate and cuMemcpy3D")


def copy_a_box(cuda: CudaDevice, kind: str, dtype: str, channels: int) -> None:
    """The box is one texel smaller than the arrays on each axis that is longer than one."""
    given, other = (random_texels(SHAPES[kind], dtype, channels, seed) for seed in (1, 2))
    z, y, x = corner = tuple(int(length > 1) for length in SHAPES[kind])
    box = given[z:, y:, x:]
    with array_of(cuda, kind, given) as source, array_of(cuda, kind, other) as target:
        told = cuda.api.cuArray3DGetDescriptor(source.handle)
        for field, value in descriptor(kind, given).items():
            expected = cuda.api.constant(value) if field == "Format" else value
            assert_equal(getattr(told, field), expected, f"the descriptor's {field}")
        target.copy_box(source, (0, 0, 0), corner, box.shape)
        assert_exact(source.read(), given, "the texels that were written")
        other[: box.shape[0], : box.shape[1], : box.shape[2]] = box
        assert_exact(target.read(), other, "the texels in and around a copied box")


@pytest.mark.parametrize("kind", SHAPES)
def test_cuda_array_keeps_its_texels(cuda: CudaDevice, kind: str) -> None:
    for dtype, channels in itertools.product(FORMATS, (1, 2, 4)):
        sub_case(f"{dtype}x{channels}", copy_a_box, cuda, kind, dtype, channels)
