"""The package for a vendor: a report and a tried script for each cause of a NO-GO."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform import __version__
from gpuconform.report.model import FAILING, Environment, Given, Selection
from gpuconform.report.store import Run, save_device, save_info
from gpuconform.report.sub_cases import failing_parts
from gpuconform.report.verdict import Cause, Code, GateVerdict, Reason, Speed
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
            needs, failure = self._standalone(failures, folder / SCRIPT)
            if not needs:
                needs, failure = self._through_gpuconform(cause, failures, folder)
            needs = needs or self._of_a_loss(cause, folder / SCRIPT)
            failure = failure or next(iter(failures), None)
            text = cause_report(cause, self.run, self.gate, failure, needs)
            (folder / "report.md").write_text(text, encoding="utf-8")
            yield Item(folder, cause, needs)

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
        worst_first = sorted(cause.reasons, key=lambda reason: -(reason.factor or 0))
        for reason in worst_first[:_MOST_TRIES]:
            name, info = str(reason.subject), self.run.info
            if name.startswith("capability.cl_"):
                extension = name.removeprefix("capability.")
                if self._tried(script, reason.device, "extension", EXTENSION=extension):
                    return "pyopencl"
            elif (speed := self._speed(reason)) and not name.startswith("custom."):
                area, _, keyword = name.partition(".")
                backend = next(
                    r.device.backend for r in self.run.devices if r.device.id == reason.device
                )
                words = [
                    "--device",
                    backend,
                    "--only",
                    area,
                    "-k",
                    keyword,
                    "--profile",
                    info.profile,
                ]
                limit = math.sqrt(speed.baseline_seconds * speed.candidate_seconds)
                values = {"ARGUMENTS": words, "BENCHMARK": name, "LIMIT": limit}
                if self._tried(script, reason.device, "slowdown", **values):
                    return f"gpuconform {__version__}"
        return None

    def _speed(self, reason: Reason) -> Speed | None:
        devices = self.gate.devices if self.gate and reason.code is Code.SLOWER else []
        speeds = (speed for each in devices if each.id == reason.device for speed in each.speeds)
        return next((speed for speed in speeds if speed.id == reason.subject), None)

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
        device = replace(failure.device, uuid=None, pci_address=None, machine={}, in_use=None)
        device = replace(device, queries={}, description={}, readable={})
        report = next(each for each in self.run.devices if each.device.id == device.id)
        result = replace(failure.result, stderr="", artifacts={}, details={})
        save_device(
            folder,
            replace(
                report, device=device, checks=[result], benchmarks=[], telemetry=[], baselines=[]
            ),
        )
        save_info(
            folder,
            replace(
                self.run.info,
                runner="anonymous",
                selection=Selection(),
                expected_devices=[device.id],
                expected_checks={device.backend: [result.id]},
                discovery_failures=[],
                notes=[],
                environment=Environment(),
                verdict=None,
                given=Given(timeout=self.run.info.given.timeout),
                seal="",
                accepted=None,
            ),
        )
