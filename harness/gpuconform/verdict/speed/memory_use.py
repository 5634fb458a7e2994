"""Benchmarks that read an amount of memory, whose growth is judged in bytes."""

from collections.abc import Iterator, Sequence
from statistics import median

from gpuconform.report.figures import measured, same_problem
from gpuconform.report.model import Benchmark, DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.baselines import Match

_MIB = 2**20


def against_baselines(match: Match, threshold: int) -> Iterator[Reason]:
    """Growth since a run of another machine may be the machine's."""
    here = [each.report for each in match.baselines if each.same_machine]
    for reason in growth(here or [e.report for e in match.baselines], match.report, threshold):
        if not here:
            reason.code, reason.effect = Code.SPEED_CONFOUNDED, Effect.INCONCLUSIVE
            reason.message += ", but the baseline is from another machine"
        yield reason


def growth(
    baselines: Sequence[DeviceReport], report: DeviceReport, threshold: int
) -> Iterator[Reason]:
    """Yield each gating figure whose median grew by more than ``threshold`` bytes."""
    if not any(each.is_size for each in report.benchmarks):
        return
    earlier = [each for baseline in baselines for each in measured(baseline).values()]
    for new in (each for each in measured(report).values() if each.is_size and each.primary):
        if old := [each for each in earlier if each.id == new.id and same_problem(each, new)]:
            before, after = _bytes(old), _bytes([new])
            if after - before > threshold:
                message = f"{new.id} grew from {before / _MIB:,.0f} to {after / _MIB:,.0f} MiB"
                reason = Reason(Code.MORE_MEMORY, Effect.NO_GO, message, report.device.id, new.id)
                reason.factor = after / max(before, _MIB)
                yield reason


def _bytes(benchmarks: Sequence[Benchmark]) -> float:
    return _MIB * median(size for each in benchmarks for sizes in each.samples for size in sizes)
