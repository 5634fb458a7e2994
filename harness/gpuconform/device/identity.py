"""What tells one device from another, and which driver serves it."""

from dataclasses import dataclass, field
from typing import Literal

Backend = str
"""The name of a backend: ``cuda``, ``opencl``, ``host``, or one that was added."""
DeviceKind = Literal["gpu", "cpu", "accelerator"]


@dataclass(frozen=True, kw_only=True)
class Identity:
    """The facts by which a device is recognised again after an upgrade."""

    backend: Backend
    family: str
    """The driver's line of descent, such as ``nvidia`` or ``pocl``: the same across versions."""
    kind: DeviceKind
    name: str
    model: str
    """The hardware in ``name``, without what the driver adds and changes between versions."""
    driver_version: str
    driver_details: dict[str, str] = field(default_factory=dict)
    """Further versions: the API's, the kernel module's, the loaded library's."""
    uuid: str | None = None
    """32 lower-case hexadecimal digits."""
    pci_address: str | None = None
    """``dddd:bb:dd.f``, lower case."""
    partition: str | None = None
    """The MIG profile, such as ``1g.10gb``."""
