"""What a run's set-up kept it from testing, which a pass must not hide."""

from collections.abc import Iterable, Iterator

from gpuconform.report.model import ASYNCHRONY
from gpuconform.report.peers import NCCL
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.target.features import serialised_by

_COLLECTIVES = "interconnect.nccl_collectives"


def untested(run: Run) -> Iterator[Reason]:
    results = [result for report in run.devices for result in report.checks]
    gpus = [r.device for r in run.devices if r.device.backend == "cuda" and not r.device.partition]
    collectives = [result for result in results if result.id == _COLLECTIVES]
    if len(gpus) > 1 and collectives and all(each.outcome == "skip" for each in collectives):
        lacks_nccl = any(result.missing == NCCL for result in collectives)
        why = "NCCL is not installed" if lacks_nccl else collectives[0].message
        advice = "Run tox, or install the extra nccl12 or nccl13." if lacks_nccl else None
        yield _reason(
            "collectives", f"the {len(gpus)} GPUs' collectives were not tested: {why}", advice
        )
    for report in run.devices:
        device = report.device
        if count := sum(result.missing == ASYNCHRONY for result in report.checks):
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
