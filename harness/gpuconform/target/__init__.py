"""What a check is aimed at: backends, their dialects, and classes of device. No driver loads."""

from gpuconform.target.backend import BackendRecord, Refusals
from gpuconform.target.device_class import DeviceClass
from gpuconform.target.dialect import CUDA_C, OPENCL_C, Dialect
from gpuconform.target.registry import backend_named, registry

__all__ = [
    "CUDA_C",
    "OPENCL_C",
    "BackendRecord",
    "DeviceClass",
    "Dialect",
    "Refusals",
    "backend_named",
    "registry",
]
