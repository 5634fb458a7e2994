"""``--device``, ``--require`` and ``--expect-driver``."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.report.identity import count_distinct
from gpuconform.report.model import DeviceInfo
from gpuconform.target.registry import HOST, registry
from gpuconform.versions import names_version

BACKENDS: tuple[Backend, ...] = tuple(registry())
_GROUPS: dict[str, tuple[Backend, ...]] = {name: (name,) for name in BACKENDS} | {
    kind: tuple(name for name, record in registry().items() if kind in record.kinds)
    for kind in ("gpu", "cpu")
}


class Requirement(NamedTuple):
    selector: str
    least: int


def backends_of(selector: str) -> tuple[Backend, ...]:
    """Return the backends on which a selector can match, or raise if it is none."""
    backend, dash, _ = selector.partition("-")
    if selector in _GROUPS or (dash and backend in BACKENDS and backend != HOST.name):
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
        found = count_distinct([device for device in devices if matches(selector, device)])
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
    agreeing = [device for device in subjects if names_version(device.driver_version, version)]
    families = {device.family for device in agreeing or subjects}
    others = [d for d in subjects if d.family in families and d not in agreeing]
    if agreeing and not others:
        return []
    found = ", ".join(f"{device.id} has {device.driver_version}" for device in others)
    return [f"--expect-driver {version}: {found or 'there is no device'}"]
