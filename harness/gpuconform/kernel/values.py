"""Values that can be passed to a kernel."""

from dataclasses import dataclass

from gpuconform.inputs import whole_number
from gpuconform.kernel.signature import Access, Kind


class DeviceObject:
    """A buffer, image or sampler: something that is passed by its handle."""

    kind: Kind
    access: Access = Access.READ_WRITE
    """What its memory flags let a kernel do."""


@dataclass(frozen=True)
class LocalMemory:
    """An argument that gives each group ``nbytes`` of local (CUDA: dynamic shared) memory."""

    nbytes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "nbytes", whole_number("nbytes", self.nbytes))


Value = DeviceObject | LocalMemory | bytes | None
"""An argument as it is kept: bytes go by value, and ``None`` is a null pointer."""
