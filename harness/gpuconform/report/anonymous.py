"""Copies of runs that name no host, user or individual GPU."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from gpuconform.report import store
from gpuconform.report.model import DeviceInfo, DeviceReport, RunInfo
from gpuconform.report.store import Run

RUNNER = "reference"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_NAMES_ONE_DEVICE = re.compile(r"uuid|luid|serial|unique.id", re.IGNORECASE)
# A host may be called "gpu" or "cuda", so its name is replaced only in what a driver, a library or
# the user wrote.
_FREE_TEXT = frozenset(
    {"message", "stderr", "died", "interruption", "variables", "details", "headline"}
    | {"known_issue", "reason"}
)


class Anonymiser:
    """Gives each device the same new id in all the runs, so that they still gate."""

    def __init__(self, runs: Sequence[Run], hosts: Iterable[str], folders: dict[str, str]) -> None:
        """``folders`` maps paths that may hold a user's name to what stands for them."""
        self._replacements = {path: shown for path, shown in folders.items() if len(path) > 1}
        devices = {report.device.id: report.device for run in runs for report in run.devices}
        for number, device in enumerate(devices.values()):
            self._replacements |= _aliases(device, number)
        self._known = _any_of(self._replacements)
        names = {name for host in hosts for name in (host, host.partition(".")[0]) if name}
        self._hosts = re.compile(rf"(?<![a-z\d])({_any_of(names).pattern})(?![a-z\d])", re.I)

    def copy(self, run: Run, folder: Path) -> Run:
        """Store the run, with its artifacts, in another folder."""
        info = self.scrubbed(run.info, RunInfo)
        info.runner, info.seal = RUNNER, ""
        store.save_info(folder, info)
        for report in run.devices:
            copied = self.scrubbed(report, DeviceReport)
            copied.baselines = []
            store.save_device(folder, copied)
            for digest in {d for result in report.checks for d in result.artifacts.values()}:
                store.save_artifact(folder, store.load_artifact(run.folder, digest))
        return store.load_run(folder)

    def scrubbed(self, record: store.Stored, kind: type[store.Stored]) -> store.Stored:
        return msgspec.convert(self._walk(msgspec.to_builtins(record), self._name), kind)

    def _walk(self, value: Any, scrub: Callable[[str], str]) -> Any:
        if isinstance(value, str):
            return scrub(value)
        if isinstance(value, list | tuple):
            return [self._walk(item, scrub) for item in value]
        if isinstance(value, dict):
            return {
                self._name(key): self._walk(item, self._prose if key in _FREE_TEXT else scrub)
                for key, item in value.items()
                if not _NAMES_ONE_DEVICE.search(key)
            }
        return value

    def _name(self, text: str) -> str:
        return self._known.sub(lambda found: self._replacements[found[0]], _UUID.sub("UUID", text))

    def _prose(self, text: str) -> str:
        return self._hosts.sub("HOST", self._name(text))


def _aliases(device: DeviceInfo, number: int) -> dict[str, str]:
    """An id may hold the UUID, or its first digits."""
    if not device.uuid:
        return {}
    aliases = dict.fromkeys([device.uuid, device.uuid.upper()], "UUID")
    stem, digits, _ = device.id.partition(device.uuid[:8])
    return aliases | ({device.id: f"{stem}{device.kind}{number}"} if digits else {})


def _any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """Match the longest that fits; with none given, match nothing."""
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")
