"""Users' results that have no expected value, held to those of the same model elsewhere."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuconform.report.account import Account, Item, Scope, State
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.store import ReportError, load_artifact
from gpuconform.report.text import counted
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.account import stated
from gpuconform.verdict.checks.outputs import mismatch
from gpuconform.verdict.health.samples import SampledRun
from gpuconform.verdict.policy.waivers import Waivers
from gpuconform.verdict.speed.timings import model_of

_MOST_TRIED = 5
"""Distinct values that are tried as the usual one. Within a tolerance, every run has its own."""


class Result(NamedTuple):
    runner: str
    folder: Path
    device: DeviceInfo
    check: CheckResult
    name: str

    @property
    def digest(self) -> str:
        return self.check.artifacts[self.name]


def odd_results(
    runs: Sequence[SampledRun], waivers: Waivers, account: Account
) -> Iterator[tuple[str, Reason]]:
    """Yield a runner and a reason for each result that its peers do not share."""
    for peers in _alike(runs):
        found = _against_the_usual(peers) if peers[1:] else [None]
        agreeing = found.count(None)
        for result, failure in zip(peers, found, strict=True):
            reasons = []
            if failure:
                effect = Effect.NO_GO if 2 * agreeing > len(peers) else Effect.INCONCLUSIVE
                message = (
                    f"{failure.id} differs from {counted(agreeing, 'peer')}: {failure.message}"
                )
                reason = Reason(Code.NUMERIC_DRIFT, effect, message, result.device.id, failure.id)
                reasons = [waivers.apply(reason, result.device, failure)]
                yield result.runner, reasons[0]
            ending = stated(reasons) or (State.COMPARED if peers[1:] else Scope.NO_PEER)
            name = f"{result.check.id}: {result.name}"
            account.enter(Item.RESULT, ending, name, result.device.id, result.runner)


def _alike(runs: Sequence[SampledRun]) -> Iterator[list[Result]]:
    groups = defaultdict(list)
    for run in runs:
        for report in run.outline.devices:
            for check in report.checks:
                inputs = tuple(sorted(check.inputs.items()))
                for name in (each for each in check.outputs if each in check.artifacts):
                    key = model_of(report.device), check.id, check.revision, inputs, name
                    groups[key].append(
                        Result(run.runner, run.outline.folder, report.device, check, name)
                    )
    return iter(groups.values())


def _against_the_usual(peers: list[Result]) -> list[CheckResult | None]:
    by_digest = defaultdict(list)
    for result in peers:
        by_digest[result.digest].append(result)

    @cache
    def differs(usual: str, own: str) -> CheckResult | None:
        if usual == own:
            return None
        first, second = by_digest[usual][0], by_digest[own][0]
        try:
            stored = (load_artifact(each.folder, each.digest) for each in (first, second))
            return mismatch(second.check, second.check.outputs[second.name], *stored)
        except (ReportError, TypeError, ValueError) as error:
            return CheckResult(
                id=second.check.id, area="custom", outcome="fail", message=str(error)
            )

    commonest = sorted(by_digest, key=lambda digest: -len(by_digest[digest]))[:_MOST_TRIED]
    trials = ([differs(usual, each.digest) for each in peers] for usual in commonest)
    return max(trials, key=lambda found: found.count(None))
