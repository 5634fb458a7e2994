"""What a kernel prints has reached standard output once its stream is synchronized."""

import ctypes

import pytest

from gpuconform.checks import STANDARD, CudaDevice, assert_equal, clause, made_of
from gpuconform.device import Dim3, Launch
from gpuconform_suite.runtime.programs import PRINTED, PRINTING

pytestmark = [STANDARD, clause("CUDA Programming Guide, Formatted Output"), made_of(PRINTING)]

Capture = pytest.CaptureFixture[str]


def lines_of(cuda: CudaDevice, capfd: Capture, name: str, shape: Launch) -> list[str]:
    def take() -> str:
        cuda.synchronize()
        ctypes.CDLL(None).fflush(None)
        return capfd.readouterr().out

    kernel = cuda.kernel(PRINTING, name)
    take()
    kernel.launch(shape)
    return take().splitlines()


def test_cuda_printf_formats(cuda: CudaDevice, capfd: Capture) -> None:
    lines = lines_of(cuda, capfd, "print_formats", Launch(Dim3(1), Dim3(1)))
    assert_equal(len(lines), len(PRINTED), "the number of lines")
    for line, (text, _, expected) in zip(lines, PRINTED, strict=True):
        assert_equal(line, expected, f"the format {text!r}")


def test_cuda_printf_from_every_thread(cuda: CudaDevice, capfd: Capture) -> None:
    lines = lines_of(cuda, capfd, "print_ids", Launch(Dim3(4), Dim3(64)))
    expected = {f"{thread} of {block}" for thread in range(64) for block in range(4)}
    assert_equal(sorted(expected.symmetric_difference(lines))[:5], [], "lost or garbled lines")
    assert_equal(len(lines), len(expected), "the number of lines")
