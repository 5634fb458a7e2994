"""``gpuconform tune``."""

import math
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuconform.errors import GpuconformError, InputError, write_error
from gpuconform.report.folders import require_outside_runs
from gpuconform.report.text import printable

if TYPE_CHECKING:
    from gpuconform.gemm.tuning.messages import Leader
    from gpuconform.gemm.workload import Workload
    from gpuconform.process.child import Child
    from gpuconform.runner.job import Target

_SECONDS_FOR_A_CANDIDATE = 300


def tune(
    out: Annotated[Path, typer.Option(help="The folder for the new library.")],
    device: Annotated[
        str | None, typer.Option(help="A device id, or cuda, opencl, gpu or cpu: the first match.")
    ] = None,
    workload: Annotated[
        Path | None, typer.Option(help="A log or CSV file of problems; by default, DeepBench's.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="No candidate is started after this time.")] = 120,
    code_objects: Annotated[
        bool, typer.Option("--code-objects", help="Also keep the compiled kernels.")
    ] = False,
) -> None:
    """Search for the fastest GEMM solutions, verify each, and write them as a library."""
    from gpuconform.gemm.library import OVERRIDE_VARIABLE, override_library, save_library
    from gpuconform.gemm.tuning.result import library_of
    from gpuconform.gemm.workload import default_workload, read_workload
    from gpuconform.runner.discovery.devices import discover_one

    if not 0 < seconds < math.inf:
        raise InputError(f"--seconds must be a positive number, not {seconds:g}")
    override_library()
    chosen = read_workload(workload) if workload else default_workload()
    found = discover_one(device)
    if found.target.backend == "host":
        raise InputError("the host runs no GEMM kernels: choose an OpenCL or CUDA device")
    _claim(out)
    _say(f"Tuning {len(chosen.selected)} problems on {found.info.id} for {seconds:g} s")
    leaders, failure = _search(found.target, chosen, seconds, out if code_objects else None)
    if leaders:
        path = save_library(out, library_of([call.problem for call in chosen.selected], leaders))
        _say(f"Wrote {path}, for {len(leaders)} of {len(chosen.selected)} problems.")
        _say(f"To use it, set {OVERRIDE_VARIABLE} to {out.resolve()}")
    if failure or not leaders:
        raise GpuconformError(failure or "no candidate passed verification")


def _claim(out: Path) -> None:
    """A baseline may have run with the library that is there, so it is never replaced."""
    from gpuconform.gemm.library.files import FILE_NAME

    require_outside_runs(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise write_error(f"cannot write in {out}", error) from None
    if (out / FILE_NAME).exists():
        raise InputError(f"{out} already holds a library: choose another folder")


def _search(
    target: "Target", workload: "Workload", seconds: float, objects_folder: Path | None
) -> tuple[list["Leader"], str | None]:
    """Return the winners, and why the search ended early if it did."""
    from gpuconform.cli.terminal import stop_on_signals
    from gpuconform.process.child import Child
    from gpuconform.runner import tuner
    from gpuconform.runner.environment import child_environment

    leaders: dict[int, Leader] = {}
    with tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch:
        selection = Path(scratch) / "workload.csv"
        workload.save(selection)
        count, keep = len(workload.selected), objects_folder is not None
        assignment = tuner.Assignment(target, str(selection), count, seconds, keep)
        environment = child_environment(target, Path(scratch))
        with Child(
            tuner.__name__, assignment, tuner.Answer, environment, stop_on_signals()
        ) as child:
            try:
                _follow(child, workload, leaders, objects_folder)
            except GpuconformError as error:
                return list(leaders.values()), f"the search ended early: {error}"
    return list(leaders.values()), None


def _follow(
    child: "Child", workload: "Workload", leaders: dict[int, "Leader"], objects_folder: Path | None
) -> None:
    from gpuconform.gemm.tuning.messages import CodeObject, Leader, Rejected, Searched
    from gpuconform.process.serving import Aborted

    while True:
        match child.receive(_SECONDS_FOR_A_CANDIDATE):
            case Leader(_, index, solution, gflops) as leader:
                leaders[index] = leader
                label = workload.selected[index].problem.label
                _say(f"{label}: {gflops:.1f} GFLOP/s with {solution.name}")
            case Rejected(name, reason):
                print(printable(f"rejected {name}: {reason}"), file=sys.stderr)
            case CodeObject(name, image) if objects_folder:
                (objects_folder / name).write_bytes(image)
            case Searched(candidates):
                _say(f"Tried {candidates} candidates.")
                return
            case Aborted(_, message):
                raise GpuconformError(message)
            case ending:
                raise GpuconformError(f"its process {ending}\n{child.take_stderr()}".strip())


def _say(text: str) -> None:
    print(printable(text), flush=True)
