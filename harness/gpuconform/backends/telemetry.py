"""Choosing the management library that watches a GPU, whichever API reaches it."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gpuconform.device.identity import Identity


def monitor(identity: Identity) -> AbstractContextManager[Any]:
    """Return a context that gives ``None``, or an object whose ``reading()`` is telemetry."""
    if identity.family != "nvidia" or not identity.uuid:
        return nullcontext()
    from gpuconform.backends.cuda.nvml import Monitor

    return Monitor(identity.uuid)


def clients(identity: Identity) -> int | None:
    """Count the other processes on a device that this one has just opened, if that is known."""
    if identity.family != "nvidia" or not identity.uuid:
        return None
    from gpuconform.backends.cuda.nvml import other_clients

    # Opening an OpenCL device makes a context at once, and a CUDA device only at the first call.
    return other_clients(identity.uuid, own_contexts=int(identity.backend == "opencl"))
