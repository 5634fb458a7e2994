"""Kernel signatures, arguments and the standard's rules. Pure: nothing here touches a driver."""

from gpuconform.kernel.argument_rules import argument_faults
from gpuconform.kernel.arguments import ArgumentList
from gpuconform.kernel.faults import ArgumentError, Fault, KernelError
from gpuconform.kernel.opencl_types import ArgInfo, opencl_parameter
from gpuconform.kernel.ptx import ptx_signature
from gpuconform.kernel.signature import (
    HANDLE_SIZE,
    Access,
    AddressSpace,
    Kind,
    Parameter,
    Qualifier,
    Signature,
    signatures_match,
    sized_signature,
)
from gpuconform.kernel.values import DeviceObject, LocalMemory, Value

__all__ = [
    "HANDLE_SIZE",
    "Access",
    "AddressSpace",
    "ArgInfo",
    "ArgumentError",
    "ArgumentList",
    "DeviceObject",
    "Fault",
    "KernelError",
    "Kind",
    "LocalMemory",
    "Parameter",
    "Qualifier",
    "Signature",
    "Value",
    "argument_faults",
    "opencl_parameter",
    "ptx_signature",
    "signatures_match",
    "sized_signature",
]
