"""Reaching the functions that OpenCL C gained after version 1.2."""

from typing import TYPE_CHECKING, cast

from gpuconform.backends import KernelDevice
from gpuconform.checks import require, skip_for
from gpuconform.loader import Source

if TYPE_CHECKING:
    from gpuconform.backends.opencl.device import OpenCLDevice


def in_newer_opencl_c(device: KernelDevice, source: Source, *features: str) -> Source:
    """Select OpenCL C 2.0, or 3.0 where the device has one of these optional features."""
    if cast("OpenCLDevice", device).version >= (3, 0):
        if not device.capabilities.intersection(features):
            skip_for(features[0])
        return source.with_options("-cl-std=CL3.0")
    # OpenCL C 2.0 has all that 3.0 made optional, though an extension may still be needed.
    if not device.queries().get("OPENCL_C_VERSION", "").startswith("OpenCL C 2"):
        skip_for(features[0])
    require(device, *(name for name in features if name.startswith("cl_")))
    return source.with_options("-cl-std=CL2.0")
