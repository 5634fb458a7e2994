"""What a device is and which launches fit it. Pure: nothing here touches a driver."""

from gpuconform.device.builder import BuilderError, DescriptionBuilder
from gpuconform.device.description import DeviceDescription
from gpuconform.device.geometry import Dim3, Launch
from gpuconform.device.identity import Identity
from gpuconform.device.launch import (
    LaunchError,
    block_dim_ok,
    calculate_dimensionality,
    divide_ceil,
    thread_dim_ok,
    validate_launch,
)

__all__ = [
    "BuilderError",
    "DescriptionBuilder",
    "DeviceDescription",
    "Dim3",
    "Identity",
    "Launch",
    "LaunchError",
    "block_dim_ok",
    "calculate_dimensionality",
    "divide_ceil",
    "thread_dim_ok",
    "validate_launch",
]
