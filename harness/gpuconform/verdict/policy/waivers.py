"""Applying known issues and the user's waivers."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gpuconform.report.identity import lineage
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import Policy, known_issues
from gpuconform.versions import parse_version


def known_issue_for(result: CheckResult, device: DeviceInfo, policy: Policy) -> str | None:
    """Return the reasons of the waivers and known issues, if they cover every failing sub-case."""
    entries = (*policy.waivers, *known_issues())
    reasons = [
        next((entry.reason for entry in entries if entry.covers(result.id, device, part)), "")
        for part in failing_parts(result)
    ]
    return " ".join(dict.fromkeys(reasons)) if reasons and all(reasons) else None


def quirk_for(check_id: str, device: DeviceInfo, policy: Policy) -> str | None:
    """Return the reason of the waiver or known issue that keeps a check from running here."""
    quirks = (entry for entry in (*policy.waivers, *known_issues()) if entry.skip)
    unrun = CheckResult(id=check_id, area="", outcome="skip", message="")
    return next((quirk.reason for quirk in quirks if quirk.covers(check_id, device, unrun)), None)


def waiver_for(subject: str, device: DeviceInfo, parts: Sequence[CheckResult] = ()) -> str:
    """Write the narrowest waiver that accepts a finding on this model and driver."""
    signatures = [part.signature for part in parts]
    version = ".".join(map(str, parse_version(device.driver_version)))
    keys: dict[str, list[str | None]] = {
        "check": [subject],
        "sub_case": [part.sub_case for part in parts],
        "device": [device.model],
        "driver": [version and f"=={version}"],
        "kind": [signature.kind if signature else None for signature in signatures],
    }
    if not all(signatures):
        keys["outcome"] = [part.outcome for part in parts]
    given = {key: list(dict.fromkeys(values)) for key, values in keys.items() if all(values)}
    table = {key: values if values[1:] else values[0] for key, values in given.items() if values}
    table["reason"] = "Say why this is acceptable."
    return f"[[waiver]]\n{toml_table(table)}"


def toml_table(table: dict[str, Any]) -> str:
    """Write a table's keys. JSON's strings and lists are TOML's too, once DEL is escaped."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
    return "\n".join(lines).replace("\x7f", "\\u007f")


class Waivers:
    """The user's waivers, with a record of which were of use."""

    def __init__(self, policy: Policy) -> None:
        self._waivers = policy.waivers
        self.used: set[Exemption] = set()

    def covering(
        self, subject: str, device: DeviceInfo, result: CheckResult | None = None
    ) -> str | None:
        found = [waiver for waiver in self._waivers if waiver.covers(subject, device, result)]
        self.used.update(found)
        return found[0].reason if found else None

    def apply(
        self, reason: Reason, device: DeviceInfo, result: CheckResult | None = None
    ) -> Reason:
        """Regression a reason into a note if a waiver covers it, and else offer one for a NO-GO."""
        if reason.subject is None:
            return reason
        if waived := self.covering(reason.subject, device, result):
            return replace(reason, effect=Effect.NOTE, waived=waived, advice=None)
        if reason.effect is not Effect.NO_GO:
            return reason
        return replace(
            reason, waiver=waiver_for(reason.subject, device, [result] if result else [])
        )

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


_KINDS = {"accepted", "wrong-status", "below-minimum"}


def is_lenient(part: CheckResult) -> bool:
    """Tell whether a failure is in how invalid input is met, or in a stated minimum."""
    if part.area == "custom":
        return False  # A user's own check says what that user needs.
    if part.outcome in ("crash", "timeout"):
        return part.invalid_input
    return part.outcome == "fail" and part.signature is not None and part.signature.kind in _KINDS


def is_tolerated(part: CheckResult, device: DeviceInfo, policy: Policy) -> bool:
    """Tell whether a failure that has no precedent is only a warning."""
    return is_lenient(part) and not policy.strict and not is_surveyed(device)


def is_surveyed(device: DeviceInfo) -> bool:
    """On a driver whose faults we have listed, any other one is news."""
    return any(
        issue.names_family(device.family, lineage(device)) and issue.covers_device(device)
        for issue in known_issues()
        if not issue.skip
    )
