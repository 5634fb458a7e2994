"""Tensor maps: how the copy engine of compute capability 9.0 finds the boxes of a tensor."""

import ctypes
from collections.abc import Sequence
from typing import cast

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import raw
from gpuconform.backends.cuda.memory import CudaBuffer

_BYTES = 128
_ELEMENT_BYTES = 2
_ALIGNMENT = 16
_STRIDE_LIMIT = 2**40

BLANK = bytes(_BYTES)


def swizzled_map(
    buffer: Buffer, offset: int, sizes: Sequence[int], strides: Sequence[int], box: Sequence[int]
) -> bytes | None:
    """Map 16-bit elements under the 128-byte swizzle, unless the engine cannot address them.

    All counts are in elements. ``strides`` are those of every axis but the first, which is dense.
    """
    own, api = cast(CudaBuffer, buffer), raw.api
    address = own.pointer + offset * _ELEMENT_BYTES
    steps = [stride * _ELEMENT_BYTES for stride in strides]
    if any(value % _ALIGNMENT for value in (address, *steps)):
        return None
    if not all(0 < step < _STRIDE_LIMIT for step in steps):
        return None
    encoded = own.device.call(
        "cuTensorMapEncodeTiled",
        api.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_UINT16,
        len(sizes),
        address,
        [api.cuuint64_t(size) for size in sizes],
        [api.cuuint64_t(step) for step in steps],
        [api.cuuint32_t(side) for side in box],
        [api.cuuint32_t(1) for _ in box],
        api.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        api.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        api.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        api.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(encoded.getPtr(), _BYTES)
