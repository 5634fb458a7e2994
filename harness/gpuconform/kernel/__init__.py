"""Kernel signatures, arguments and the standard's rules. Pure: nothing here touches a driver."""

from gpuconform.kernel.argument_rules import argument_faults
from gpuconform.kernel.arguments import ArgumentList
from gpuconform.kernel.definition import KernelDefinition
from gpuconform.kernel.faults import ArgumentError, Fault, KernelError
from gpuconform.kernel.launch_rules import LaunchState, NDRange, launch_faults
from gpuconform.kernel.opencl_types import ArgInfo, opencl_parameter
from gpuconform.kernel.ptx import ptx_signature
from gpuconform.kernel.queries import KernelInfo, Resources, query_faults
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
    "KernelDefinition",
    "KernelError",
    "KernelInfo",
    "Kind",
    "LaunchState",
    "LocalMemory",
    "NDRange",
    "Parameter",
    "Qualifier",
    "Resources",
    "Signature",
    "Value",
    "argument_faults",
    "launch_faults",
    "opencl_parameter",
    "ptx_signature",
    "query_faults",
    "signatures_match",
    "sized_signature",
]
