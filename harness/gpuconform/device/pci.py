"""What Linux tells about devices on the PCI bus."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PCI_DEVICES = Path("/sys/bus/pci/devices")
NUMA_NODES = Path("/sys/devices/system/node")

DEVICE_NODES = Path("/dev")

_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_DISPLAY_CLASS = 0x03
_ACCELERATOR_CLASS = 0x12
# Other display controllers are the management chips and virtual adapters of servers.
GPU_VENDORS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}


class PciGpu(NamedTuple):
    address: str
    vendor: str


def format_address(domain: int, bus: int, device: int, function: int = 0) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"


def numa_node(address: str | None, root: Path = PCI_DEVICES) -> int | None:
    """Return the NUMA node of a PCI device, or ``None`` where the kernel knows none."""
    node = None if address is None else read_number(root / address / "numa_node")
    return None if node is None or node < 0 else node


def cores_of(node: int | None, root: Path = NUMA_NODES) -> set[int]:
    """Return the cores of a NUMA node. A node of memory alone has none."""
    links = [] if node is None else (root / f"node{node}").glob("cpu[0-9]*")
    return {int(link.name.removeprefix("cpu")) for link in links}


def gpus_on_bus(root: Path = PCI_DEVICES) -> list[PciGpu]:
    """List the GPUs on the bus, whether or not a driver serves them."""
    gpus = []
    for folder in sorted(root.glob("*")):
        vendor = GPU_VENDORS.get(read_number(folder / "vendor") or 0)
        device_class = (read_number(folder / "class") or 0) >> 16
        if vendor and device_class in (_DISPLAY_CLASS, _ACCELERATOR_CLASS):
            gpus.append(PciGpu(folder.name, vendor))
    return gpus


def completed_address(address: str, vendor: str, root: Path = PCI_DEVICES) -> str | None:
    """Find the domain of an address that lacks it, or ``None`` if it could be any of several."""
    place = address.partition(":")[2]
    gpus = [gpu for gpu in gpus_on_bus(root) if gpu.vendor == vendor]
    found = [gpu.address for gpu in gpus if gpu.address.partition(":")[2] == place] or [address]
    return None if found[1:] else found[0]


def card_edge(folder: Path) -> Path:
    """Return the folder of the function whose link is the slot's.

    Many AMD and Intel cards have a switch of their own: an upstream and a downstream port of the
    GPU's vendor, behind which the link says nothing of the slot. An Intel host's root port has that
    vendor too, but only one port lies between it and the top of the tree.
    """
    gpu = folder.resolve()
    ports = [port for port in gpu.parents[:2] if _ADDRESS.fullmatch(port.name)]
    vendors = {read_number(each / "vendor") for each in (gpu, *ports)} - {None}
    return ports[1] if len(ports) == 2 and len(vendors) <= 1 else gpu


def is_withheld(address: str, root: Path = PCI_DEVICES, nodes: Path = DEVICE_NODES) -> bool:
    """Tell whether a driver serves a GPU through nodes that this process may not open.

    A container or a batch job sees the whole bus, and so the GPUs of its neighbours.
    """
    own = [nodes / "dri" / node.name for node in (root / address).glob("drm/renderD*")]
    return bool(own) and not any(os.access(node, os.R_OK | os.W_OK) for node in own)


def driver_of(address: str, root: Path = PCI_DEVICES) -> str | None:
    link = root / address / "driver"
    return link.resolve().name if link.exists() else None


def has_connectors(address: str | None, root: Path = PCI_DEVICES) -> bool:
    """Tell whether a display could be plugged into a GPU. Whether one is may change any day."""
    ports = [] if address is None else (root / address).glob("drm/card*/card*-*")
    return any("Virtual" not in port.name and "Writeback" not in port.name for port in ports)


def read_text(path: Path) -> str | None:
    """Return one of the kernel's attributes, or ``None`` if it is absent or cannot be read."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def read_number(path: Path) -> int | None:
    try:
        return int(read_text(path) or "", 0)
    except ValueError:
        return None


def bind(pid: int, numa_node: int | None) -> None:
    """Keep a new process on a node's cores, and so its memory too, if it may use any of them."""
    if cores := cores_of(numa_node) & os.sched_getaffinity(0):
        with suppress(OSError):
            os.sched_setaffinity(pid, cores)
