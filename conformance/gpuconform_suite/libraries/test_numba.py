"""Numba's CUDA target starts, moves data and runs its kernels."""

from pathlib import Path

import numpy as np

from gpuconform.backends.cuda import numba_target
from gpuconform.checks import STANDARD, CudaDevice, assert_exact, clause, made_of, sized
from gpuconform_suite.libraries.inputs import length, whole_numbers
from gpuconform_suite.shared.optional import installed

pytestmark = [
    STANDARD,
    clause("Numba's CUDA target computes what NumPy does"),
    made_of(Path(__file__).with_name("numba_kernels.py")),
]


def grid(cuda: CudaDevice) -> tuple[int, int]:
    return sized(cuda, (256, 128), interpreter=(2, 4))


def test_numba_transfers(cuda: CudaDevice) -> None:
    values = whole_numbers(1, length(cuda), 2**20, np.int32)
    with installed(numba_target.session(cuda)) as target:
        assert_exact(target.to_device(values).copy_to_host(), values, "pageable memory")
        sent, received = (target.pinned_array(values.size, np.int32) for _ in range(2))
        sent[:], received[:] = ~values, 0
        stream = target.stream()
        on_device = target.to_device(sent, stream=stream)
        on_device.copy_to_host(received, stream=stream)
        stream.synchronize()
        assert_exact(received, ~values, "pinned memory, through a stream")


def test_numba_kernel_with_a_grid_stride(cuda: CudaDevice) -> None:
    x, y = (whole_numbers(seed, length(cuda), 2000, np.float32) for seed in (2, 3))
    with installed(numba_target.session(cuda)) as target:
        from gpuconform_suite.libraries.numba_kernels import scale_and_add

        out, *operands = map(target.to_device, (np.full_like(x, np.nan), x, y))
        scale_and_add[grid(cuda)](out, *operands, np.float32(3))
        assert_exact(out.copy_to_host(), 3 * x + y, "3x + y", {"x": x, "y": y})


def test_numba_kernel_with_atomics(cuda: CudaDevice) -> None:
    values = np.abs(whole_numbers(4, length(cuda), 63, np.int32))
    with installed(numba_target.session(cuda)) as target:
        from gpuconform_suite.libraries.numba_kernels import count

        bins, on_device = target.to_device(np.zeros(64, np.int32)), target.to_device(values)
        count[grid(cuda)](bins, on_device)
        assert_exact(bins.copy_to_host(), np.bincount(values, minlength=64), "the histogram")


def test_numba_kernel_with_shared_memory(cuda: CudaDevice) -> None:
    across, down = sized(cuda, (96, 40), interpreter=(2, 1))
    with installed(numba_target.session(cuda)) as target:
        from gpuconform_suite.libraries.numba_kernels import TILE, transpose

        matrix = whole_numbers(5, (down * TILE, across * TILE), 2**20, np.int32)
        out, on_device = map(target.to_device, (np.ascontiguousarray(~matrix.T), matrix))
        transpose[(across, down), (TILE, TILE)](out, on_device)
        assert_exact(out.copy_to_host(), matrix.T, "the transposed matrix")
