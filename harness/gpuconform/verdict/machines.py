"""Telling apart the machines that share a name, as the containers of one image do."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.identity import serials_of
from gpuconform.report.model import DeviceInfo, Environment, RunInfo
from gpuconform.report.store import ReportError, load_devices, load_info


class Sighting(NamedTuple):
    """A run, as far as it shows which machine made it."""

    folder: Path
    info: RunInfo

    def devices(self) -> list[DeviceInfo]:
        try:
            return load_devices(self.folder, self.info)
        except ReportError:
            return []  # Reading the whole run will say what is wrong with it.


def sighted(folder: Path) -> Sighting:
    return Sighting(
        folder, replace(load_info(folder), expected_checks={}, environment=Environment())
    )


def tell_apart(*sides: Sequence[Sighting]) -> list[dict[str, list[Path]]]:
    """Return each side's folders by machine: its runner's name, with more where that is shared."""
    by_name: dict[str, list[tuple[int, Sighting]]] = defaultdict(list)
    for side, runs in enumerate(sides):
        for run in runs:
            by_name[run.info.runner].append((side, run))
    found: list[dict[str, list[Path]]] = [defaultdict(list) for _ in sides]
    for name, runs_of_name in by_name.items():
        for (side, run), label in zip(runs_of_name, _labels(name, runs_of_name), strict=True):
            found[side][label].append(run.folder)
    return [dict(each) for each in found]


def _labels(name: str, runs: list[tuple[int, Sighting]]) -> list[str]:
    sides = [side for side, _ in runs]
    if len(set(sides)) == len(runs):
        return [name] * len(runs)
    devices = [run.devices() for _, run in runs]
    marks = _joined([serials_of(own) for own in devices])
    hosts = [{d.model for d in own if d.kind == "cpu"} for own in devices]
    marks = [mark or min(models, default="") for mark, models in zip(marks, hosts, strict=True)]
    with_gpus = {mark for mark, own in zip(marks, devices, strict=True) if serials_of(own)}
    if len(with_gpus) == 1:  # A run that has none may be of the machine that lost them all.
        marks = [*with_gpus] * len(runs)
    for a, b in combinations(range(len(runs)), 2):
        is_alike = (sides[a], marks[a]) == (sides[b], marks[b]) and not serials_of(devices[a])
        if is_alike and _drivers(devices[a]) == _drivers(devices[b]):
            _require_one_machine(name, runs[a][1], runs[b][1])
    if len(set(zip(sides, marks, strict=True))) == len(set(sides)):
        return [name] * len(runs)
    return [f"{name} ({mark})" for mark in marks]


def _joined(serials: list[frozenset[str]]) -> list[str]:
    """Runs that have a GPU in common are of one machine, which its lowest serial names."""
    machines: list[frozenset[str]] = []
    for own in serials:
        same = [each for each in machines if each & own]
        machines = [each for each in machines if each not in same] + [own.union(*same)]
    return [next((f"GPU {min(m)}" for m in machines if m & own), "") for own in serials]


def _drivers(devices: list[DeviceInfo]) -> list[object]:
    return [(device.id, device.pci_address, device.driver_version) for device in devices]


def _require_one_machine(name: str, first: Sighting, second: Sighting) -> None:
    a, b = first.info, second.info
    at_once = a.started < (b.finished or "") and b.started < (a.finished or "")
    is_paired = any(x.verdict and y.run_id in x.verdict.baselines for x, y in ((a, b), (b, a)))
    if at_once and a.run_id != b.run_id and a.selection == b.selection and not is_paired:
        raise InputError(
            f"{first.folder} and {second.folder} were made at the same time under the name "
            f"{name}, and their hardware does not tell them apart: name each machine with --runner"
        )
