"""Capabilities and limits of several devices, side by side."""

from collections.abc import Callable
from typing import Any

from gpuconform.device.description import UNKNOWN, format_bytes
from gpuconform.report.model import DeviceInfo
from gpuconform.report.states import Tone
from gpuconform.views.content.document import Cell, Table

Properties = dict[str, list[str]]
"""A value for each device, by the name of the property. It is empty where none was reported."""

_TONES: dict[str, Tone] = {"yes": "good", "no": "muted"}
_BEYOND_THE_READABLE_MAP: dict[str, Callable[[Any], str]] = {
    "threads_per_warp": str,
    "registers_per_core_limit": str,
    "rocm_amdgpu_isa_version": str,
    "constant_memory_size": format_bytes,
    "parameter_bytes_limit": format_bytes,
    "allocation_size_limit": format_bytes,
    "cache_size": format_bytes,
}


def split_properties(devices: list[DeviceInfo]) -> tuple[Properties, Properties]:
    """Return the properties in which the devices differ, and those that they share.

    What differs only because some device does not report it comes after the real differences.
    """
    capabilities = sorted({name for device in devices for name in device.capabilities})
    facts = [_facts(device) | _capabilities(device, capabilities) for device in devices]
    names = sorted({name for known in facts for name in known})
    rows = {name: [known.get(name, "") for known in facts] for name in names}
    shared = {name: values for name, values in rows.items() if len(set(values)) == 1}
    differing = [(name, values) for name, values in rows.items() if name not in shared]
    return dict(sorted(differing, key=lambda row: len(set(row[1]) - {""}) == 1)), shared


def property_table(title: str, labels: list[str], rows: Properties, folded: bool = False) -> Table:
    body = [
        [Cell(name), *(Cell(value or "–", _TONES.get(value, "plain")) for value in values)]
        for name, values in rows.items()
    ]
    return Table(title, ["Property", *labels], body, folded=folded)


def _facts(device: DeviceInfo) -> dict[str, str]:
    facts = {name: value for name, value in device.readable.items() if value != UNKNOWN}
    for name, show in _BEYOND_THE_READABLE_MAP.items():
        if (value := device.description.get(name)) is not None:
            facts[name.replace("_", " ").title()] = show(value)
    facts |= {name[0].upper() + name[1:]: value for name, value in device.machine.items()}
    details = device.driver_details.items()
    versions = {name: text for name, text in details if text not in facts.values()}
    return facts | {f"Version of {k}": text for k, text in (versions | device.toolchain).items()}


def _capabilities(device: DeviceInfo, names: list[str]) -> dict[str, str]:
    """The host lists no capabilities, which does not mean that it lacks them."""
    if device.backend == "host":
        return {}
    return {f"has {name}": "yes" if name in device.capabilities else "no" for name in names}
