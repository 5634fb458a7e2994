"""Bounding the baselines of a runner that has many, which every candidate is held against."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from gpuconform.report.model import CheckResult, DeviceReport
from gpuconform.report.store import Run
from gpuconform.verdict.baselines import latest_first, was_rejected
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.speed.conditions import disturbances

MOST_ALIKE = 8


def thinned(baselines: Sequence[Run], policy: SpeedPolicy) -> Sequence[Run]:
    """Of runs that differ in their timings alone, keep the first and the latest few.

    So each driver, setting, failure and stored result is still there to be chosen.
    """
    if len(baselines) <= MOST_ALIKE:
        return baselines
    alike: dict[bytes, list[Run]] = defaultdict(list)
    for run in latest_first(baselines):
        alike[_all_but_timings(run, policy)].append(run)
    kept = (runs[:-1][: MOST_ALIKE - 1] + runs[-1:] for runs in alike.values())
    return [run for runs in kept for run in runs]


def _all_but_timings(run: Run, policy: SpeedPolicy) -> bytes:
    info, around = run.info, run.info.environment
    asked = run.complete, info.profile, info.seed, info.selection, info.discovery_failures
    rejection = info.verdict and was_rejected(run) and info.run_id
    devices = [_of_device(report, policy) for report in run.devices]
    return msgspec.json.encode(
        [asked, rejection, around.variables, around.libraries, around.system, devices]
    )


def _of_device(report: DeviceReport, policy: SpeedPolicy) -> object:
    upsets = [reason.code for reason in disturbances(report, policy, "baseline")]
    problems = [(each.id, each.revision, each.clock, each.parameters) for each in report.benchmarks]
    device = replace(report.device, description={}, readable={}, queries={})
    return device, report.died, report.events, upsets, problems, list(map(_of_check, report.checks))


def _of_check(result: CheckResult) -> object:
    cases = [(case.name, case.outcome, case.signature) for case in result.sub_cases]
    found = result.outcome, result.signature, result.recurrence, cases, result.fingerprints
    return result.id, result.revision, result.inputs, found, result.outputs and result.artifacts
