"""The CUDA driver, with the GPUs that the visibility variables leave."""

import ctypes
from typing import TYPE_CHECKING

from gpuconform.backends.cuda import library
from gpuconform.backends.interface import Listing
from gpuconform.backends.status import CuStatus, DriverError, DriverUnavailableError

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_NO_DEVICE = {
    CuStatus.NO_DEVICE: "the CUDA driver is installed, but sees no GPU",
    CuStatus.STUB_LIBRARY: "libcuda is the toolkit's stub for linking, not a driver",
}


def list_devices() -> Listing:
    # Most machines have neither driver nor bindings, so the first calls need no bindings.
    libcuda = library.load()
    if libcuda is None:
        return Listing(0)
    status = libcuda.cuInit(0)
    if status in _NO_DEVICE:
        return Listing(0, (_NO_DEVICE[status],))
    if status:
        raise DriverError("cuInit", status)
    try:
        from gpuconform.backends.cuda import raw
    except ImportError as error:
        raise DriverUnavailableError(_advice(libcuda, error)) from None
    return Listing(raw.call("cuDeviceGetCount"))


def open_device(index: int) -> "CudaDevice":
    count = list_devices().devices
    if not 0 <= index < count:
        raise DriverUnavailableError(f"there is no CUDA device {index}: {count} are listed")
    from gpuconform.backends.cuda.device import CudaDevice

    return CudaDevice(index)


def _advice(libcuda: ctypes.CDLL, error: ImportError) -> str:
    version = ctypes.c_int()
    libcuda.cuDriverGetVersion(ctypes.byref(version))
    extra = "cuda13" if version.value >= 13000 else "cuda12"
    return (
        f"a CUDA driver is installed, but its Python bindings are not ({error}): "
        f"run tox, or pip install 'gpuconform[{extra}]'"
    )
