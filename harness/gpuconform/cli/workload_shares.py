"""Saying how much of a workload each device has really run."""

from collections.abc import Iterator

from gpuconform.gemm.workload import Workload
from gpuconform.gemm.workload.calls import PROBLEM_DETAIL
from gpuconform.report.model import Note
from gpuconform.report.store import Run


def shortfalls(workload: Workload, run: Run) -> Iterator[Note]:
    """Yield a note for each device that skipped some of the selected problems."""
    for report in run.devices:
        tried = [result for result in report.checks if PROBLEM_DETAIL in result.details]
        ran = {result.details[PROBLEM_DETAIL] for result in tried if result.outcome != "skip"}
        calls = [call for call in workload.selected if str(call.problem) in ran]
        if tried and len(calls) < len(workload.selected):
            message = (
                f"{report.device.id} ran {len(calls)} of the {len(workload.selected)} selected "
                f"GEMM problems, which hold {workload.share(calls)} of the workload's operations."
            )
            yield Note(message=message, prominent=True)
