"""Whether two runs differ in the driver alone."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from gpuconform.errors import InputError
from gpuconform.report.identity import hardware_model
from gpuconform.report.model import RunInfo
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict import changes
from gpuconform.verdict.baselines import NOTHING_RAN, BaselineDevice, Match, flaw_of
from gpuconform.verdict.changes import device_changes, differences
from gpuconform.verdict.device import validity
from gpuconform.verdict.policy.rules import Policy
from gpuconform.versions import parse_version

_MOST_GROWTH = 2
"""How many times as many checks as its baseline a candidate may have, in the areas of both."""
_FEW_CHECKS = 20
_SWAPPED = "See that the baseline and the candidate are not swapped."


def baseline_reasons(baseline: Run, candidate: Run) -> Iterator[Reason]:
    old, new = baseline.info, candidate.info
    if not baseline.complete:
        yield validity.unfinished(baseline, f"the baseline {baseline.folder}")
    elif not any(report.checks for report in baseline.devices):
        message = f"the baseline {baseline.folder} holds no results"
        yield Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message)
    if new.started < old.started:
        message = f"the candidate ran at {new.started}, before the baseline {baseline.folder}"
        yield Reason(Code.CANDIDATE_OLDER, Effect.WARNING, message, advice=_SWAPPED)
    for failure in old.discovery_failures:
        message = f"in the baseline, the {failure.backend} driver {failure.driver} failed"
        yield Reason(Code.DISCOVERY_FAILED, Effect.WARNING, message)
    yield from changes.reasons(old, new)
    shared_areas = set(old.suite_areas) & set(new.suite_areas)
    if set(old.selection.custom) <= set(new.selection.custom):  # Each added check is judged.
        new = replace(new, selection=replace(new.selection, custom=old.selection.custom))
    for change in differences("system", _settings(old, shared_areas), _settings(new, shared_areas)):
        message = (
            f"the runs differ in {change.name}: {change.before or 'not given'} in the baseline, "
            f"{change.after or 'not given'} in the candidate"
        )
        advice = "Run the candidate with the baseline's options."
        yield Reason(Code.SETTINGS_DIFFER, Effect.INCONCLUSIVE, message, advice=advice)


def require_order(matches: Sequence[Match]) -> None:
    """A rollback is later than its baseline, and a late baseline has the older driver."""
    for match in (each for each in matches if each.baselines and each.device.backend != "host"):
        run, old, new = match.latest.run, match.latest.report.device, match.device
        went_back = parse_version(new.driver_version) < parse_version(old.driver_version)
        if went_back and match.run.info.started < run.info.started:
            raise InputError(
                f"the sides are swapped: the candidate {match.run.folder} is earlier than the "
                f"baseline {run.folder}, and has the older driver ({new.driver_version}, against "
                f"{old.driver_version}). Give the baselines first, and the candidate last"
            )


def left_out(baseline: Run) -> Reason:
    message = f"the baseline {baseline.folder} was left out: another shows the old driver better"
    return Reason(Code.REMARK, Effect.WARNING, message)


def upgrade_reasons(matches: Sequence[Match], pytorch_changed: bool) -> Iterator[Reason]:
    """Point out an upgrade that did not happen, or that went backwards.

    The host has no driver, so there another PyTorch is an upgrade.
    """
    paired = [match for match in matches if match.baselines]
    deciding = [match for match in paired if match.device.backend != "host"] or paired
    pairs = [(match.latest.report.device, match.device) for match in deciding]
    is_upgrade = any(c.kind == "driver" for pair in pairs for c in device_changes(*pair))
    is_upgrade |= pytorch_changed and all(new.backend == "host" for _, new in pairs)
    if pairs and not is_upgrade:
        message = "both sides have the same driver, so no upgrade was judged"
        advice = "If one was meant, give --expect-driver to make this NO-GO."
        unchanged = Reason(Code.DRIVER_UNCHANGED, Effect.WARNING, message, advice=advice)
        # Between upgrades, a machine is expected to have the driver that was accepted.
        if not all(match.latest.run.info.accepted for match in deciding):
            yield unchanged
    for old, new in pairs:
        if parse_version(new.driver_version) < parse_version(old.driver_version):
            message = f"the driver went back, from {old.driver_version} to {new.driver_version}"
            yield Reason(Code.CANDIDATE_OLDER, Effect.WARNING, message, new.id, advice=_SWAPPED)


def unpaired_reasons(matches: Sequence[Match], baselines: Sequence[Run]) -> Iterator[Reason]:
    """A new device is a warning, unless the baseline should have had it, or has nothing like it."""
    paired = [match.device for match in matches if match.baselines]
    for device in (match.device for match in matches if not match.baselines):
        message, effect = f"{device.name} ({device.backend}) is not in the baseline", Effect.WARNING
        alike = [d for d in paired if d.backend != "host" and device.kind in (d.kind, "cpu")]
        if did_not_load(device.backend, baselines):
            message, effect = f"{message}, where its driver did not load", Effect.INCONCLUSIVE
        elif not alike:
            message, effect = f"{message}, which has no device like it", Effect.INCONCLUSIVE
        yield Reason(Code.NEW_DEVICE, effect, message, device.id)
    for backend in {
        failure.backend for run in baselines for failure in run.info.discovery_failures
    }:
        if all(match.device.backend != backend for match in matches):
            message = f"no {backend} device was compared: in the baseline, its driver did not load"
            yield Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message)


def did_not_load(backend: str, baselines: Sequence[Run]) -> bool:
    return any(f.backend == backend for run in baselines for f in run.info.discovery_failures)


def device_reasons(match: Match, policy: Policy) -> Iterator[Reason]:
    old, new = match.latest.report.device, match.device
    for change in differences("toolchain", old.toolchain, new.toolchain):
        if (change.name, change.before) == ("nccl", None):
            continue  # It only adds checks.
        effect = Effect.WARNING if policy.allow_toolchain_change else Effect.INCONCLUSIVE
        message = f"{change.name} went from {change.before or 'none'} to {change.after or 'none'}"
        advice = "Keep the baseline's toolchain (`tox -- --baseline DIR`), or allow the change."
        yield Reason(Code.TOOLCHAIN_CHANGED, effect, message, new.id, advice=advice)
    if new.kind == "cpu" and old.model != new.model:
        message = f"the CPU was {old.model} and is {new.model}, so limits are not judged"
        yield Reason(Code.HARDWARE_DIFFERS, Effect.WARNING, message, new.id)
    if new.kind != "cpu" and hardware_model(old) != hardware_model(new):
        message = f"the baseline's {old.name} is taken to be this {new.name}, renamed by its driver"
        yield Reason(Code.DEVICE_RENAMED, Effect.WARNING, message, new.id)
    flaws = (
        None if each.flaw == NOTHING_RAN == flaw_of(match.report) else each.flaw
        for each in match.baselines
    )
    gaps = [flaw or _gap(each, match) for flaw, each in zip(flaws, match.baselines, strict=True)]
    if all(gaps):
        message = f"the baseline is no evidence of the old driver: {gaps[0]}"
        advice = "Give a sound run of the old driver, if need be from another machine."
        yield Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message, new.id, advice=advice)
    for earlier in match.left_out if new.backend != "host" else ():
        yield replace(left_out(earlier.run), device=new.id)


def _gap(earlier: BaselineDevice, match: Match) -> str | None:
    """Say what results a finished baseline lacks."""
    old, new, backend = earlier.run.info, match.run.info, match.device.backend
    if not earlier.run.complete:
        return None
    done = {result.id for result in earlier.report.checks}
    if missing := [name for name in old.expected_checks.get(backend, ()) if name not in done]:
        return f"it has no result for {counted(len(missing), 'check')}: {listed(missing)}"
    areas = set(old.suite_areas)
    wanted = sum(result.area in areas and not result.is_users for result in match.report.checks)
    is_like = (old.profile, old.selection) == (new.profile, new.selection)
    if is_like and wanted > max(_MOST_GROWTH * len(done), _FEW_CHECKS):
        return f"it has only {len(done):,} of the candidate's {counted(wanted, 'check')}"
    return None


def _settings(info: RunInfo, shared_areas: set[str]) -> dict[str, Any]:
    """An area that only one side's suite has is no difference in what was asked for."""
    areas = set(info.selection.areas) - (set(info.suite_areas) - shared_areas)
    chosen = asdict(info.selection) | {"areas": [] if areas == shared_areas else list(areas)}
    if info.selection.areas and not areas:
        chosen["areas"] = info.selection.areas
    selection = {
        f"the selection's {name}": ", ".join(sorted(set(value))) if type(value) is list else value
        for name, value in chosen.items()
        if value
    }
    return {"profile": info.profile, "seed": info.seed, **selection}
