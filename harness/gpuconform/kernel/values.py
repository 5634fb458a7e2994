"""Values that can be passed to a kernel."""

from dataclasses import dataclass

from gpuconform.errors import InputError


class ArgumentError(InputError):
    """An argument that does not suit the kernel."""


@dataclass(frozen=True)
class LocalMemory:
    """An argument that gives each group ``nbytes`` of local (CUDA: dynamic shared) memory."""

    nbytes: int
