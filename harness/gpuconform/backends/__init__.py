"""One small interface over OpenCL, CUDA and the host. Importing it loads no driver."""

from importlib import import_module
from typing import cast

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.interface import (
    Argument,
    Device,
    Driver,
    Kernel,
    KernelDevice,
    Listing,
    Program,
)
from gpuconform.backends.status import DriverError, DriverUnavailableError, ToolchainError
from gpuconform.device.identity import Backend
from gpuconform.target import backend_named
from gpuconform.target.statuses import ClStatus, CuStatus

__all__ = [
    "Argument",
    "Buffer",
    "ClStatus",
    "CuStatus",
    "Device",
    "Driver",
    "DriverError",
    "DriverUnavailableError",
    "Kernel",
    "KernelDevice",
    "Listing",
    "Program",
    "ToolchainError",
    "load_driver",
]


def load_driver(backend: Backend) -> Driver:
    """Load a backend's driver into this process, which must hold no other."""
    return cast(Driver, import_module(f"{backend_named(backend).package}.driver"))
