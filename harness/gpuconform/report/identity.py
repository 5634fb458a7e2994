"""When two devices are the same: across an upgrade, and across the drivers of one run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from gpuconform.report.model import DeviceInfo

EMBEDDED_FAMILY = "pocl-embedded"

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


def same_machine(pair: Pair, same_runner: bool) -> bool:
    """A whole GPU's UUID settles it. A CPU has none of its own, and MIG slices get new ones."""
    old, new = pair
    if new.kind == "cpu":
        return same_runner and old.model == new.model
    if old.uuid and new.uuid and (old.uuid == new.uuid or not new.partition):
        return old.uuid == new.uuid
    return same_runner and old.pci_address == new.pci_address


def hardware_names(device: DeviceInfo) -> list[str]:
    """Name the physical GPU by all that is known of it: one API may give what the other omits."""
    if device.kind == "cpu":
        return []
    return [n.replace(":", "-") for n in (device.pci_address, device.uuid) if n] or [device.id]


def same_hardware(first: DeviceInfo, second: DeviceInfo) -> bool:
    """Tell whether two devices of one run are one GPU, or one MIG slice, seen by two drivers."""
    if first.kind == "cpu" or first.backend == second.backend:
        return first.id == second.id
    if first.uuid and second.uuid:
        return first.uuid == second.uuid
    return bool(first.pci_address) and first.pci_address == second.pci_address


def count_distinct(devices: Sequence[DeviceInfo]) -> int:
    return sum(
        not any(same_hardware(device, other) for other in devices[:at])
        for at, device in enumerate(devices)
    )


def lineage(device: DeviceInfo) -> str:
    return "pocl" if device.family == EMBEDDED_FAMILY else device.family


def hardware_model(device: DeviceInfo) -> str:
    """NVIDIA's drivers began at some point to put the vendor before the model."""
    return device.model.casefold().removeprefix("nvidia ")


def _may_succeed(old: DeviceInfo, new: DeviceInfo) -> bool:
    """A system PoCL may follow the embedded one. The reverse means that a driver vanished."""
    return old.backend == new.backend and new.family in (old.family, lineage(old))


def _position(device: DeviceInfo) -> int:
    return device.position


def _by_uuid(device: DeviceInfo) -> Hashable | None:
    """The same UUID proves the same hardware, whatever a driver calls it."""
    return device.uuid and (device.uuid, device.partition)


def _by_slot(device: DeviceInfo) -> Hashable | None:
    return device.pci_address and (device.pci_address, _by_type(device))


def _by_name(device: DeviceInfo) -> Hashable:
    """Keeps apart two devices that one driver makes of one CPU, when they change places."""
    return device.name, _by_type(device)


def _by_type(device: DeviceInfo) -> Hashable:
    model = None if device.kind == "cpu" else hardware_model(device)
    return device.kind, model, device.partition


_KEYS: tuple[Key, ...] = (_by_uuid, _by_slot, _by_name, _by_type)
