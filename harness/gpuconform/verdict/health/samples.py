"""Reading a fleet's runs, and keeping of each what its health is judged by."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.figures import why_device_is_exempt
from gpuconform.report.folders import find_runs, read_each
from gpuconform.report.model import DeviceInfo, ProfileName
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.speed.model import Estimate
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.speed.conditions import Conditions, conditions_of
from gpuconform.verdict.speed.floors import Floors
from gpuconform.verdict.speed.timings import Model, Problem, bare, model_of, timings_of

_OF_NO_CONCERN = (Code.KNOWN_ISSUE, Code.WAIVER_UNUSED)


@dataclass(eq=False, slots=True)
class DeviceSample:
    """One device in one run."""

    runner: str
    profile: ProfileName
    device: DeviceInfo
    model: Model
    timings: dict[Problem, Estimate]
    conditions: Conditions
    judged: bool
    """Whether a floor or its peers have had their say on its speed."""

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """A machine's CPU is one device, however many builds of a driver show it."""
        if self.device.kind == "cpu":
            return self.runner, "cpu", None
        return self.runner, self.device.id, self.device.uuid


@dataclass
class SampledRun:
    """One run, as it stands on its own."""

    runner: str
    started: str
    scope: str
    """Runs of one runner with the same scope tested the same things."""
    reasons: list[Reason]
    samples: list[DeviceSample]
    """The devices whose speed counts."""


@dataclass
class SampledRuns:
    runs: list[SampledRun] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    superseded: int = 0

    def by_model(self) -> dict[Model, list[DeviceSample]]:
        found = defaultdict(list)
        for run in self.runs:
            for sample in run.samples:
                found[sample.model].append(sample)
        return found


def sample_runs(paths: Sequence[Path], policy: Policy) -> SampledRuns:
    """Read the runs under the paths. A runner's later run replaces one of the same scope."""
    survey = SampledRuns()
    latest: dict[tuple[str, str], str] = {}
    folders = find_runs(paths, survey.unreadable)
    for found in read_each(folders, partial(_examine, policy), survey.unreadable):
        survey.runs.append(found)
        key = found.runner, found.scope
        latest[key] = max(latest.get(key, ""), found.started)
    current = [run for run in survey.runs if run.started == latest[run.runner, run.scope]]
    survey.runs, survey.superseded = current, len(survey.runs) - len(current)
    return survey


def _examine(policy: Policy, run: Run) -> SampledRun:
    floors = Floors(run, policy)
    alone = judge_run(run, replace(policy, expect=())).reasons
    reasons = [_weighed(reason) for reason in alone if reason.code not in _OF_NO_CONCERN]
    samples = [
        DeviceSample(
            run.info.runner,
            run.info.profile,
            bare(report.device),
            model_of(report.device),
            timings_of(report, run),
            conditions_of(report, policy.speed),
            report.device.id in floors.judged,
        )
        for report in run.devices
        if report.device.id in floors.judged or not why_device_is_exempt(report.device, run)
    ]
    return SampledRun(
        run.info.runner, run.info.started, _scope(run), reasons + floors.reasons, samples
    )


def _weighed(reason: Reason) -> Reason:
    """A run only warns of ECC and Xid errors, but no machine that logs them is called healthy."""
    is_mild = reason.code is Code.HARDWARE_ERROR and reason.effect is Effect.WARNING
    return replace(reason, effect=Effect.INCONCLUSIVE) if is_mild else reason


def _scope(run: Run) -> str:
    devices = sorted((report.device.id, report.device.uuid or "") for report in run.devices)
    return repr((run.info.profile, run.info.selection, devices))
