"""Taking over the ``--custom`` and ``--workload`` paths of an earlier run."""

import sys
from dataclasses import replace
from pathlib import Path

from gpuconform.areas import reading
from gpuconform.report.store import Run
from gpuconform.report.text import printable
from gpuconform.runner.request import Request


def with_paths_of(baseline: Run, request: Request) -> Request:
    """Fill in the options that were not given, where their areas are selected."""
    given, areas = baseline.info.given, set(request.selected_areas)
    custom, workload, notes = request.custom, request.workload, list(request.notes)
    if not custom and areas.intersection(reading("custom")):
        custom = still_there(given.custom, "--custom", notes)
    if not workload and given.workload and areas.intersection(reading("workload")):
        workload = next(iter(still_there([given.workload], "--workload", notes)), None)
    return replace(request, custom=custom, workload=workload, notes=notes)


def still_there(stored: list[str], option: str, notes: list[str]) -> list[Path]:
    """Return the paths that exist, and say what became of each, now and in ``notes``."""
    paths = [_moved_with_the_package(Path(path)) for path in stored]
    for path in paths:
        notes.append(
            f"Took over {option} {path} from the earlier run."
            if path.exists()
            else f"The earlier run had {option} {path}, which is not here: give {option} again."
        )
        print(printable(notes[-1]), file=sys.stderr, flush=True)
    return [path for path in paths if path.exists()]


def _moved_with_the_package(path: Path) -> Path:
    from gpuconform_fixtures import ROOT

    is_shipped = path.parts[-3:-1] == (ROOT.name, "commands")
    return ROOT / "commands" / path.name if is_shipped else path
