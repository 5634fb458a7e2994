"""What the machine shows of NVIDIA GPUs, read without loading the driver."""

import os
from collections.abc import Mapping
from pathlib import Path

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
