"""The OpenCL driver that the ICD loader's variables select."""

import ctypes
import os
from pathlib import Path

import pyopencl as cl

from gpuconform.backends.interface import Listing
from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.status import DriverUnavailableError
from gpuconform.target.statuses import ClStatus


@driver_errors()
def list_devices() -> Listing:
    platforms = _platforms()
    if not platforms:
        _require_loadable(os.environ.get("OCL_ICD_VENDORS", ""))
        return Listing(0, ("the driver loads, but offers no platform",))
    counts = [(platform.name, len(platform.get_devices())) for platform in platforms]
    notes = tuple(f"platform {name} has no device" for name, count in counts if not count)
    return Listing(sum(count for _, count in counts), notes)


@driver_errors()
def open_device(index: int) -> OpenCLDevice:
    devices = [device for platform in _platforms() for device in platform.get_devices()]
    if index >= len(devices):
        raise DriverUnavailableError(
            f"there is no OpenCL device {index}: {len(devices)} are listed"
        )
    return OpenCLDevice(devices[index])


def _platforms() -> list[cl.Platform]:
    try:
        return list(cl.get_platforms())
    except cl.Error as error:
        if error.code == ClStatus.PLATFORM_NOT_FOUND_KHR:
            return []
        raise


def _require_loadable(icd: str) -> None:
    """The loader passes over a broken driver in silence, so ask the linker for the reason."""
    if not icd or Path(icd).is_dir():
        return
    try:
        library = Path(icd).read_text(errors="replace").strip() if icd.endswith(".icd") else icd
        is_driver = library and hasattr(ctypes.CDLL(library), "clGetExtensionFunctionAddress")
    except (OSError, ValueError) as error:
        raise DriverUnavailableError(f"cannot load the driver: {error}") from None
    if not is_driver:
        raise DriverUnavailableError(f"cannot load the driver: {icd} names no OpenCL driver")
