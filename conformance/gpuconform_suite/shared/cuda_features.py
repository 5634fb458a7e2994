"""Skipping a CUDA check where the GPU or the driver does not promise what it uses."""

from gpuconform.backends.cuda.table import abi
from gpuconform.checks import CudaDevice, skip_for


def require_attribute(cuda: CudaDevice, *names: str) -> None:
    """Skip unless each ``CU_DEVICE_ATTRIBUTE_<name>`` is answered, and not with zero."""
    for name in names:
        if not cuda.attributes.get(name):
            skip_for(name)


def require_version(cuda: CudaDevice, major: int, minor: int) -> None:
    if cuda.version < (major, minor):
        skip_for(f"a driver for CUDA {major}.{minor}")


def require_function(name: str) -> None:
    if not abi.entry_point(name):
        skip_for(f"a driver that exports {name}")
