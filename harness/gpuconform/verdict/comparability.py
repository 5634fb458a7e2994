"""Whether two runs differ in the driver alone."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from gpuconform.report.model import RunInfo
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict import soundness
from gpuconform.verdict.changes import differences
from gpuconform.verdict.matching import Match
from gpuconform.verdict.policy import Policy


def baseline_reasons(baseline: Run, candidate: Run) -> Iterator[Reason]:
    if not baseline.complete:
        yield soundness.unfinished(baseline, f"the baseline {baseline.folder}")
    elif not any(report.checks for report in baseline.devices):
        message = f"the baseline {baseline.folder} holds no results"
        yield Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message)
    if baseline.info.run_id == candidate.info.run_id:
        yield Reason(Code.REMARK, Effect.WARNING, "the baseline and the candidate are the same run")
    for failure in baseline.info.discovery_failures:
        message = f"in the baseline, the {failure.backend} driver {failure.driver} failed"
        yield Reason(Code.DISCOVERY_FAILED, Effect.WARNING, message)
    for change in differences("system", _settings(baseline.info), _settings(candidate.info)):
        message = (
            f"the runs differ in {change.name}: {change.before or 'not given'} in the baseline, "
            f"{change.after or 'not given'} in the candidate"
        )
        advice = "Run the candidate with the baseline's options."
        yield Reason(Code.SETTINGS_DIFFER, Effect.INCONCLUSIVE, message, advice=advice)


def device_reasons(match: Match, policy: Policy) -> Iterator[Reason]:
    old, new = match.latest.report.device, match.device
    for change in differences("toolchain", old.toolchain, new.toolchain):
        effect = Effect.WARNING if policy.allow_toolchain_change else Effect.INCONCLUSIVE
        message = f"{change.name} went from {change.before or 'none'} to {change.after or 'none'}"
        advice = "Keep the baseline's toolchain (`tox -- --baseline DIR`), or allow the change."
        yield Reason(Code.TOOLCHAIN_CHANGED, effect, message, new.id, advice=advice)
    if new.kind == "cpu" and old.model != new.model:
        message = f"the CPU was {old.model} and is {new.model}, so limits are not judged"
        yield Reason(Code.HARDWARE_DIFFERS, Effect.WARNING, message, new.id)
    if match.latest.report.died is not None:
        message = "the device died in the baseline, so its later checks were not compared"
        yield Reason(Code.NO_BASELINE, Effect.WARNING, message, new.id)
    for earlier in match.left_out:
        message = (
            f"the baseline {earlier.run.folder} was left out: it has driver "
            f"{earlier.report.device.driver_version}, and a later one has {old.driver_version}"
        )
        yield Reason(Code.REMARK, Effect.WARNING, message, new.id)


def _settings(info: RunInfo) -> dict[str, Any]:
    selection = {
        f"the selection's {name}": ", ".join(sorted(set(value))) if type(value) is list else value
        for name, value in asdict(info.selection).items()
        if value
    }
    return {"profile": info.profile, "seed": info.seed, **selection}
