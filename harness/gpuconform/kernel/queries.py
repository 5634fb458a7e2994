"""What can be asked about a kernel, and what the standard says about asking."""

from typing import NamedTuple

from gpuconform.device import Dim3
from gpuconform.kernel.faults import Fault
from gpuconform.target.statuses import ClStatus


class KernelInfo(NamedTuple):
    """The answers of ``clGetKernelInfo``, in the order of their parameters' numbers."""

    name: bytes
    """With its NUL, as the driver gives it."""
    argument_count: int
    reference_count: int
    context: int
    program: int


class Resources(NamedTuple):
    """A kernel on one device: the answers of ``clGetKernelWorkGroupInfo``."""

    group_size_limit: int
    required_group: Dim3 | None
    local_bytes: int
    """Includes the local-memory arguments that are set."""
    private_bytes: int
    """For each work-item."""
    preferred_multiple: int


def query_faults(answer: bytes | None, capacity: int | None) -> list[Fault]:
    """Judge a ``clGet…Info`` call.

    ``answer`` is the whole value, with the NUL of a string, or ``None`` for an unknown parameter.
    ``capacity`` is the size of the caller's buffer, or ``None`` if it asks only for the size.
    """
    if answer is None:
        return [Fault(ClStatus.INVALID_VALUE, "there is no such parameter")]
    if capacity is not None and capacity < len(answer):
        return [Fault(ClStatus.INVALID_VALUE, f"the answer needs {len(answer)} bytes")]
    return []
