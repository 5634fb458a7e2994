"""Where a user's command runs, and with what."""

import sys
from dataclasses import dataclass

import pytest

from gpuconform.checks import skip_for, suite_options
from gpuconform.custom import Command
from gpuconform.custom.commands import filled
from gpuconform.custom.execution import Invocation
from gpuconform.report.identity import hardware_names
from gpuconform.report.model import DeviceInfo
from gpuconform.runner import setting as environments
from gpuconform.runner.job import Setting
from gpuconform.target import backend_named

_DEFAULT_SECONDS = 1800


@dataclass(frozen=True)
class Placement:
    command: Command
    setting: Setting
    device: DeviceInfo
    """The one that this worker answers for."""

    @property
    def seconds(self) -> float:
        return self.command.entry.timeout or suite_options().timeout or _DEFAULT_SECONDS

    @property
    def exists(self) -> bool:
        """Whether the device's backend has the check."""
        devices = self._candidates()
        if self.command.entry.scope == "machine":
            devices = (self._held() or devices)[:1]
        return any(device.backend == self.device.backend for device in devices)

    def invocation(self) -> Invocation:
        """Skip where the command is not to run."""
        entry = self.command.entry
        if lacking := self._lacking(self.device):
            skip_for(lacking[0])
        held = self._held() if entry.scope == "machine" else [self.device]
        if held[0].id != self.device.id:
            pytest.skip("it runs once for the machine, and is reported with the first device")
        if entry.scope == "machine":
            variables = environments.for_machine(self.setting, [device.id for device in held])
        else:
            variables = environments.for_device(self.setting, self.device.id)
        variables = environments.for_any_loader(environments.outside_tox(variables))
        placeholders = {
            "python": sys.executable,
            "device_count": str(len({(*hardware_names(d), d.id)[0] for d in _deciding(held)})),
            "device_index": variables.get("PYOPENCL_CTX", "0").rpartition(":")[2],
        }
        program = self.command.program(variables, placeholders)
        placeholders["program_folder"] = str(program.resolve().parent)
        own = {name: filled(text, placeholders) for name, text in self.command.variables.items()}
        return Invocation(
            argv=[str(program), *(filled(text, placeholders) for text in entry.argv[1:])],
            folder=self.command.folder / filled(entry.folder, placeholders),
            variables=variables | own,
            seconds=self.seconds,
            cores=self.setting.cores if entry.scope == "machine" else (),
        )

    def _candidates(self) -> list[DeviceInfo]:
        """The host counts only where it is asked for, or is all that the run has."""
        devices = [info for _, info in self.setting.devices.values()]
        devices = [each for each in devices if not backend_named(each.backend).only_areas]
        others = [device for device in devices if device.backend != "host"]
        return devices if "host" in self.command.entry.needs else others or devices

    def _held(self) -> list[DeviceInfo]:
        fitting = [device for device in self._candidates() if not self._lacking(device)]
        return sorted(fitting, key=lambda device: device.kind == "cpu")

    def _lacking(self, device: DeviceInfo) -> list[str]:
        has = {device.backend, device.kind, device.family, *device.capabilities}
        return [need for need in self.command.entry.needs if need not in has]


def _deciding(devices: list[DeviceInfo]) -> list[DeviceInfo]:
    return [device for device in devices if device.kind != "cpu"] or devices
