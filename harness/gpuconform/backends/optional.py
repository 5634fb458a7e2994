"""The libraries through which applications reach a driver, behind NumPy's names."""

from contextlib import AbstractContextManager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from gpuconform.backends.interface import KernelDevice
from gpuconform.backends.status import ToolchainError


class MissingLibraryError(ToolchainError):
    """An optional library is not installed."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is not installed")
        self.name = name


def require_module(module: str, name: str) -> None:
    if find_spec(module) is None:
        raise MissingLibraryError(name)


def array_library(device: KernelDevice, *parts: str) -> AbstractContextManager[Any]:
    """Give a namespace like NumPy's whose arrays live on the device. ``asnumpy`` reads one back.

    ``parts`` names what is used beyond element-wise operations: ``reduce``, ``fft``, ``random``
    or ``matmul``. The library's errors leave the block as ``DriverError`` or ``ToolchainError``.
    """
    module = import_module(f"{device.backend.package}.arrays")
    session: AbstractContextManager[Any] = module.session(device, parts)
    return session
