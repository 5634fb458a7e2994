"""A child process that loads one driver and searches for GEMM solutions."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

from msgspec import Struct

from gpuconform.backends import KernelDevice, load_driver
from gpuconform.gemm import Gemm
from gpuconform.gemm.tuning.messages import Report, Searched
from gpuconform.gemm.tuning.search import Search
from gpuconform.gemm.workload import read_workload
from gpuconform.process.serving import Aborted, serve
from gpuconform.runner.job import Target

Answer = Report | Aborted


class Assignment(Struct):
    target: Target
    workload: str
    problems: int
    """How many of the workload's problems to tune."""
    seconds: float
    code_objects: bool


def tune(assignment: Assignment, send: Callable[[Report], None]) -> None:
    target = assignment.target
    device = cast(KernelDevice, load_driver(target.backend).open_device(target.index))
    calls = read_workload(Path(assignment.workload), assignment.problems).selected
    search = Search(Gemm(device), [call.problem for call in calls], assignment.seconds)
    for report in search.run():
        send(report)
    for code_object in search.code_objects() if assignment.code_objects else ():
        send(code_object)
    send(Searched(len(search.tried)))


if __name__ == "__main__":
    serve(Assignment, tune)
