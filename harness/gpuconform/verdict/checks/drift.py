"""Results that changed although they still conform."""

from collections.abc import Iterator, Sequence

from gpuconform.report.model import CheckResult
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Change, Code, Effect, Reason
from gpuconform.verdict.changes import differences
from gpuconform.verdict.checks.outcomes import ResultPair

_NOTABLE_SHARE = 0.1
"""Of an error bound."""


class Drift:
    """What changed in the checks that passed on both sides."""

    def __init__(self, pairs: Sequence[ResultPair], bitwise: bool) -> None:
        self.changes: list[Change] = []
        self._bitwise = bitwise
        self._forbidden_bits: list[str] = []
        self._other_bits: list[str] = []
        self._less_headroom: list[str] = []
        self._other_behaviour: list[str] = []
        for old, new in pairs:
            if old.observations != new.observations:
                self._compare_observations(old, new)
            if old.fingerprints != new.fingerprints:
                self._compare_fingerprints(old, new)
            if old.error_shares != new.error_shares and old.examples == new.examples:
                self._compare_error_shares(old, new)

    def reasons(self, device_id: str) -> Iterator[Reason]:
        """Where bits must not change, each check gets a reason, which a waiver can name."""
        for check_id in self._forbidden_bits:
            message = f"{check_id} must give the baseline's bits, and gives others"
            yield Reason(Code.NUMERIC_DRIFT, Effect.NO_GO, message, device_id, check_id)
        summaries = (
            (Code.NUMERIC_DRIFT, "results conform but changed", self._other_bits),
            (Code.NUMERIC_DRIFT, "errors came closer to their bounds", self._less_headroom),
            (Code.REMARK, "behaviour that the standard leaves open changed", self._other_behaviour),
        )
        for code, what, ids in summaries:
            if ids:
                message = f"{what} in {counted(len(ids), 'check')}: {listed(ids)}"
                yield Reason(code, Effect.WARNING, message, device_id)

    def _compare_observations(self, old: CheckResult, new: CheckResult) -> None:
        prefix = f"{new.id}: "
        self.changes += differences("observation", old.observations, new.observations, prefix)
        self._other_behaviour.append(new.id)

    def _compare_fingerprints(self, old: CheckResult, new: CheckResult) -> None:
        found = differences("fingerprint", old.fingerprints, new.fingerprints, f"{new.id}: ")
        if changed := [change for change in found if change.before and change.after]:
            self.changes += changed
            if new.artifacts.keys() >= new.fingerprints.keys():
                return  # These are stored outputs, which are judged by their contents.
            # A user takes a fingerprint only where the baseline's bits are the expected ones.
            forbidden = self._bitwise or new.area == "custom"
            (self._forbidden_bits if forbidden else self._other_bits).append(new.id)

    def _compare_error_shares(self, old: CheckResult, new: CheckResult) -> None:
        growths = [0.0]
        for name in sorted(old.error_shares.keys() & new.error_shares.keys()):
            if name in old.fingerprints and old.fingerprints[name] == new.fingerprints.get(name):
                continue  # The bits are the same, so only our estimate of their error changed.
            before, after = old.error_shares[name], new.error_shares[name]
            growths.append(after - before)
            if abs(after - before) >= _NOTABLE_SHARE:
                shown = {"before": f"{before:.0%}", "after": f"{after:.0%}"}
                self.changes.append(Change(kind="error-share", name=f"{new.id}: {name}", **shown))
        if max(growths) >= _NOTABLE_SHARE:
            self._less_headroom.append(new.id)
