"""Applying known issues and the user's waivers."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuconform.report.model import FAILING, CheckResult, DeviceInfo
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.exemption import Exemption
from gpuconform.verdict.policy import Policy, known_issues


def known_issue_for(result: CheckResult, device: DeviceInfo, policy: Policy) -> str | None:
    """Return the reason of the waiver or known issue that covers a failure."""
    if result.outcome not in FAILING:
        return None
    entries = (*policy.waivers, *known_issues())
    return next((e.reason for e in entries if e.covers(result.id, device, result)), None)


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
        """Turn a reason into a note if a waiver covers it."""
        waived = reason.subject and self.covering(reason.subject, device, result)
        return replace(reason, effect=Effect.NOTE, waived=waived, advice=None) if waived else reason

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
