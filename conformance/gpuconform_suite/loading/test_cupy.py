"""The CUDA runtime, through which most applications reach the driver, starts and launches."""

import numpy as np

from gpuconform.backends.cuda import cupy_launch
from gpuconform.checks import CudaDevice, Guarded, assert_exact, clause, made_of, skip_for
from gpuconform.device import Dim3, Launch
from gpuconform_suite.loading.programs import NAME, scramble

pytestmark = made_of(scramble())


@clause("CUDA Runtime API, Interactions with the CUDA Driver API")
def test_cupy_launches_on_the_drivers_memory(cuda: CudaDevice) -> None:
    if not cupy_launch.is_installed():
        skip_for("CuPy")
    count, stamp = 64, 9
    out = Guarded(cuda, np.uint32, count)
    arguments = out.buffer, np.uint32(count), np.uint32(0)
    cupy_launch.launch(cuda, scramble(stamp), NAME, Launch(Dim3(2), Dim3(32)), *arguments)
    expected = (np.arange(count) * 2654435761 + stamp) % 2**32
    assert_exact(out.read(), expected, "the output of a kernel that CuPy launched")
