"""CuPy on the device under test."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gpuconform.backends.cuda import packages
from gpuconform.backends.optional import require_module
from gpuconform.backends.status import DriverError, ToolchainError
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_COMPANIONS = {"fft": "cuFFT", "matmul": "cuBLAS", "random": "cuRAND"}
_INSUFFICIENT_DRIVER = 35
_CALL = "a call by CuPy"
# By name, since importing one of these classes loads its library.
_LIBRARY_ERRORS = ("CUBLASError", "CURANDError", "CuFFTError")


@contextmanager
def session(device: "CudaDevice", parts: Sequence[str] = ()) -> Iterator[Any]:
    """Give the ``cupy`` module. Afterwards wait for its work, and empty its memory pool."""
    require_module("cupy", "CuPy")
    for part in parts:
        if part in _COMPANIONS:
            packages.load(_COMPANIONS[part])
    import cupy

    device.synchronize()  # This also makes the device's context the current one.
    with _our_errors(cupy), cupy.cuda.Device(device.ordinal) as gpu:
        yield cupy
        gpu.synchronize()
        cupy.get_default_memory_pool().free_all_blocks()


@contextmanager
def _our_errors(cupy: Any) -> Iterator[None]:
    try:
        yield
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        if error.status == _INSUFFICIENT_DRIVER:
            raise ToolchainError(f"this CuPy needs a newer driver: {error}") from None
        raise DriverError(_CALL, error.status, str(error), "cuda") from None
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DriverError(_CALL, CuStatus.OUT_OF_MEMORY, str(error)) from None
    except cupy.cuda.compiler.CompileException as error:
        raise ToolchainError(f"CuPy could not compile a kernel: {error}") from None
    except RuntimeError as error:
        # Thrust's failures arrive as plain errors that quote the runtime's status.
        if type(error).__name__ not in _LIBRARY_ERRORS and "cudaError" not in str(error):
            raise
        raise DriverError(_CALL, CuStatus.UNKNOWN, str(error)) from None
