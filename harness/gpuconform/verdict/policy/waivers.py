"""Applying known issues and the user's waivers."""

import json
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gpuconform.report.identity import lineage
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.failures import (
    ERROR_GROWTH,
    MEANINGLESS_ERROR,
    STATUS_TELLS,
    is_lenient,
    widest_like,
)
from gpuconform.verdict.policy.exemption import PLACEHOLDER, Exemption
from gpuconform.verdict.policy.rules import Policy, known_issues
from gpuconform.versions import parse_version

_ROOM_FOR_NOISE = 1.1
_ERROR_BOUNDS = {"worst_error", "wrong_share"}


def known_issue_for(result: CheckResult, device: DeviceInfo, policy: Policy) -> str | None:
    """Return the reasons of the waivers and known issues, if they cover every failing sub-case."""
    entries = (*policy.waivers, *known_issues())
    reasons = [
        next((entry.reason for entry in entries if entry.covers(result.id, device, part)), "")
        for part in failing_parts(result)
    ]
    return " ".join(dict.fromkeys(reasons)) if reasons and all(reasons) else None


def known_losses(check_ids: Sequence[str], device: DeviceInfo) -> set[str]:
    """Return the checks that, by a known issue, end their process on this device."""
    issues = [e for e in known_issues() if (e.kind or e.outcome) and e.covers_device(device)]
    return {name for name in check_ids if any(e.is_loss(name, None, device) for e in issues)}


def quirk_for(check_id: str, device: DeviceInfo, policy: Policy) -> str | None:
    """Return the reason of the waiver that keeps a check from running here."""
    quirks = (waiver for waiver in policy.waivers if waiver.skip)
    unrun = CheckResult(id=check_id, area="", outcome="skip", message="")
    return next((quirk.reason for quirk in quirks if quirk.covers(check_id, device, unrun)), None)


def waiver_for(
    subjects: Sequence[str],
    devices: Sequence[DeviceInfo],
    parts: Sequence[CheckResult] = (),
    factor: float | None = None,
) -> str:
    """Write the narrowest waiver that accepts findings on these models, which have one driver."""
    signatures = [part.signature for part in parts]
    version = ".".join(map(str, parse_version(devices[0].driver_version)))
    keys: dict[str, list[str | None]] = {
        "check": [*subjects],
        "sub_case": [part.sub_case for part in parts],
        "device": [device.model for device in devices],
        "driver": [version and f"=={version}"],
        "kind": [signature.kind if signature else None for signature in signatures],
    }
    keys["status"] = [s.status if s and s.kind in STATUS_TELLS else None for s in signatures]
    if not all(signatures):
        keys["outcome"] = [part.outcome for part in parts]
    given = {key: list(dict.fromkeys(values)) for key, values in keys.items() if all(values)}
    table = {key: values if values[1:] else values[0] for key, values in given.items() if values}
    return f"[[waiver]]\n{toml_table(table | bounds_of(parts, factor) | {'reason': PLACEHOLDER})}"


def joined(waivers: Sequence[str | None]) -> str | None:
    """Make one waiver of ours. Only those that match by other keys, or drivers, stay apart."""
    if not all(waivers):
        return None
    alike = defaultdict(list)
    for table in (each for text in waivers for each in tomllib.loads(text or "")["waiver"]):
        alike[table.get("driver"), *sorted(table.keys() - _ERROR_BOUNDS)].append(table)
    return "\n\n".join(f"[[waiver]]\n{toml_table(_widest(each))}" for each in alike.values())


def _widest(tables: list[dict[str, Any]]) -> dict[str, Any]:
    widest = {}
    for key in (each for each in tables[0] if all(each in table for table in tables)):
        given = [t[key] if isinstance(t[key], list) else [t[key]] for t in tables]
        values = list(dict.fromkeys(value for own in given for value in own))
        widest[key] = values if isinstance(values[0], str) and values[1:] else max(values)
    return widest


def bounds_of(parts: Sequence[CheckResult], factor: float | None) -> dict[str, Any]:
    """Return what was seen, with the room that a repeated run needs."""
    signatures = [part.signature for part in parts if part.signature]
    errors = [each.worst_error for each in signatures if each.worst_error]
    shares = [each.extent.share for each in signatures if each.extent]
    bounds = {}
    if factor:
        bounds["factor"] = factor * _ROOM_FOR_NOISE
    if parts and len(errors) == len(parts) and max(errors) <= MEANINGLESS_ERROR:
        bounds["worst_error"] = ERROR_GROWTH * max(errors)
    if parts and len(shares) == len(parts) and not any(part.varies for part in parts):
        bounds["wrong_share"] = min(widest_like(max(shares)), 1)
    return {key: float(f"{value:.3g}") for key, value in bounds.items() if value}


def toml_table(table: dict[str, Any]) -> str:
    """Write a table's keys. JSON's strings and lists are TOML's too, once DEL is escaped."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return "\n".join(lines).replace("\x7f", "\\u007f")


def with_waiver(reason: Reason, waived: str | None) -> Reason:
    return replace(reason, effect=Effect.NOTE, waived=waived, advice=None) if waived else reason


class Waivers:
    """The user's waivers, with a record of which were of use."""

    def __init__(self, policy: Policy) -> None:
        self._waivers = policy.waivers
        self.used: set[Exemption] = set()

    def covering(
        self,
        subject: str,
        device: DeviceInfo,
        result: CheckResult | None = None,
        factor: float | None = None,
    ) -> str | None:
        found = [each for each in self._waivers if each.covers(subject, device, result, factor)]
        self.used.update(found)
        return found[0].reason if found else None

    def apply(
        self, reason: Reason, device: DeviceInfo, result: CheckResult | None = None
    ) -> Reason:
        """Turn a reason into a note if a waiver covers it, and else offer one for a NO-GO."""
        if reason.subject is None:
            return reason
        if waived := self.covering(reason.subject, device, result, reason.factor):
            return with_waiver(reason, waived)
        if reason.effect is not Effect.NO_GO:
            return reason
        parts = [result] if result else []
        return replace(reason, waiver=waiver_for([reason.subject], [device], parts, reason.factor))

    def covering_absence(self, check_id: str, device: DeviceInfo) -> str | None:
        found = [waiver for waiver in self._waivers if waiver.covers_absence(check_id, device)]
        self.used.update(found)
        return found[0].reason if found else None

    def review(self, unused_effect: Effect = Effect.WARNING) -> Iterator[Reason]:
        """Point out those that have expired or matched nothing. Call it last."""
        for waiver in self._waivers:
            if waiver.expired:
                message = f"the waiver for {waiver.label} expired on {waiver.expires}"
                advice = "Renew it or remove it."
                yield Reason(Code.WAIVER_EXPIRED, Effect.WARNING, message, advice=advice)
            elif waiver not in self.used:
                message = f"the waiver for {waiver.label} matched nothing"
                advice = "Remove it if the fault is gone, or else correct its keys."
                yield Reason(Code.WAIVER_UNUSED, unused_effect, message, advice=advice)


def is_tolerated(part: CheckResult, device: DeviceInfo, policy: Policy) -> bool:
    """Tell whether a failure that has no precedent is only a warning."""
    return is_lenient(part) and not policy.strict and not is_surveyed(device)


def is_surveyed(device: DeviceInfo) -> bool:
    """On a driver whose faults we have listed, any other one is news."""
    return any(
        issue.names_family(device.family, lineage(device)) and issue.covers_device(device)
        for issue in known_issues()
    )
