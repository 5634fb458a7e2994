"""Capabilities and limits of several devices, side by side."""

from gpuconform.device.description import UNKNOWN
from gpuconform.report.content.document import Cell, Table, Tone
from gpuconform.report.model import DeviceInfo

Properties = dict[str, list[str]]
"""A value for each device, by the name of the property. It is empty where none was reported."""

_TONES: dict[str, Tone] = {"yes": "good", "no": "muted"}
_BEYOND_THE_READABLE_MAP = (
    "threads_per_warp",
    "registers_per_core_limit",
    "rocm_amdgpu_isa_version",
    "constant_memory_size",
    "parameter_bytes_limit",
    "allocation_size_limit",
    "cache_size",
)


def split_properties(devices: list[DeviceInfo]) -> tuple[Properties, Properties]:
    """Return the properties in which the devices differ, and those that they share."""
    facts = [_facts(device) for device in devices]
    names = dict.fromkeys(name for known in facts for name in known)
    rows = {name: [known.get(name, "") for known in facts] for name in names}
    for name in sorted({name for device in devices for name in device.capabilities}):
        rows[f"has {name}"] = ["yes" if name in d.capabilities else "no" for d in devices]
    shared = {name: values for name, values in rows.items() if len(set(values)) == 1}
    return {name: values for name, values in rows.items() if name not in shared}, shared


def property_table(title: str, labels: list[str], rows: Properties, folded: bool = False) -> Table:
    body = [
        [Cell(name), *(Cell(value or "–", _TONES.get(value, "plain")) for value in values)]
        for name, values in rows.items()
    ]
    return Table(title, ["Property", *labels], body, folded=folded)


def _facts(device: DeviceInfo) -> dict[str, str]:
    described = device.description
    further = {name: described.get(name) for name in _BEYOND_THE_READABLE_MAP}
    facts = device.readable | further | device.driver_details | device.toolchain
    return {
        name.replace("_", " "): str(value)
        for name, value in facts.items()
        if value not in (None, UNKNOWN)
    }
