"""Listing what differs between the sides. Other modules judge it."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpuconform.report.model import DeviceInfo, Environment, RunInfo
from gpuconform.report.text import listed, pairs
from gpuconform.report.verdict import Change, ChangeKind, Code, Effect, Reason
from gpuconform.target import registry
from gpuconform.target.features import is_limit

# Queries that repeat the capabilities or the description, or that change by the second.
_UNLISTED_QUERIES = {
    "DRIVER_VERSION",
    "EXTENSIONS",
    "EXTENSIONS_WITH_VERSION",
    "GLOBAL_FREE_MEMORY_AMD",
    "NAME",
    "OPENCL_C_FEATURES",
    "PLATFORM_VERSION",
    "PROFILING_TIMER_OFFSET_AMD",
    "VERSION",
}


def differences(
    kind: ChangeKind, before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = ""
) -> Iterator[Change]:
    if before == after:
        return
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old != new:
            yield Change(kind=kind, name=prefix + name, before=_shown(old), after=_shown(new))


def environment_changes(old: Environment, new: Environment) -> list[Change]:
    return [
        *differences("toolchain", old.libraries, new.libraries),
        *differences("system", old.system, new.system),
        *differences("system", old.limits or new.limits, new.limits or old.limits),
        *differences("variable", old.variables, new.variables),
    ]


def device_changes(old: DeviceInfo, new: DeviceInfo) -> list[Change]:
    figures = list(differences("description", _figures(old), _figures(new)))
    for change in figures:
        if is_limit(change.name):
            change.kind = "limit"
    return [
        *differences("driver", _versions(old), _versions(new)),
        *differences("toolchain", old.toolchain, new.toolchain),
        *differences("capability", _present(old), _present(new)),
        *figures,
    ]


def _versions(device: DeviceInfo) -> dict[str, str]:
    return {"version": device.driver_version, **device.driver_details}


def _present(device: DeviceInfo) -> dict[str, str]:
    return dict.fromkeys(device.capabilities, "present")


def _figures(device: DeviceInfo) -> dict[str, Any]:
    queries = {k: v for k, v in device.queries.items() if k not in _UNLISTED_QUERIES}
    return queries | {k: v for k, v in device.description.items() if not k.endswith("_version")}


def _shown(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    if isinstance(value, dict):
        return pairs(value) or "none"
    return None if value is None else str(value)


def changed(old: RunInfo, new: RunInfo) -> list[Change]:
    """Leave out a library that only one side has: an older run may just not have recorded it."""
    found = differences("toolchain", _software(old), _software(new))
    return [c for c in found if c.before and c.after]


def inside_timing(old: RunInfo, new: RunInfo, device: DeviceInfo) -> list[str]:
    """Name what changed of the software that runs while the host's clock times this device.

    Our own code is not among it: a benchmark's revision says when that measures something else.
    """
    record = registry().get(device.backend)
    timed = {"python", "numpy", *(record.bindings if record else ())}
    return [change.name for change in changed(old, new) if change.name in timed]


def reasons(old: RunInfo, new: RunInfo) -> Iterator[Reason]:
    shown = [f"{c.name} {c.before} → {c.after}" for c in changed(old, new)]
    if shown:
        message = f"the host's software changed too: {listed(shown, 8)}"
        advice = "`tox -- --baseline DIR` keeps the baseline's libraries where it can."
        yield Reason(Code.TOOLCHAIN_CHANGED, Effect.WARNING, message, advice=advice)


def _software(info: RunInfo) -> dict[str, str | None]:
    libraries = info.environment.libraries
    build = libraries.get("gpuconform", "").partition("+")[2]
    ours = "+".join(filter(None, [info.version, build]))
    return {**libraries, "python": info.environment.system.get("python"), "gpuconform": ours}
