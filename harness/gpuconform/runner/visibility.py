"""Showing a process one device alone, and keeping it on the cores next to that device."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from uuid import UUID

from msgspec.structs import replace

from gpuconform.device import Identity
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


def _entry(listed: str | None, index: int) -> str:
    return listed.split(",")[index].strip() if listed else str(index)


_CUDA = "CUDA_VISIBLE_DEVICES"
_CONTAINER = "NVIDIA_VISIBLE_DEVICES"


def accessible_device_nodes(folder: Path = Path("/dev")) -> list[Path]:
    """Return the nodes of the GPUs that this process may use."""
    return [node for node in sorted(folder.glob("nvidia[0-9]*")) if _may_use(node)]


def hidden_by_variables(environ: Mapping[str, str]) -> bool:
    """Tell whether the visibility variables leave no GPU."""
    # CUDA stops at the first entry that names no GPU: "", "-1", Slurm's "NoDevFiles".
    first = environ.get(_CUDA, "0").partition(",")[0].strip()
    names_gpu = first[:1].isdigit() or first.startswith(("GPU-", "MIG-"))
    # "void" hides nothing: container runtimes set it after they have mounted GPUs another way.
    return not names_gpu or environ.get(_CONTAINER) in ("", "none")


def restricted_by_variables(environ: Mapping[str, str]) -> bool:
    """Tell whether the visibility variables may allot fewer GPUs than the machine has."""
    return _CUDA in environ or environ.get(_CONTAINER, "all") not in ("all", "void")


def _may_use(node: Path) -> bool:
    # access() also obeys a scheduler's device cgroup, and unlike open() it wakes no GPU.
    return os.access(node, os.R_OK | os.W_OK)


def allotted(slices: Mapping[str, list[str]], environ: Mapping[str, str]) -> list[str]:
    """Return each slice and each whole GPU, as a value for ``CUDA_VISIBLE_DEVICES``.

    ``slices`` has those of each GPU. What the variable leaves out stays out.
    """
    entries = list(slices)
    if CUDA_VARIABLE in environ:
        listed = (entry.strip() for entry in environ[CUDA_VARIABLE].split(","))
        entries = list(takewhile(lambda e: e.isdigit() or e.startswith(("GPU-", "MIG-")), listed))
    return [name for entry in entries for name in _within(entry, slices) or [entry]]


def may_hide_slices(names: list[str]) -> bool:
    """Tell whether some of what was allotted is known only as a GPU's number, or not at all."""
    return not names or any(name.isdigit() for name in names)


def _within(entry: str, slices: Mapping[str, list[str]]) -> list[str]:
    """CUDA takes the start of a UUID for the whole."""
    return [name for gpu, names in slices.items() if gpu.startswith(entry) for name in names]
