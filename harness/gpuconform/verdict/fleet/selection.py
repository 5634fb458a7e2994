"""Which runners a fleet's verdict is about, and which of them failed to report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpuconform.errors import InputError
from gpuconform.report.folders import find_runs
from gpuconform.report.store import ReportError
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.fleet.pool import Hardware, Pool
from gpuconform.verdict.fleet.runners import Runner
from gpuconform.verdict.machines import Sighting, sighted, tell_apart
from gpuconform.verdict.policy.exemption import names


class RunIndex(NamedTuple):
    """The runs under a folder, by their runners."""

    by_runner: dict[str, list[Path]]
    unreadable: list[str]
    """Messages, each of which names a file."""


def index_runs(*roots: Path | str) -> list[RunIndex]:
    """Machines that share a name can be told apart only with all sides at hand."""
    runs: list[list[Sighting]] = [[] for _ in roots]
    unreadable: list[list[str]] = [[] for _ in roots]
    for root, own, messages in zip(roots, runs, unreadable, strict=True):
        for folder in find_runs([root], messages):
            try:
                own.append(sighted(folder))
            except ReportError as error:
                messages.append(str(error))
    return list(map(RunIndex, tell_apart(*runs), unreadable))


class RunnerSelection:
    """``canary`` holds patterns of names. With none, the verdict is about every runner."""

    def __init__(
        self, baselines: RunIndex, candidates: RunIndex, canary: Sequence[str], autoscaled: bool
    ) -> None:
        before, after = baselines.by_runner, candidates.by_runner
        known = before.keys() | after.keys()
        if not all(canary):
            raise InputError("--runner is empty: give a runner's name")
        shared = {name.partition(" (")[0] for name in known} - known
        canary = [f"{name} (*)" if name in shared else name for name in canary]
        chosen = {name for name in known if not canary or names(tuple(canary), name)}
        unknown = {
            pattern
            for pattern in set(canary) - known
            if not any(names(pattern, name) for name in known)
        }
        if known and not chosen:
            choices = listed(sorted(known), 8)
            raise InputError(f"--runner {listed(canary)} names none of the runners: {choices}")
        self.reported = [
            Runner(name, before.get(name, []), after[name]) for name in sorted(chosen & set(after))
        ]
        silent = chosen - set(after)
        if autoscaled:
            silent = {name for name in silent if name in canary}
        self.missing = sorted(silent | unknown)
        self.left_out = sorted(known - chosen)
        self._is_canary = bool(canary)
        self._autoscaled = autoscaled

    @property
    def needs_pool(self) -> bool:
        is_partial = self._autoscaled or bool(self.left_out)
        return is_partial or any(not runner.baselines for runner in self.reported)

    def reasons(self, pool: Pool | None, tested: set[Hardware]) -> Iterator[Reason]:
        if silent := self.missing:
            message = f"{counted(len(silent), 'runner')} did not report: {listed(silent, 8)}"
            advice = "Judge a canary with --runner NAME, and changing names with --autoscaled."
            yield Reason(
                Code.RUNNER_MISSING, Effect.INCONCLUSIVE, message, advice=advice, runners=silent
            )
        elif not self.reported:
            yield Reason(Code.RUNNER_MISSING, Effect.INCONCLUSIVE, "no chosen runner reported")
        if others := self.left_out:
            message = f"{counted(len(others), 'runner')} not in the canary: {listed(others, 8)}"
            yield Reason(Code.REMARK, Effect.NOTE, message)
        if pool and (self._autoscaled or self._is_canary):
            yield from self._untested(pool, tested)

    def _untested(self, pool: Pool, tested: set[Hardware]) -> Iterator[Reason]:
        """Where names prove nothing, each kind of machine must still be heard from."""
        effect = Effect.WARNING if self._is_canary else Effect.INCONCLUSIVE
        for hardware, runners in pool.runners_by_hardware().items():
            if hardware and hardware not in tested:
                models = " + ".join(sorted(" ".join(each).strip() for each in hardware))
                message = f"no judged runner has {models}, as {listed(sorted(runners))} had"
                yield Reason(Code.RUNNER_MISSING, effect, f"{message}: this verdict is not for it")
