"""Reading a fleet's runs, and keeping of each what its health is judged by."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.figures import why_device_is_exempt
from gpuconform.report.model import DeviceInfo, ProfileName
from gpuconform.report.store import ReportError, Run, load_run
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.speed.model import Estimate
from gpuconform.verdict.fleet.folders import find_runs
from gpuconform.verdict.fleet.workers import map_on_cores, without_cycle_collection
from gpuconform.verdict.floors import Floors
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.speed.conditions import Circumstances, circumstances_of
from gpuconform.verdict.speed.timings import Model, Problem, bare, model_of, timings_of

_OF_NO_CONCERN = (Code.KNOWN_ISSUE, Code.WAIVER_UNUSED)


@dataclass(eq=False, slots=True)
class Specimen:
    """One device in one run."""

    runner: str
    profile: ProfileName
    device: DeviceInfo
    model: Model
    timings: dict[Problem, Estimate]
    circumstances: Circumstances
    judged: bool
    """Whether a floor or its peers have had their say on its speed."""

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """A machine's CPU is one device, however many builds of a driver show it."""
        if self.device.kind == "cpu":
            return self.runner, "cpu", None
        return self.runner, self.device.id, self.device.uuid


@dataclass
class Examined:
    """One run, as it stands on its own."""

    runner: str
    started: str
    scope: str
    """Runs of one runner with the same scope tested the same things."""
    reasons: list[Reason]
    specimens: list[Specimen]
    """The devices whose speed counts."""


@dataclass
class Survey:
    runs: list[Examined] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    superseded: int = 0

    def by_model(self) -> dict[Model, list[Specimen]]:
        found = defaultdict(list)
        for run in self.runs:
            for specimen in run.specimens:
                found[specimen.model].append(specimen)
        return found


def take_survey(paths: Sequence[Path], policy: Policy) -> Survey:
    """Read the runs under the paths. A runner's later run replaces one of the same scope."""
    survey = Survey()
    latest: dict[tuple[str, str], str] = {}
    for found in map_on_cores(partial(_examine, policy), find_runs(paths, survey.unreadable)):
        if isinstance(found, str):
            survey.unreadable.append(found)
        else:
            survey.runs.append(found)
            key = found.runner, found.scope
            latest[key] = max(latest.get(key, ""), found.started)
    current = [run for run in survey.runs if run.started == latest[run.runner, run.scope]]
    survey.runs, survey.superseded = current, len(survey.runs) - len(current)
    return survey


@without_cycle_collection()
def _examine(policy: Policy, folder: Path) -> Examined | str:
    """Return the message if the run cannot be read."""
    try:
        run = load_run(folder)
    except ReportError as error:
        return str(error)
    floors = Floors(run, policy)
    alone = judge_run(run, replace(policy, expect=())).reasons
    reasons = [_weighed(reason) for reason in alone if reason.code not in _OF_NO_CONCERN]
    specimens = [
        Specimen(
            run.info.runner,
            run.info.profile,
            bare(report.device),
            model_of(report.device),
            timings_of(report, run),
            circumstances_of(report, policy.speed),
            report.device.id in floors.judged,
        )
        for report in run.devices
        if report.device.id in floors.judged or not why_device_is_exempt(report.device, run)
    ]
    return Examined(
        run.info.runner, run.info.started, _scope(run), reasons + floors.reasons, specimens
    )


def _weighed(reason: Reason) -> Reason:
    """A run only warns of ECC and Xid errors, but no machine that logs them is called healthy."""
    is_mild = reason.code is Code.HARDWARE_ERROR and reason.effect is Effect.WARNING
    return replace(reason, effect=Effect.INCONCLUSIVE) if is_mild else reason


def _scope(run: Run) -> str:
    devices = sorted((report.device.id, report.device.uuid or "") for report in run.devices)
    return repr((run.info.profile, run.info.selection, devices))
