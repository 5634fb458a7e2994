"""How a report stores what checks found out about the links between GPUs."""

from gpuconform.report.model import DeviceInfo, DeviceReport

ACCESS, ATOMICS = "peer_access", "peer_atomics"
PEER = "peer"
"""Among a benchmark's details: the name of the GPU at the other end."""
_CAPABILITY = "capability."


def link_key(kind: str, peer: str) -> str:
    """Name the observation that says whether a link offers ``ACCESS`` or ``ATOMICS``."""
    return f"{_CAPABILITY}{kind}.{peer}"


def link_capabilities(report: DeviceReport) -> dict[str, bool]:
    """Return the observations that are capabilities, by ``link_key``."""
    found = (entry for result in report.checks for entry in result.observations.items())
    return {key: bool(value) for key, value in found if key.startswith(_CAPABILITY)}


def peer_name(device: DeviceInfo) -> str:
    """A PCI address outlasts an upgrade, and is the same in machines of one type."""
    return device.pci_address or device.id
