"""Numba's CUDA target on the device under test."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gpuconform.backends.cuda import packages
from gpuconform.backends.optional import require_module
from gpuconform.backends.status import DriverError, ToolchainError
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice


_CALL = "a call by Numba"


@contextmanager
def session(device: "CudaDevice") -> Iterator[Any]:
    """Give the ``numba.cuda`` module, with its errors raised as ours.

    Only NVIDIA's numba-cuda is used: the target inside Numba itself is no longer kept up with
    drivers, so its failures would say little about one.
    """
    import numba

    if numba.config.ENABLE_CUDASIM:
        raise ToolchainError("NUMBA_ENABLE_CUDASIM is set, so Numba would not use the GPU")
    require_module("numba_cuda", "numba-cuda")
    packages.load("NVVM")
    from numba import cuda
    from numba.cuda.cudadrv.driver import CudaAPIError

    device.synchronize()  # Numba takes over the context that is current.
    try:
        cuda.select_device(device.ordinal)
        yield cuda
        cuda.synchronize()
    except CudaAPIError as error:
        raise DriverError(_CALL, int(error.code), error.msg, "cuda") from None
    except Exception as error:
        # Launches go through cuda.core, whose error is a private class that has only a message.
        if type(error).__name__ != "CUDAError":
            raise
        name = str(error).partition(":")[0].removeprefix("CUDA_ERROR_")
        status = CuStatus.__members__.get(name, CuStatus.UNKNOWN)
        raise DriverError(_CALL, status, str(error), "cuda") from None
