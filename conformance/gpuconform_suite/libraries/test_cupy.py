"""What CuPy alone offers: views, FFT, matrix products, its memory pool and its streams."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pytest

from gpuconform.backends.optional import array_library
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_exact,
    assert_within,
    asynchronous,
    clause,
    sized,
)
from gpuconform_suite.libraries.inputs import length, whole_numbers
from gpuconform_suite.shared.optional import installed

pytestmark = [STANDARD, clause("CuPy computes what NumPy does")]


def cupy_on(cuda: CudaDevice, *parts: str) -> AbstractContextManager[Any]:
    return installed(array_library(cuda, *parts))


def test_views_and_broadcasting(cuda: CudaDevice) -> None:
    cube, row = whole_numbers(1, (37, 61, 53), 100, np.int32), whole_numbers(2, 37, 100, np.int32)

    def compute(xp: Any) -> Any:
        view = xp.asarray(cube).transpose(2, 1, 0)[::-2, 3::5]
        return xp.where(view > 0, view * xp.asarray(row), view).sum(axis=1)

    with cupy_on(cuda) as cupy:
        assert_exact(cupy.asnumpy(compute(cupy)), compute(np), "the sums along a strided axis")


def test_selection_and_counting(cuda: CudaDevice) -> None:
    values = whole_numbers(3, length(cuda), 255, np.int32)
    with cupy_on(cuda) as cupy:
        on_device = cupy.asarray(values)
        kept = on_device[on_device >= 0]
        assert kept.size == np.count_nonzero(values >= 0), f"the mask kept {kept.size} elements"
        assert_exact(cupy.asnumpy(kept), values[values >= 0], "the elements under a mask")
        counts = cupy.asnumpy(cupy.bincount(kept, minlength=256))
    assert_exact(counts, np.bincount(values[values >= 0], minlength=256), "the histogram")


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "shape", [(4096,), (1000,), (1009,), (48, 80)], ids=["4096", "1000", "prime", "48x80"]
)
def test_fft(cuda: CudaDevice, dtype: str, shape: tuple[int, ...]) -> None:
    """The error of a radix-2 FFT is below 7 log₂(n) unit roundoffs of the result's 2-norm.

    That is Higham's theorem 24.2. A prime length takes three transforms of up to 4n points.
    """
    real, imaginary = np.random.default_rng(4).uniform(-1, 1, (2, *shape))
    signal = (real + 1j * imaginary).astype(dtype)
    with cupy_on(cuda, "fft") as cupy:
        on_device = cupy.fft.fftn(cupy.asarray(signal))
        spectrum, restored = cupy.asnumpy(on_device), cupy.asnumpy(cupy.fft.ifftn(on_device))
        cupy.fft.config.get_plan_cache().clear()
    expected = np.fft.fftn(signal.astype(np.clongdouble)).astype(np.complex128)
    relative = 3 * 7 * np.log2(4 * signal.size) * float(np.finfo(dtype).eps) / 2
    assert_within(spectrum, expected, relative * np.linalg.norm(expected), "the spectrum")
    assert_within(restored, signal, 2 * relative * np.linalg.norm(signal), "the round trip")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_batched_matmul(cuda: CudaDevice, dtype: str) -> None:
    """Every partial sum is a whole number below 2¹¹, which half precision and TF32 hold."""
    a, b = whole_numbers(5, (3, 72, 200), 3, dtype), whole_numbers(6, (3, 200, 88), 3, dtype)
    with cupy_on(cuda, "matmul") as cupy:
        result = cupy.asnumpy(cupy.asarray(a) @ cupy.asarray(b))
    assert_exact(result + 0, a.astype(np.int64) @ b.astype(np.int64), "the products")


def test_memory_pool_keeps_arrays_apart(cuda: CudaDevice) -> None:
    """Blocks are split, merged, and given back to the driver while others live on."""
    rng, live = np.random.default_rng(7), dict[int, Any]()
    with cupy_on(cuda) as cupy:
        for stamp in range(sized(cuda, 600, interpreter=60)):
            live[stamp] = cupy.full(int(2 ** rng.uniform(0, 18)), stamp, np.int32)
            if len(live) > 32:
                old = int(rng.choice(list(live)))
                assert_exact(cupy.asnumpy(live.pop(old)), old, "an array from the pool")
            if stamp % 50 == 49:
                cupy.get_default_memory_pool().free_all_blocks()
        live.clear()


@asynchronous()
def test_streams_wait_for_events(cuda: CudaDevice) -> None:
    start, turns = whole_numbers(8, length(cuda), 1000, np.int32), 40
    with cupy_on(cuda) as cupy:
        streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(3)]
        values = cupy.asarray(start)
        done = cupy.cuda.get_current_stream().record()
        for turn in range(turns):
            with streams[turn % 3] as stream:
                stream.wait_event(done)
                values *= 3
                values += turn
                done = stream.record()
        done.synchronize()
        result = cupy.asnumpy(values)
    expected = start.copy()
    for turn in range(turns):
        expected = expected * 3 + turn
    assert_exact(result, expected, "the values that three streams updated in turn")
