"""Finding the runs under a folder, and whose they are."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuconform.errors import InputError
from gpuconform.report.store import ReportError, load_info


@dataclass
class RunIndex:
    by_runner: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    unreadable: list[str] = field(default_factory=list)
    """Messages, each of which names a file."""


def index_runs(root: Path) -> RunIndex:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    index = RunIndex()
    for folder in _run_folders(root, index.unreadable):
        try:
            index.by_runner[load_info(folder).runner].append(folder)
        except ReportError as error:
            index.unreadable.append(str(error))
    if not index.by_runner and not index.unreadable:
        raise InputError(f"there is no run under {root}: no folder holds a run.json")
    return index


def find_runs(paths: Sequence[Path], unreadable: list[str] | None = None) -> list[Path]:
    """Return each run that the paths name or hold, once. A path that gives none is an error.

    So is a folder that cannot be searched, unless ``unreadable`` is there to take the message.
    """
    found: dict[Path, Path] = {}
    complaints: list[str] = []
    for path in paths:
        root = path.parent if path.name == "run.json" and path.is_file() else path
        if not root.is_dir():
            raise InputError(f"{path} is not a run folder, nor a folder of runs")
        folders = list(_run_folders(root, complaints))
        if complaints and (unreadable is None or not folders):
            raise InputError(complaints[-1])
        if not folders:
            raise InputError(f"{root} is not a run folder, and there is no run under it")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    if unreadable is not None:
        unreadable += complaints
    return list(found.values())


def oldest_first(folders: Sequence[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: load_info(folder).started)


def _run_folders(root: Path, unreadable: list[str]) -> Iterator[Path]:
    """Follow links, but enter no folder twice. A run that lost its run.json is still a run."""

    def complain(error: OSError) -> None:
        unreadable.append(f"cannot read {error.filename}: {error.strerror}")

    entered = set()
    for name, subfolders, files in os.walk(root, onerror=complain, followlinks=True):
        folder = Path(name)
        subfolders.sort()
        if (real := folder.resolve()) in entered:
            subfolders.clear()
        elif "run.json" in files or any(folder.glob("devices/*.json")):
            subfolders.clear()
            yield folder
        entered.add(real)
