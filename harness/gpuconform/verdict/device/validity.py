"""Whether a run tested what it set out to. This holds with or without a baseline."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from gpuconform.report.model import FAILING, CheckResult, DeviceReport, Missing
from gpuconform.report.selection import parse_requirement, unmet_driver, unmet_requirements
from gpuconform.report.store import Run
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.target.features import serialised_by
from gpuconform.verdict.baselines import devices_of
from gpuconform.verdict.policy.rules import Policy
from gpuconform.verdict.policy.waivers import Waivers, is_tolerated
from gpuconform.verdict.wording import OUR_FAULT, what_happened


def run_reasons(run: Run, policy: Policy, called: str) -> Iterator[Reason]:
    """``called`` is how the messages refer to the run."""
    info = run.info
    unmet = list(info.unmet)
    if run.complete:
        unmet += unmet_requirements(map(parse_requirement, policy.require), devices_of(run))
        unmet += unmet_driver(policy.expect_driver, devices_of(run))
    for message in dict.fromkeys(unmet):
        yield Reason(Code.REQUIREMENT_UNMET, Effect.NO_GO, message)
    if not run.complete:
        yield unfinished(run, called)
    elif emptiness := _emptiness(run):
        yield Reason(Code.NOTHING_TESTED, Effect.INCONCLUSIVE, f"{called} {emptiness}")
    for failure in info.discovery_failures:
        message = f"the {failure.backend} driver {failure.driver} failed: {failure.message}"
        advice = "Repair the driver, or leave it out with --device."
        yield Reason(Code.DISCOVERY_FAILED, Effect.INCONCLUSIVE, message, advice=advice)
    yield from untested(run)
    for note in info.notes:
        if note.prominent:
            yield Reason(Code.REMARK, Effect.WARNING, note.message)


def unfinished(run: Run, called: str) -> Reason:
    cause = f": {run.info.interruption}" if run.info.interruption else ""
    return Reason(Code.UNFINISHED, Effect.INCONCLUSIVE, f"{called} did not finish{cause}")


def device_reasons(
    run: Run,
    report: DeviceReport,
    waivers: Waivers,
    missing_effect: Effect,
    policy: Policy,
    accepted: Collection[str | None] = (),
) -> Iterator[Reason]:
    """A death or an interruption explains missing results, so then they are not listed."""
    device_id = report.device.id
    if report.died is not None:
        yield Reason(Code.DEVICE_DIED, Effect.NO_GO, f"the device died: {report.died}", device_id)
    elif run.complete:
        done = {result.id for result in report.checks}
        expected = run.info.expected_checks.get(report.device.backend, [])
        if missing := [check_id for check_id in expected if check_id not in done]:
            message = f"no result for {counted(len(missing), 'check')}: {listed(missing)}"
            yield Reason(Code.CHECK_MISSING, missing_effect, message, device_id)
        others = replace(report, checks=[r for r in report.checks if r.id not in accepted])
        for area in _areas_without_pass(others, waivers, policy):
            message = f"no check of the area {area} passed"
            yield Reason(Code.AREA_WITHOUT_PASS, Effect.INCONCLUSIVE, message, device_id)


def own_error(result: CheckResult, device_id: str) -> Reason:
    message = f"{result.id} {what_happened(result)}"
    return Reason(Code.OWN_ERROR, Effect.INCONCLUSIVE, message, device_id, result.id, OUR_FAULT)


def memory_taken(result: CheckResult, device_id: str) -> Reason:
    message = f"{result.id} is skipped: another process holds the memory that it needs"
    advice = "Run again while the device is free."
    return Reason(Code.MEMORY_TAKEN, Effect.WARNING, message, device_id, result.id, advice)


def _emptiness(run: Run) -> str | None:
    if not run.devices:
        return "found no device"
    if not any(report.checks or report.died for report in run.devices):
        return "selected no check"
    outcomes = (result.outcome for report in run.devices for result in report.checks)
    if all(outcome == "skip" for outcome in outcomes) and not any(r.died for r in run.devices):
        return "skipped every check"
    return None


def _areas_without_pass(report: DeviceReport, waivers: Waivers, policy: Policy) -> list[str]:
    """An area that is wholly skipped is unsupported, and one of known faults is accounted for."""

    def accounted_for(result: CheckResult) -> bool:
        if result.outcome in FAILING:
            failures = [
                p for p in failing_parts(result) if not is_tolerated(p, report.device, policy)
            ]
            return all(p.known_issue or waivers.covering(p.id, report.device, p) for p in failures)
        return result.outcome == "skip"

    passed = {result.area for result in report.checks if result.outcome == "pass"}
    passed |= {each.area for each in report.checks if each.is_command and each.passed_sub_cases}
    rest = (result for result in report.checks if result.area not in passed)
    return sorted({result.area for result in rest if not accounted_for(result)})


_COLLECTIVES = "interconnect.nccl_collectives"


def untested(run: Run) -> Iterator[Reason]:
    results = [result for report in run.devices for result in report.checks]
    gpus = [r.device for r in run.devices if r.device.backend == "cuda" and not r.device.partition]
    collectives = [result for result in results if result.id == _COLLECTIVES]
    if len(gpus) > 1 and collectives and all(each.outcome == "skip" for each in collectives):
        lacks_nccl = any(result.missing == Missing.NCCL for result in collectives)
        why = "NCCL is not installed" if lacks_nccl else collectives[0].message
        advice = "Run tox, or install the extra nccl12 or nccl13." if lacks_nccl else None
        yield _reason(
            "collectives", f"the {len(gpus)} GPUs' collectives were not tested: {why}", advice
        )
    for report in run.devices:
        device = report.device
        if count := sum(result.missing == Missing.ASYNCHRONY for result in report.checks):
            settings = listed(serialised_by(device.family, run.info.environment.variables))
            message = f"{counted(count, 'check')} of ordering skipped, being moot under {settings}"
            yield _reason("ordering", message, "Unset the variable.", device.id)
        if device.in_use:
            message = f"speed was not judged, as the GPU was in use: {device.in_use}"
            yield _reason("speed", message, "Run again while the device is free.", device.id)


def in_headline(reasons: Iterable[Reason]) -> list[str]:
    subjects = (each.subject for each in reasons if each.code is Code.NOT_TESTED)
    return [f"{str(subject).partition('.')[2]} not tested" for subject in dict.fromkeys(subjects)]


def _reason(what: str, message: str, advice: str | None, device: str | None = None) -> Reason:
    return Reason(Code.NOT_TESTED, Effect.WARNING, message, device, f"untested.{what}", advice)
