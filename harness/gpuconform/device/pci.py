"""What Linux tells about devices on the PCI bus."""

from pathlib import Path
from typing import NamedTuple

PCI_DEVICES = Path("/sys/bus/pci/devices")
NUMA_NODES = Path("/sys/devices/system/node")

_DISPLAY_CLASS = 0x03
_ACCELERATOR_CLASS = 0x12
# Other display controllers are the management chips and virtual adapters of servers.
_GPU_VENDORS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}


class PciGpu(NamedTuple):
    address: str
    vendor: str


def format_address(domain: int, bus: int, device: int, function: int = 0) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"


def numa_node(address: str | None, root: Path = PCI_DEVICES) -> int | None:
    """Return the NUMA node of a PCI device, or ``None`` where the kernel knows none."""
    node = None if address is None else _read_number(root / address / "numa_node")
    return None if node is None or node < 0 else node


def cores_of(node: int | None, root: Path = NUMA_NODES) -> set[int]:
    """Return the cores of a NUMA node. A node of memory alone has none."""
    links = [] if node is None else (root / f"node{node}").glob("cpu[0-9]*")
    return {int(link.name.removeprefix("cpu")) for link in links}


def gpus_on_bus(root: Path = PCI_DEVICES) -> list[PciGpu]:
    """List the GPUs on the bus, whether or not a driver serves them."""
    gpus = []
    for folder in sorted(root.glob("*")):
        vendor = _GPU_VENDORS.get(_read_number(folder / "vendor") or 0)
        device_class = (_read_number(folder / "class") or 0) >> 16
        if vendor and device_class in (_DISPLAY_CLASS, _ACCELERATOR_CLASS):
            gpus.append(PciGpu(folder.name, vendor))
    return gpus


def _read_number(path: Path) -> int | None:
    try:
        return int(path.read_text(encoding="ascii"), 0)
    except (OSError, ValueError):
        return None
