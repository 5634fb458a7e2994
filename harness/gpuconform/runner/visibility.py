"""Showing a process one device alone, and keeping it on the cores next to that device."""

import os
from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

from msgspec.structs import replace

from gpuconform.device import Identity, pci
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.job import Target

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"
_ROCR, _ORDINAL, _HIP = "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES"
_INTEL = "ZE_AFFINITY_MASK"


def variables_for(target: Target, identity: Identity | DeviceInfo) -> dict[str, str]:
    """Return the variables under which any CUDA, ROCm or pyopencl program takes this device.

    Add them to the environment of the runner or of a worker. They never widen what that allows.
    """
    own = narrowed(target)
    variables = dict(own.variables)
    if identity.kind == "cpu":
        variables |= {CUDA_VARIABLE: "", _ROCR: ""}
    elif target.backend == "cuda":
        variables = proposed(own, identity) | variables
    if target.backend == "opencl":
        variables["PYOPENCL_CTX"] = f"0:{own.index}"
    return variables


def narrowed(target: Target) -> Target:
    """Return the target as a process has it that sees none of the driver's other devices."""
    if not target.narrowing:
        return target
    variables = target.variables | target.narrowing
    return replace(target, index=0, variables=variables, narrowing={}, peer=None, peers=[])


def proposed(
    target: Target, identity: Identity | DeviceInfo, environ: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return the vendor's variables for hiding the other GPUs. Only a trial shows if they work."""
    if identity.kind == "cpu":
        return {}
    if identity.family == "nvidia" and identity.uuid:
        return {CUDA_VARIABLE: f"{'MIG' if identity.partition else 'GPU'}-{UUID(identity.uuid)}"}
    with suppress(IndexError, ValueError):
        if identity.family == "amd":
            # OpenCL's list, and HIP's, choose among the GPUs that the runtime's list leaves.
            place = int(_entry(environ.get(_ORDINAL), target.index))
            return {_ROCR: _entry(environ.get(_ROCR), place), _ORDINAL: "0", _HIP: "0"}
        if identity.family == "intel":
            return {_INTEL: _entry(environ.get(_INTEL), target.index)}
    return {}


def bind(pid: int, numa_node: int | None) -> None:
    """Keep a new process on a node's cores, and so its memory too, if it may use any of them."""
    if cores := pci.cores_of(numa_node) & os.sched_getaffinity(0):
        with suppress(OSError):
            os.sched_setaffinity(pid, cores)


def _entry(listed: str | None, index: int) -> str:
    return listed.split(",")[index].strip() if listed else str(index)
