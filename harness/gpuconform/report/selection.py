"""``--device``, ``--require`` and ``--expect-driver``."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.report.model import DeviceInfo

BACKENDS: tuple[Backend, ...] = ("cuda", "opencl", "host")
_GROUPS: dict[str, tuple[Backend, ...]] = {
    "cuda": ("cuda",),
    "opencl": ("opencl",),
    "host": ("host",),
    "gpu": ("cuda", "opencl"),
    "cpu": ("opencl", "host"),
}


class Requirement(NamedTuple):
    selector: str
    least: int


def backends_of(selector: str) -> tuple[Backend, ...]:
    """Return the backends on which a selector can match, or raise if it is none."""
    backend, dash, _ = selector.partition("-")
    if selector in _GROUPS or (dash and backend in ("cuda", "opencl")):
        return _GROUPS[backend]
    raise InputError(
        f"{selector!r} selects no device: give {', '.join(_GROUPS)}, "
        "or an id from `gpuconform devices`"
    )


def is_group(selector: str) -> bool:
    return selector in _GROUPS


def matches(selector: str, device: DeviceInfo) -> bool:
    return selector in (device.id, device.backend, device.kind)


def parse_requirement(text: str) -> Requirement:
    selector, equals, count = text.partition("=")
    backends_of(selector)
    if equals and not re.fullmatch(r"[1-9][0-9]{0,5}", count):
        raise InputError(f"--require {text}: the count must be a whole number from 1")
    return Requirement(selector, int(count or 1))


def unmet_requirements(
    requirements: Iterable[Requirement], devices: Sequence[DeviceInfo]
) -> list[str]:
    """Say which do not hold. A GPU that both APIs see counts once."""
    unmet = []
    for selector, least in requirements:
        found = len({_hardware(device) for device in devices if matches(selector, device)})
        if found < least:
            unmet.append(f"--require {selector}={least}: found {found}")
    return unmet


def unmet_driver(version: str | None, devices: Sequence[DeviceInfo]) -> list[str]:
    """Hold the GPUs, or else the OpenCL devices, to a version or the start of one.

    Some device must have it, and then so must every device of that driver family.
    """
    if version is None:
        return []
    subjects = (
        [device for device in devices if device.kind != "cpu"]
        or [device for device in devices if device.backend != "host"]
        or devices
    )
    pattern = re.compile(rf"(^|\s){re.escape(version)}(?![0-9A-Za-z])")
    agreeing = [device for device in subjects if pattern.search(device.driver_version)]
    families = {device.family for device in agreeing or subjects}
    others = [d for d in subjects if d.family in families and d not in agreeing]
    if agreeing and not others:
        return []
    found = ", ".join(f"{device.id} has {device.driver_version}" for device in others)
    return [f"--expect-driver {version}: {found or 'there is no device'}"]


def _hardware(device: DeviceInfo) -> str:
    return (device.uuid or device.pci_address or device.id) if device.kind == "gpu" else device.id
