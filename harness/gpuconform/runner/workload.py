"""The user's inputs to a run, and how much of a GEMM workload each device has really run."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from gpuconform.custom import load_commands, load_manifests
from gpuconform.gemm.library import override_library
from gpuconform.gemm.workload import Workload, read_workload
from gpuconform.gemm.workload.calls import PROBLEM_DETAIL
from gpuconform.report.model import Note
from gpuconform.report.store import WORKLOAD, Run
from gpuconform.runner.options import RunOptions


def read_inputs(options: RunOptions, say: Callable[[str], None]) -> Workload | None:
    """Refuse a bad library, manifest or workload now, not minutes into the run."""
    override_library()
    load_manifests(options.custom)
    load_commands(options.custom)
    if options.workload is None:
        return None
    workload = read_workload(Path(options.workload))
    say(workload.summary())
    return workload


def with_chosen(workload: Workload | None, options: RunOptions, scratch: Path) -> RunOptions:
    """Give the workers the few chosen problems, so that none reads a long log again."""
    if workload is None:
        return options
    workload.save(scratch / WORKLOAD)
    notes = [*options.notes, workload.summary()]
    return replace(options, workload=str(scratch / WORKLOAD), notes=notes)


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
