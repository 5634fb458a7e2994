"""When two devices are the same: across an upgrade, and across the drivers of one run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from gpuconform.report.model import DeviceInfo

EMBEDDED_FAMILY = "pocl-embedded"
NAMING = ("core_count", "rocm_amdgpu_isa_version")
"""What is read of a description to tell models apart."""

Pair = tuple[DeviceInfo, DeviceInfo]
Key = Callable[[DeviceInfo], Hashable | None]


def pair_devices(baseline: Sequence[DeviceInfo], candidate: Sequence[DeviceInfo]) -> list[Pair]:
    """Pair one to one, surest evidence first. Return pairs in the candidate's order."""
    partners: dict[str, DeviceInfo] = {}
    for key in _KEYS:
        taken = {old.id for old in partners.values()}
        waiting = defaultdict(list)
        for old in sorted(baseline, key=_position):
            if old.id not in taken and key(old):
                waiting[key(old)].append(old)
        for new in sorted(candidate, key=_position):
            old_ones = [old for old in waiting[key(new)] if _may_succeed(old, new)]
            if new.id not in partners and old_ones:
                partners[new.id] = old_ones[0]
                waiting[key(new)].remove(old_ones[0])
    return [(partners[new.id], new) for new in candidate if new.id in partners]


def has_serial_uuid(device: DeviceInfo) -> bool:
    """Only NVIDIA's UUID is a serial number. Others are made from the model and the PCI slot."""
    return device.kind != "cpu" and device.family == "nvidia" and bool(device.uuid)


def serials_of(devices: Sequence[DeviceInfo]) -> frozenset[str]:
    """Return the serial numbers of the whole GPUs. MIG slices get new ones."""
    return frozenset(str(d.uuid) for d in devices if has_serial_uuid(d) and not d.partition)


def same_machine(pair: Pair, same_runner: bool) -> bool:
    """A whole GPU's serial UUID settles it. A CPU has none, and MIG slices get new ones."""
    old, new = pair
    if new.kind == "cpu":
        return same_runner and old.model == new.model
    if all(map(has_serial_uuid, pair)) and (old.uuid == new.uuid or not new.partition):
        return old.uuid == new.uuid
    return same_runner and (None in (old.pci_address, new.pci_address) or _same_slot(old, new))


def hardware_names(device: DeviceInfo) -> list[str]:
    """Name the physical GPU by all that is known of it: one API may give what the other omits."""
    if device.kind == "cpu":
        return []
    if device.partition and device.uuid:
        return [device.uuid]
    return [n.replace(":", "-") for n in (device.pci_address, device.uuid) if n] or [device.id]


def same_hardware(first: DeviceInfo, second: DeviceInfo) -> bool:
    """Tell whether two devices of one run may be one GPU, or one MIG slice, under two drivers."""
    if "cpu" in (first.kind, second.kind) or _driver(first) == _driver(second):
        return first.id == second.id
    if has_serial_uuid(first) and has_serial_uuid(second):
        return first.uuid == second.uuid
    if first.pci_address and second.pci_address:
        return _same_slot(first, second)
    return _vendor(first) is not None and _vendor(first) == _vendor(second)


def by_hardware(devices: Sequence[DeviceInfo]) -> list[list[DeviceInfo]]:
    """Group the devices of one run by their card. No driver lists a card twice."""
    cards: list[list[DeviceInfo]] = []
    for device in devices:
        card = next((c for c in cards if all(same_hardware(device, d) for d in c)), None)
        if card is None:
            cards.append([device])
        else:
            card.append(device)
    return cards


def count_distinct(devices: Sequence[DeviceInfo]) -> int:
    return len(by_hardware(devices))


def lineage(device: DeviceInfo) -> str:
    return "pocl" if device.family == EMBEDDED_FAMILY else device.family


def hardware_model(device: DeviceInfo) -> str:
    """NVIDIA's drivers began at some point to put the vendor before the model."""
    return device.model.casefold().removeprefix("nvidia ")


def board_name(device: DeviceInfo) -> str:
    """Name the model. AMD's driver gives only the ISA, which several models share."""
    if not device.description.get("rocm_amdgpu_isa_version"):
        return device.model
    board, units = device.queries.get("BOARD_NAME_AMD"), device.description.get("core_count")
    return ", ".join(filter(None, [device.model, board, units and f"{units} units"]))


def board_model(device: DeviceInfo) -> str:
    """Return what is equal for the GPUs that should be as fast as each other."""
    return board_name(device).casefold().removeprefix("nvidia ")


def _may_succeed(old: DeviceInfo, new: DeviceInfo) -> bool:
    """A system PoCL may follow the embedded one. The reverse means that a driver vanished."""
    return old.backend == new.backend and new.family in (old.family, lineage(old))


def _driver(device: DeviceInfo) -> tuple[str, str]:
    return device.backend, device.family


def _vendor(device: DeviceInfo) -> object:
    """Return the PCI vendor id."""
    return 0x10DE if device.family == "nvidia" else device.queries.get("VENDOR_ID")


def _same_slot(first: DeviceInfo, second: DeviceInfo) -> bool:
    """AMD's driver tells no PCI domain, so its addresses may have 0000 in place of any."""
    addresses = [str(device.pci_address) for device in (first, second)]
    if any(d.family == "amd" and str(d.pci_address).startswith("0000:") for d in (first, second)):
        addresses = [address.partition(":")[2] for address in addresses]
    return addresses[0] == addresses[1]


def _position(device: DeviceInfo) -> int:
    return device.position


def _by_uuid(device: DeviceInfo) -> Hashable | None:
    """The same UUID proves the same model, whatever a driver calls it; a serial one, the card."""
    slot = None if has_serial_uuid(device) else device.pci_address
    return device.uuid and (device.uuid, device.partition, slot)


def _by_slot(device: DeviceInfo) -> Hashable | None:
    return device.pci_address and (device.pci_address, _by_type(device))


def _by_name(device: DeviceInfo) -> Hashable:
    """Keeps apart two devices that one driver makes of one CPU, when they change places."""
    return device.name, _by_type(device)


def _by_type(device: DeviceInfo) -> Hashable:
    model = None if device.kind == "cpu" else hardware_model(device)
    return device.kind, model, device.partition


def _by_build(device: DeviceInfo) -> Hashable | None:
    """Knows a GPU again that its driver has renamed, by its slot, vendor and number of cores."""
    cores = device.description.get("core_count")
    if device.kind == "cpu" or has_serial_uuid(device) or not cores:
        return None
    return device.pci_address, _vendor(device), cores, device.partition


_KEYS: tuple[Key, ...] = (_by_uuid, _by_slot, _by_name, _by_type, _by_build)
