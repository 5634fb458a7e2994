"""Lost capabilities and lowered limits."""

import re
from collections.abc import Iterator
from typing import Any

from gpuconform.device import machine
from gpuconform.device.description import format_bytes
from gpuconform.report.model import DeviceInfo, DeviceReport
from gpuconform.report.peers import link_capabilities
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.target.features import FIXED_LIMITS, WANDERING_LIMITS, feature_of, is_limit
from gpuconform.verdict.baselines import BaselineDevice
from gpuconform.verdict.policy.rules import Policy

_VENDOR_EXTENSION = re.compile(r"cl_(?!khr_|ext_)\w+")


def losses(earlier: BaselineDevice, new: DeviceInfo, policy: Policy) -> Iterator[Reason]:
    """Yield what the driver took away. What a CPU offers also depends on the machine."""
    old, tolerance = earlier.report.device, policy.memory_tolerance_for(new.kind)
    if new.kind == "cpu" and old.model != new.model:
        return
    lost = _lost_features(old, new) | _lost_capabilities(old, new)
    for name, text in sorted(
        (lost | _lost_links(old, new) if earlier.same_machine else lost).items()
    ):
        # Vendors add and withdraw their own extensions with most releases.
        is_mild = _VENDOR_EXTENSION.fullmatch(name) and not policy.strict
        effect = Effect.WARNING if is_mild else Effect.NO_GO
        yield Reason(Code.CAPABILITY_LOST, effect, text, new.id, f"capability.{name}")
    if new.backend == "host":
        return
    own_resources = new.kind != "cpu" or earlier.same_machine
    before, after = old.queries | old.description, new.queries | new.description
    for name in sorted(name for name in before if before[name] != after.get(name)):
        wanders = name in WANDERING_LIMITS
        if not is_limit(name) or not (own_resources or name in FIXED_LIMITS):
            continue
        if _is_lower(after.get(name), before[name], 0):
            high, low = _readable(name, before[name], after[name])
            text, effect = f"the limit {name} fell from {high} to {low}", Effect.NO_GO
            if wanders and isinstance(after[name], int):
                text += f", by {1 - after[name] / before[name]:.1%}"
            if wanders and not _is_lower(after[name], before[name], tolerance):
                text, effect = f"{text}, within the memory_tolerance", Effect.WARNING
            factor = _fall(before[name], after[name])
            yield Reason(Code.LIMIT_LOWERED, effect, text, new.id, f"limit.{name}", factor=factor)


def _fall(before: Any, after: Any) -> float:
    if isinstance(after, list | tuple):
        return max(map(_fall, before, after))
    return float(before / max(after, 1))


def _readable(name: str, before: Any, after: Any) -> tuple[str, str]:
    """Give amounts of memory their unit, unless rounding would hide the loss."""
    if re.search("memory|allocation|bytes", name, re.IGNORECASE):
        high, low = format_bytes(before), format_bytes(after)
        return (high, low) if high != low else (f"{before:,} B", f"{after:,} B")
    return str(before), str(after)


def _lost_capabilities(old: DeviceInfo, new: DeviceInfo) -> dict[str, str]:
    gone = set(old.capabilities) - set(new.capabilities)
    return {name: f"the capability {name} is gone" for name in gone}


def _lost_features(old: DeviceInfo, new: DeviceInfo) -> dict[str, str]:
    """Judge the raw queries, which every baseline has stored."""
    # Other bindings ask other queries, so only with the same ones does silence mean anything.
    asked_alike = bool(new.toolchain and new.queries) and old.toolchain == new.toolchain
    lost = {}
    for query, before in old.queries.items():
        after = new.queries.get(query, 0 if asked_alike else None)
        feature = feature_of(query)
        if not (feature and isinstance(before, int) and isinstance(after, int)):
            continue
        # PoCL fills only the lower half of some fields, and stored runs have garbage above it.
        if bits := before & ~after & 0xFFFFFFFF:
            how = "is no longer set" if before == 1 else f"lost the bits {bits:#x}"
            lost[feature] = f"{query} {how}"
    return lost


def _lost_links(old: DeviceInfo, new: DeviceInfo) -> dict[str, str]:
    before, after = (device.machine.get(machine.NVLINKS, "") for device in (old, new))
    if before.isdecimal() and after.isdecimal() and int(after) < int(before):
        return {"nvlink": f"the {machine.NVLINKS} fell from {before} to {after}"}
    return {}


def _is_lower(after: Any, before: Any, tolerance: float) -> bool:
    if isinstance(after, list | tuple) and isinstance(before, list | tuple):
        return any(_is_lower(a, b, tolerance) for a, b in zip(after, before, strict=False))
    return isinstance(after, int) and isinstance(before, int) and after < before * (1 - tolerance)


_ADVICE = "Compare `nvidia-smi topo -p2p r`, the IOMMU's mode and Fabric Manager on both drivers."


def lost_links(old: DeviceReport, new: DeviceReport) -> Iterator[Reason]:
    """A peer that only one side had says nothing of a link, and is judged as a device."""
    now = link_capabilities(new)
    for key, offered in link_capabilities(old).items():
        if offered and now.get(key) is False:
            message = f"the capability {key.partition('.')[2]} is gone"
            yield Reason(Code.CAPABILITY_LOST, Effect.NO_GO, message, new.device.id, key, _ADVICE)
