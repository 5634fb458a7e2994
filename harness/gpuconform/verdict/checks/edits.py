"""Users' checks that were edited between the runs, and so say nothing of the driver."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuconform.report.model import CheckResult
from gpuconform.report.text import listed
from gpuconform.report.verdict import Change, Code, Effect, Reason
from gpuconform.verdict.baselines import Match
from gpuconform.verdict.policy.waivers import Waivers

_ADVICE = "Undo the edit, or record the baseline again with it."


class Edits:
    def __init__(self, match: Match) -> None:
        self._match = match
        self._by_check: dict[str, list[Change]] = {}
        ours = {result.id: result for result in match.report.checks if result.is_users}
        reports = [earlier.report for earlier in match.baselines] if ours else []
        for old in (each for report in reports for each in report.checks if each.id in ours):
            if old.outcome not in ("skip", "error") and ours[old.id].outcome != "skip":
                found = list(_differences(old, ours[old.id]))
                self._by_check[old.id] = min(self._by_check.get(old.id, found), found, key=len)

    @property
    def changes(self) -> list[Change]:
        return [change for found in self._by_check.values() for change in found]

    def weigh(self, reasons: list[Reason], waivers: Waivers) -> list[Reason]:
        """Add a reason for each edit. What an edited check finds may be the edit's doing."""
        device = self._match.device
        for name, found in self._by_check.items():
            if found:
                message = f"{name} was edited since the baseline: {listed([c.name for c in found])}"
                edit = Reason(Code.CHECK_EDITED, Effect.INCONCLUSIVE, message, device.id, name)
                reasons = [_in_doubt(reason, name) for reason in reasons]
                reasons.append(waivers.apply(replace(edit, advice=_ADVICE), device))
        return reasons


def _in_doubt(reason: Reason, check_id: str) -> Reason:
    is_its_own = f"{reason.subject}.".startswith(f"{check_id}.")
    if is_its_own and reason.effect is Effect.NO_GO:
        return replace(reason, effect=Effect.INCONCLUSIVE, advice=_ADVICE, waiver=None)
    return reason


def _differences(old: CheckResult, new: CheckResult) -> Iterator[Change]:
    if old.revision != new.revision:
        before, after = f"{old.revision:x}", f"{new.revision:x}"
        yield Change(kind="input", name=f"the definition of {new.id}", before=before, after=after)
    for name, digest in old.inputs.items() if new.inputs or new.outcome == "pass" else ():
        if new.inputs.get(name) != digest:
            yield Change(kind="input", name=name, before=digest, after=new.inputs.get(name))
