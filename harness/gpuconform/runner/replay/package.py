"""The package for a vendor: a report and a tried script for each cause of a NO-GO."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from gpuconform import __version__
from gpuconform.report.figures import figures
from gpuconform.report.model import FAILING, FORMAT, DeviceReport, Given, RunInfo, Selection
from gpuconform.report.store import Run, save_device, save_info
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Cause, Code, GateVerdict, Reason
from gpuconform.runner.discovery.prober import Found
from gpuconform.runner.replay.replayer import Failure, Replayer
from gpuconform.runner.replay.vendor_report import SCRIPT, cause_report, needs_of
from gpuconform_fixtures import ROOT

_MOST_TRIES = 3
"""Of a cause's failures, until one gives a script."""


class Item(NamedTuple):
    folder: Path
    cause: Cause
    needs: str | None
    """What its script needs, or ``None`` if none showed the fault."""
    why_none: str


@dataclass
class Packer:
    run: Run
    gate: GateVerdict | None
    replayer: Replayer

    def pack(self, causes: Sequence[Cause], out: Path) -> Iterator[Item]:
        for number, cause in enumerate(causes, start=1):
            folder = out / f"{number:02}-{cause.harm}"
            folder.mkdir(parents=True)
            failures = list(self._failures(cause))
            self.replayer.objections.clear()
            needs, failure = self._standalone(failures, folder / SCRIPT)
            if not needs:
                needs, failure = self._through_gpuconform(cause, failures, folder)
            needs = needs or self._of_a_loss(cause, folder / SCRIPT)
            failure = failure or next(iter(failures), None)
            text = cause_report(cause, self.run, self.gate, failure, needs)
            (folder / "report.md").write_text(text, encoding="utf-8")
            yield Item(folder, cause, needs, self._why_none(cause))

    def _why_none(self, cause: Cause) -> str:
        if self.replayer.objections:
            return self.replayer.objections[-1]
        if any(self._device(reason.device) for reason in cause.reasons):
            return "no script could be made of it"
        return "its device and driver are not here, so no script can be tried"

    def _failures(self, cause: Cause) -> Iterator[Failure]:
        for reason in cause.reasons:
            for report in (each for each in self.run.devices if each.device.id == reason.device):
                results = (each for each in report.checks if each.id == reason.subject)
                parts = [part for result in results for part in failing_parts(result)]
                meant = [part for part in parts if part.sub_case == reason.sub_case] or parts
                for part in meant[:1]:
                    devices = self.run.info.expected_devices
                    name = part.sub_case or None
                    yield Failure(report.device, part, report.baselines, name, devices)

    def _device(self, device_id: str | None) -> Found | None:
        """A script can be tried only on the driver that had the fault."""
        stored = next((r.device for r in self.run.devices if r.device.id == device_id), None)
        return self.replayer.same_driver(stored) if stored else None

    def _standalone(
        self, failures: list[Failure], script: Path
    ) -> tuple[str | None, Failure | None]:
        for failure in [each for each in failures if each.is_recordable][:_MOST_TRIES]:
            if device := self._device(failure.device.id):
                result = self.replayer.replay(failure, device, script)
                if result.outcome in FAILING and script.exists():
                    return needs_of(device.info), Failure(
                        failure.device, result, [], failure.sub_case
                    )
        return None, None

    def _through_gpuconform(
        self, cause: Cause, failures: list[Failure], folder: Path
    ) -> tuple[str | None, Failure | None]:
        """Where calls cannot be recorded, hand over the stored failure, without its host."""
        for failure in [each for each in failures if not each.result.is_users][:_MOST_TRIES]:
            self._save_alone(failure, folder / "failure")
            words = [failure.result.id, "--device", failure.device.backend]
            words += [f"--sub-case={failure.sub_case}"] * bool(failure.sub_case)
            words += ["--disruptive"] * self.replayer.is_disruptive
            # Where the old driver failed in another way, only this way counts.
            is_worse = any(reason.code is Code.CHECK_WORSENED for reason in cause.reasons)
            values = {"ARGUMENTS": words, "SYMPTOM": failure.result.message[:80] * is_worse}
            if self._tried(folder / SCRIPT, failure.device.id, "replay", **values):
                return f"gpuconform {__version__}", failure
            shutil.rmtree(folder / "failure")
        return None, None

    def _of_a_loss(self, cause: Cause, script: Path) -> str | None:
        reports = {report.device.id: report for report in self.run.devices}
        for reason in cause.reasons[:_MOST_TRIES]:
            report = reports.get(reason.device or "")
            for form, values in self._forms(reason, report) if report else ():
                if self._tried(script, reason.device, form, **values):
                    return "pyopencl" if form == "extension" else f"gpuconform {__version__}"
        return None

    def _forms(self, reason: Reason, report: DeviceReport) -> Iterator[tuple[str, dict[str, Any]]]:
        device, subject = report.device, str(reason.subject)
        area, _, name = subject.partition(".")
        if reason.code in (Code.SLOWER, Code.MORE_MEMORY) and area != "custom":
            figure = figures(report)[subject]
            words = [f"--device={device.backend}", f"--only={area}", "-k", name]
            yield (
                "slowdown",
                {
                    "ARGUMENTS": [*words, f"--profile={self.run.info.profile}"],
                    "BENCHMARK": subject,
                    "LIMIT": figure.seconds / math.sqrt(reason.factor or 1),
                    "UNIT": "MiB" if figure.benchmark.is_size else "s",
                },
            )
        elif subject.startswith("capability.cl_"):
            yield "extension", {"EXTENSION": name}
        elif reason.code in (Code.CAPABILITY_LOST, Code.LIMIT_LOWERED) and self.gate:
            answers = device.queries | device.description
            changes = (
                c for each in self.gate.devices if each.id == device.id for c in each.changes
            )
            asked = {c.name for c in changes if c.kind == "capability"} | answers.keys()
            # A lost feature's message begins with its query.
            for query in [each for each in (name, reason.message.split()[0]) if each in asked][:1]:
                driver = device.backend, device.family
                yield "query", {"DRIVER": driver, "QUERY": query, "FAULTY": answers.get(query)}

    def _tried(self, script: Path, device_id: str | None, form: str, **values: object) -> bool:
        """Write one of the shipped forms of script, and keep it if it shows the fault."""
        if not (device := self._device(device_id)):
            return False
        text = (ROOT / "scripts" / f"{form}.py.in").read_text(encoding="utf-8")
        lines = "\n".join(f"{name} = {value!r}" for name, value in values.items())
        script.write_text(text.replace("# VALUES", lines), encoding="utf-8")
        if not (shows := self.replayer.trial(device).tells_apart(script.resolve())):
            script.unlink()
        return shows

    def _save_alone(self, failure: Failure, folder: Path) -> None:
        """The records are made anew, so that only what a replay needs leaves the machine."""
        device = replace(failure.device, uuid=None, pci_address=None, machine={}, in_use=None)
        device = replace(device, queries={}, description={}, readable={})
        info, checks = self.run.info, [replace(failure.result, stderr="", artifacts={}, details={})]
        save_device(
            folder,
            DeviceReport(format=FORMAT, complete=True, device=device, checks=checks, benchmarks=[]),
        )
        kept = ("format", "complete", "run_id", "version", "started", "profile", "seed", "soak")
        alone = RunInfo(
            **{name: getattr(info, name) for name in kept},
            runner="anonymous",
            selection=Selection(),
            expected_devices=[device.id],
            expected_checks={device.backend: [failure.result.id]},
            given=Given(timeout=info.given.timeout),
        )
        save_info(folder, alone)
