"""Finding the runs under folders, and reading many of them on several cores."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gpuconform.errors import GpuconformError, InputError
from gpuconform.process.orphans import die_with
from gpuconform.report.digest import DigestedRun, load_digested
from gpuconform.report.store import ReportError, load_info

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_PER_WORKER = 25
_MOST_WORKERS = 4


def read_each(
    folders: Sequence[Path], keep: Callable[[DigestedRun], Result], unreadable: list[str]
) -> Iterator[Result]:
    """Yield what ``keep`` keeps of each run. A process holds one run at a time."""
    for found in map_on_cores(partial(_read, keep), folders):
        if isinstance(found, ReportError):
            unreadable.append(str(found))
        else:
            yield found


def _read(keep: Callable[[DigestedRun], Result], folder: Path) -> Result | ReportError:
    with without_cycle_collection():
        try:
            return keep(load_digested(folder))
        except ReportError as error:
            return error


def find_runs(paths: Sequence[Path | str], unreadable: list[str] | None = None) -> list[Path]:
    """Return each run that the paths name or hold, once. A path that gives none is an error.

    So is a folder that cannot be searched, unless ``unreadable`` is there to take the message.
    """
    found: dict[Path, Path] = {}
    complaints: list[str] = []
    for path in map(Path, paths):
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


def is_run(folder: Path) -> bool:
    """A run that lost its run.json is still a run."""
    return (folder / "run.json").exists() or any(folder.glob("devices/*.json"))


def require_outside_runs(out: Path) -> None:
    """Refuse an ``--out`` that could replace any file of a stored run."""
    place = Path(os.path.realpath(out))
    for folder in (place, *place.parents):
        if _holds_run_info(folder) or (is_run(folder) and (folder / "artifacts").is_dir()):
            raise InputError(
                f"{folder} is a stored run, which is never changed: choose another --out"
            )


def _holds_run_info(folder: Path) -> bool:
    """Other programs, too, call a file run.json."""
    try:
        return bool(load_info(folder))
    except ReportError:
        return False


def oldest_first(folders: Sequence[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: load_info(folder).started)


def _run_folders(root: Path, unreadable: list[str]) -> Iterator[Path]:
    """Follow links, but enter no folder twice. A run may lie inside another."""

    def complain(error: OSError) -> None:
        unreadable.append(f"cannot read {error.filename}: {error.strerror}")

    entered = set()
    for name, subfolders, files in os.walk(root, onerror=complain, followlinks=True):
        folder = Path(name)
        subfolders.sort()
        if (real := folder.resolve()) in entered:
            subfolders.clear()
        elif "run.json" in files or ("devices" in subfolders and is_run(folder)):
            yield folder
        entered.add(real)


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results in order. A few items are done in this process."""
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS, len(items) // _ITEMS_PER_WORKER)
    if workers < 2:
        yield from map(work, items)
        return
    fork = multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(workers, fork, _start_worker, (os.getpid(), work)) as pool:
        try:
            yield from pool.map(_do_work, items)
        except futures.BrokenExecutor:
            raise GpuconformError("a worker was killed: is the machine out of memory?") from None


_work: Callable[..., object]
"""A worker's own, which it inherits: it may hold too much to send with every item."""


def _start_worker(parent: int, work: Callable[..., object]) -> None:
    global _work
    _work = work
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.


def _do_work(item: object) -> Any:
    return _work(item)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Reports hold no cycles, and searching them for some would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
