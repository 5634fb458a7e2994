"""The CUDA driver, with the GPUs that the visibility variables leave."""

import ctypes
from typing import TYPE_CHECKING

from gpuconform.backends.cuda import libcuda
from gpuconform.backends.interface import Listing
from gpuconform.backends.status import DriverError, DriverUnavailableError
from gpuconform.target.statuses import CuStatus

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

_NO_DEVICE = {
    CuStatus.NO_DEVICE: "the CUDA driver is installed, but sees no GPU",
    CuStatus.STUB_LIBRARY: "libcuda is the toolkit's stub for linking, not a driver",
}
_ADVICE: dict[int, str] = {
    CuStatus.OUT_OF_MEMORY: "CUDA reserves much address space: lift `ulimit -v`.",
    CuStatus.NOT_INITIALIZED: (
        "The module nvidia_uvm is often missing or stuck: run `nvidia-modprobe -u -c 0`."
    ),
    CuStatus.DEVICE_UNAVAILABLE: "Another process may hold the GPU: see its compute mode.",
    CuStatus.INVALID_DEVICE: "See that CUDA_VISIBLE_DEVICES names no GPU twice, nor a lost one.",
    CuStatus.OPERATING_SYSTEM: "A sandbox or a security policy may deny access to /dev/nvidia*.",
    CuStatus.SYSTEM_NOT_READY: (
        "Fabric Manager is not ready: start nvidia-fabricmanager, in the driver's own version."
    ),
    CuStatus.SYSTEM_DRIVER_MISMATCH: (
        "The kernel module and libcuda are of different releases: reboot after an upgrade, "
        "and take any cuda-compat library off the search path."
    ),
    CuStatus.COMPAT_NOT_SUPPORTED_ON_DEVICE: (
        "This GPU cannot use forward compatibility: take cuda-compat off the search path."
    ),
    CuStatus.MPS_CONNECTION_FAILED: "The MPS daemon does not answer: see CUDA_MPS_PIPE_DIRECTORY.",
    CuStatus.UNKNOWN: "Read the kernel log. After a suspend, reloading nvidia_uvm often helps.",
}


def list_devices() -> Listing:
    # Most machines have neither driver nor bindings, so the first calls need no bindings.
    loaded = libcuda.load()
    if loaded is None:
        return Listing(0)
    status = loaded.cuInit(0)
    if status in _NO_DEVICE:
        return Listing(0, (_NO_DEVICE[status],))
    if status:
        raise DriverError("cuInit", status, _ADVICE.get(status, ""))
    try:
        from gpuconform.backends.cuda import raw
    except ImportError as error:
        raise DriverUnavailableError(_advice(loaded, error)) from None
    return Listing(raw.call("cuDeviceGetCount"))


def open_device(index: int) -> "CudaDevice":
    count = list_devices().devices
    if not 0 <= index < count:
        raise DriverUnavailableError(f"there is no CUDA device {index}: {count} are listed")
    from gpuconform.backends.cuda.device import CudaDevice

    return CudaDevice(index)


def _advice(loaded: ctypes.CDLL, error: ImportError) -> str:
    version = ctypes.c_int()
    loaded.cuDriverGetVersion(ctypes.byref(version))
    extra = "cuda13" if version.value >= 13000 else "cuda12"
    return (
        f"a CUDA driver is installed, but its Python bindings are not ({error}): "
        f"run tox, or pip install 'gpuconform[{extra}]'"
    )
