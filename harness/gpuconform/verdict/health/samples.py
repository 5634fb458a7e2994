"""Reading a fleet's runs, and keeping of each what its health is judged by."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.account import Account, Item, State
from gpuconform.report.digest import DigestedRun
from gpuconform.report.figures import why_device_is_exempt
from gpuconform.report.folders import find_runs, read_each
from gpuconform.report.identity import NAMING
from gpuconform.report.model import DeviceInfo, Environment, ProfileName
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.abridged import abridged
from gpuconform.verdict.baselines import devices_of, unmatched
from gpuconform.verdict.device.absence import VISIBILITY_VARIABLES, explain_absence
from gpuconform.verdict.machines import Sighting, tell_apart
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.speed.conditions import Conditions, conditions_of
from gpuconform.verdict.speed.floors import Floors, require_matching_devices
from gpuconform.verdict.speed.packed import Packed
from gpuconform.verdict.speed.timings import Model, Problem, bare, model_of, timings_of

_OF_NO_CONCERN = (Code.KNOWN_ISSUE, Code.WAIVER_UNUSED, Code.UNFIT_BASELINE)


@dataclass(eq=False, slots=True)
class DeviceSample:
    """One device in one run."""

    runner: str
    profile: ProfileName
    device: DeviceInfo
    model: Model
    timings: Packed[Problem]
    """The fields of an ``Estimate``."""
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
    account: Account
    outline: Run
    """With its devices, and only the checks that stored results."""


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


def sample_runs(paths: Sequence[Path | str], policy: Policy) -> SampledRuns:
    """Read the runs under the paths. A machine's later run replaces one of the same scope."""
    survey = SampledRuns()
    folders = find_runs(paths, survey.unreadable)
    runs = list(read_each(folders, partial(_examine, policy), survey.unreadable))
    require_matching_devices(policy, [d for run in runs for d in devices_of(run.outline)])
    (machines,) = tell_apart([Sighting(run.outline.folder, run.outline.info) for run in runs])
    by_folder = {run.outline.folder: run for run in runs}
    for name, own_folders in machines.items():
        own = sorted((by_folder[folder] for folder in own_folders), key=lambda run: run.started)
        for run in own:
            run.runner = name
            for sample in run.samples:
                sample.runner = name
        latest = {run.scope: run.started for run in own}
        survey.runs += [run for run in own if run.started == latest[run.scope]]
        _note_lost_devices(own)
    survey.superseded = len(runs) - len(survey.runs)
    return survey


def _note_lost_devices(runs: list[SampledRun]) -> None:
    """Hold against a machine's last run each GPU that an earlier one like it had."""
    *earlier, last = runs
    now, lost = last.outline, {}
    for before in (run.outline for run in earlier):
        variables = (each.info.environment.variables for each in (before, now))
        allotted = [[own.get(name) for name in VISIBILITY_VARIABLES] for own in variables]
        for device in unmatched(before, now) if allotted[0] == allotted[1] else ():
            reason = explain_absence(device, before, now)
            if reason.code is Code.DEVICE_VANISHED and device.kind != "cpu":
                which = device.pci_address or device.uuid or device.id
                message = f"{device.name} ({which}) is gone: it was there on {before.info.started}"
                lost[device.id] = replace(reason, message=message)
    last.reasons += lost.values()
    for name in lost:
        last.account.enter(Item.DEVICE, State.WORSE, name, name)


def _examine(policy: Policy, digested: DigestedRun) -> SampledRun:
    (run,), left_out = abridged([digested], policy)
    floors = Floors(run, policy)
    alone = judge_run(run, replace(policy, expect=()))
    for report in run.devices:
        left_out[report.device.backend].enter(alone.account)
    reasons = [_weighed(reason) for reason in alone.reasons if reason.code not in _OF_NO_CONCERN]
    samples = [
        DeviceSample(
            run.info.runner,
            run.info.profile,
            bare(report.device),
            model_of(report.device),
            Packed(timings_of(report, run)),
            conditions_of(report, policy.speed),
            report.device.id in floors.judged,
        )
        for report in run.devices
        if report.device.id in floors.judged or not why_device_is_exempt(report.device, run)
    ]
    reports = [
        replace(
            report,
            device=replace(bare(report.device), description=_naming(report.device)),
            checks=[replace(each, stderr="") for each in report.checks if each.outputs],
            benchmarks=[],
            telemetry=[],
        )
        for report in run.devices
    ]
    around = Environment(variables=run.info.environment.variables)
    outline = Run(run.folder, replace(run.info, expected_checks={}, environment=around), reports)
    reasons += floors.reasons
    return SampledRun(
        run.info.runner, run.info.started, _scope(run), reasons, samples, alone.account, outline
    )


def _naming(device: DeviceInfo) -> dict[str, object]:
    return {key: device.description[key] for key in NAMING if key in device.description}


def _weighed(reason: Reason) -> Reason:
    """A run only warns of ECC and Xid errors, but no machine that logs them is called healthy."""
    is_mild = reason.code is Code.HARDWARE_ERROR and reason.effect is Effect.WARNING
    return replace(reason, effect=Effect.INCONCLUSIVE) if is_mild else reason


def _scope(run: Run) -> str:
    devices = sorted((report.device.id, report.device.uuid or "") for report in run.devices)
    return repr((run.info.profile, run.info.selection, devices))
