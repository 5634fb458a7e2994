"""The store's layout, as docs/reference/store.md describes it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec
from platformdirs import user_data_path

from gpuconform.errors import InputError
from gpuconform.report.model import Acceptance, RunInfo
from gpuconform.report.store import WORKLOAD, Run, decode, load_artifact, load_run, safe_name
from gpuconform.store.entries import Entry, entry_for
from gpuconform.store.files import Files

VARIABLE = "GPUCONFORM_STORE"


@dataclass(frozen=True)
class Baseline:
    """An accepted run, of which only ``run.json`` has been read."""

    path: str
    info: RunInfo
    accepted: Acceptance


class Store:
    def __init__(self, location: str | None = None) -> None:
        default = user_data_path("gpuconform") / "store"
        self._files = Files(location or os.environ.get(VARIABLE) or str(default))
        self.location = self._files.location

    def runners(self) -> list[str]:
        return [unquote(name) for name in self._files.names("machines")]

    def baselines(self, runner: str) -> list[Baseline]:
        """Return a runner's, the first accepted first. One without run.json is not finished."""
        folder = f"{_home(runner)}/baselines"
        paths = [f"{folder}/{name}/run.json" for name in self._files.names(folder)]
        found = []
        for path, data in self._files.read(paths).items():
            info = decode(data, RunInfo, f"{self.location}/{path}")
            if info.accepted is None:
                raise InputError(f"{self.location}/{path} was not put there by `gpuconform accept`")
            found.append(Baseline(path.removesuffix("/run.json"), info, info.accepted))
        return found

    def load(self, baseline: Baseline) -> Run:
        run = load_run(self._files.folder(baseline.path))
        if not self._files.is_local:  # Our copy has us as its owner, whoever made the run.
            run.info.seal = run.info.seal or "none"
        return run

    def accept(self, run: Run, acceptance: Acceptance) -> str:
        """Add a baseline, and return where it is."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(3)}"
        path = f"{_home(run.info.runner)}/baselines/{name}"
        self._add_entry(run)
        self._add_run(path, run, msgspec.structs.replace(run.info, accepted=acceptance))
        return f"{self.location}/{path}"

    def record(self, run: Run) -> None:
        """Keep a gated run. No later gate takes it for a baseline."""
        self._add_run(f"{_home(run.info.runner)}/runs/{safe_name(run.info.run_id)}", run, run.info)
        self._add_entry(run)

    def remeasured_as(self, run: Run) -> str | None:
        """Return the id of the run that has this one's second measurement."""
        found = self._files.read([_receipt(run.info.run_id)]).values()
        return next((data.decode(errors="replace") for data in found), None)

    def note_remeasurement(self, first: Run, both: Run) -> None:
        """Of several that try at once, one succeeds."""
        self._files.add(_receipt(first.info.run_id), both.info.run_id.encode())

    def entries(self, runner: str, most: int = 0) -> list[Entry]:
        """Return a runner's history, or the ``most`` latest of it, the earliest first."""
        folder = f"{_home(runner)}/history"
        names = [name for name in self._files.names(folder, "file") if name.endswith(".json")]
        stored = self._files.read([f"{folder}/{name}" for name in names[-most:]])
        found = [decode(data, Entry, f"{self.location}/{path}") for path, data in stored.items()]
        replaced = {entry.remeasures for entry in found}
        return sorted((e for e in found if e.run_id not in replaced), key=lambda e: e.started)

    def runs_before(self, runner: str, moment: datetime) -> Iterator[str]:
        """Yield the paths of the gated runs that began earlier, as their ids tell."""
        folder = f"{_home(runner)}/runs"
        for name in self._files.names(folder):
            with suppress(ValueError):  # Not a folder of ours.
                began = datetime.strptime(name[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
                if began < moment and self._files.holds_files(f"{folder}/{name}"):
                    yield f"{folder}/{name}"

    def remove(self, path: str) -> None:
        self._files.remove(path)

    def _add_entry(self, run: Run) -> None:
        path = f"{_home(run.info.runner)}/history/{safe_name(run.info.run_id)}.json"
        if not self._files.read([path]):
            self._files.add(path, msgspec.json.encode(entry_for(run)))

    def _add_run(self, path: str, run: Run, info: RunInfo) -> None:
        """The devices' files are copied as they are, since the run's seal covers their bytes."""
        names = [f"devices/{report.device.id}.json" for report in run.devices]
        names += [name for name in (WORKLOAD, "gate.json") if (run.folder / name).is_file()]
        for name in names:
            self._files.add(f"{path}/{name}", Path(run.folder, name).read_bytes())
        for artifact in sorted(run.folder.glob("artifacts/[!.]*")):
            data = load_artifact(run.folder, artifact.name)
            self._files.add(f"{path}/artifacts/{artifact.name}", data)
        self._files.add(f"{path}/run.json", msgspec.json.format(msgspec.json.encode(info)))


def _receipt(run_id: str) -> str:
    return f"remeasured/{safe_name(run_id)}"


def _home(runner: str) -> str:
    """A name stays one folder, whatever it holds."""
    name = quote(runner, safe="")
    return f"machines/{'%2E' + name[1:] if name.startswith('.') else name}"
