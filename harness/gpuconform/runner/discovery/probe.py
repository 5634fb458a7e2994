"""A child process that loads one driver and describes its devices."""

import dataclasses
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import psutil
from msgspec import Struct

from gpuconform.device.identity import Backend
from gpuconform.errors import GpuconformError
from gpuconform.process.serving import Aborted, serve
from gpuconform.report.model import DeviceInfo

if TYPE_CHECKING:
    from gpuconform.backends import Device


class Probe(Struct):
    backend: Backend
    try_building: bool = False
    macros: list[str] = []
    """If any are given, the answer is only which of them the first device's compiler defines."""


class Described(Struct, tag=True):
    index: int
    device: DeviceInfo
    """Still without its id and position, which depend on the other drivers' devices."""
    other_clients: int | None
    """Unlike ``in_use``, this counts an idle display server too."""


class Predefined(Struct, tag=True):
    macros: list[str]


class Unbuildable(Struct, tag=True):
    message: str


class Surveyed(Struct, tag=True):
    notes: list[str]
    slices: dict[str, list[str]] = {}
    """If a device is a MIG slice: those of every GPU, by UUID."""
    libraries: list[str] = []
    """The real paths of all that the process loaded, which tell two names of one driver."""


Answer = Described | Predefined | Unbuildable | Surveyed | Aborted


def survey(probe: Probe, send: Callable[[Answer], None]) -> None:
    from gpuconform.backends import load_driver

    try:
        driver = load_driver(probe.backend)
        listing = driver.list_devices()
    except (GpuconformError, ImportError) as error:
        send(Aborted("device", str(error)))
        return
    slices: dict[str, list[str]] = {}
    for index in range(listing.devices):
        try:
            device = driver.open_device(index)
            send(_describe(device, index, probe))
        except GpuconformError as error:
            send(Aborted("device", f"device {index}: {error}"))
            continue
        if device.identity.partition and not slices:
            slices = _ask_telemetry(device, "slices") or {}
    mapped = (each.path for each in psutil.Process().memory_maps())
    send(Surveyed(list(listing.notes), slices, sorted(path for path in mapped if ".so" in path)))


def _describe(device: "Device", index: int, probe: Probe) -> Answer:
    if probe.try_building and (answer := _try_compiler(device, probe.macros)):
        return answer
    description: dict[str, Any] = dataclasses.asdict(device.description)
    info = DeviceInfo(
        id="",
        **dataclasses.asdict(device.identity),
        simulator=device.is_simulator,
        description={name: value for name, value in description.items() if value is not None},
        readable=device.description.to_map(),
        capabilities=sorted(device.capabilities),
        queries=device.queries(),
        toolchain=device.toolchain(),
        machine=_ask_telemetry(device, "facts", device.identity) or {},
        in_use=_ask_telemetry(device, "other_use", device.identity),
    )
    return Described(index, info, _ask_telemetry(device, "clients", device.identity))


def _try_compiler(device: Any, macros: list[str]) -> Predefined | Unbuildable | None:
    from gpuconform.runner.discovery import compiler_probe

    try:
        if macros:
            return Predefined(compiler_probe.predefined(device, macros))
        compiler_probe.require_wide_math(device)
    except GpuconformError as error:
        return Unbuildable(str(error))
    return None


def _ask_telemetry(device: "Device", name: str, *arguments: object) -> Any:
    """Call a function of the backend's telemetry module, if it has both."""
    module = device.backend.telemetry
    function = module and getattr(import_module(module), name, None)
    return function(*arguments) if function else None


if __name__ == "__main__":
    serve(Probe, survey)
