"""Finding every device, with each driver in a process of its own."""

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from gpuconform.device import pci
from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.report import selection
from gpuconform.report.identity import EMBEDDED_FAMILY, hardware_names
from gpuconform.report.model import DeviceInfo, DiscoveryFailure, Note
from gpuconform.report.text import clipped
from gpuconform.runner import embedded, nvidia, probe
from gpuconform.runner.environment import child_environment
from gpuconform.runner.job import Aborted, Target
from gpuconform.runner.process import Child, Exited, Stop, TimedOut
from gpuconform.target import backend_named, icd, registry

_EMBEDDED_SECONDS = 20
_EMBEDDED_FIX = (
    "Install a linker and libgcc (Debian: binutils and libgcc-dev), or a PoCL that knows this CPU "
    "(Debian: pocl-opencl-icd; conda-forge: pocl-cpu)"
)


@dataclass
class Found:
    info: DeviceInfo
    target: Target
    other_clients: int | None = None

    def require_sole_client(self) -> None:
        if self.other_clients is None and self.info.family == "nvidia":
            raise InputError(f"--disruptive is refused: NVML cannot tell who uses {self.info.id}")
        if self.other_clients:
            raise InputError(
                f"--disruptive is refused: {self.info.id} has {self.other_clients} other clients, "
                "whose work a deliberate fault could end"
            )


@dataclass
class Discovery:
    devices: list[Found] = field(default_factory=list)
    failures: list[DiscoveryFailure] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    fallback_failed: bool = False
    """Whether the embedded PoCL was wanted, and cannot build kernels."""

    def extend(self, other: "Discovery") -> None:
        self.devices += other.devices
        self.failures += other.failures
        self.notes += other.notes
        self.fallback_failed |= other.fallback_failed


@dataclass(frozen=True)
class Prober:
    """How each driver is asked for its devices."""

    seconds: float = 120
    count_clients: bool = False
    stop: Stop = field(default_factory=Stop)

    def ask(self, backend: Backend, driver: str) -> Discovery:
        target = Target(backend=backend, variables=backend_named(backend).selecting(driver))
        if icd.is_embedded(driver):
            return self._ask_embedded(target, driver)
        request = probe.Probe(backend, count_clients=self.count_clients)
        return _collect(self._answers(target, request, self.seconds), target, driver)

    def _ask_embedded(self, target: Target, driver: str) -> Discovery:
        """Choose a kernel library and try it. Our own fallback failing is a note, not a failure."""
        seconds = min(self.seconds, _EMBEDDED_SECONDS)
        request = probe.Probe(target.backend, True, macros=list(embedded.LIBRARIES.values()))
        answers = self._answers(target, request, seconds)
        if isinstance(answers[0], probe.Predefined):
            target.kernel_library = embedded.library_for(answers[0].macros)
            answers = self._answers(target, probe.Probe(target.backend, True), seconds)
        result = _collect(answers, target, driver)
        if result.failures:
            problem = clipped(result.failures[0].message, 400)
            message = f"The embedded PoCL cannot build kernels here. {_EMBEDDED_FIX}. {problem}"
            return Discovery(notes=[Note(message=message, prominent=True)], fallback_failed=True)
        for found in result.devices:
            # Its own family: it must never stand in for a system PoCL that has vanished.
            found.info.family = EMBEDDED_FAMILY
        message = f"The embedded PoCL uses its kernel library {target.kernel_library}."
        result.notes.append(Note(message=message))
        return result

    def _answers(self, target: Target, request: probe.Probe, seconds: float) -> list[probe.Answer]:
        """Return what a child process answers. If it ends early, the last answer says how."""
        answers: list[probe.Answer] = []
        with tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch:
            environment = child_environment(target, Path(scratch))
            with Child(probe.__name__, request, probe.Answer, environment, self.stop) as child:
                while not isinstance(answer := child.receive(seconds), Exited | TimedOut):
                    answers.append(answer)
                    if isinstance(answer, probe.Surveyed):
                        return answers
                if not any(isinstance(earlier, Aborted) for earlier in answers):
                    message = f"the process that loaded it {answer}\n{child.take_stderr()}"
                    answers.append(Aborted("device", message.strip()))
        return answers


def _collect(answers: list[probe.Answer], target: Target, driver: str) -> Discovery:
    result = Discovery()
    for answer in answers:
        match answer:
            case probe.Described(index, info, clients):
                result.devices.append(Found(info, replace(target, index=index), clients))
            case probe.Unbuildable(message) | Aborted(_, message):
                failure = DiscoveryFailure(backend=target.backend, driver=driver, message=message)
                result.failures.append(failure)
            case probe.Surveyed(notes):
                result.notes += [Note(message=f"{driver}: {note}") for note in notes]
    return result


def discover(selectors: Sequence[str] = (), prober: Prober | None = None) -> Discovery:
    """Return the selected devices, and the failures and notes that bear on the selection."""
    wanted = {backend for selector in selectors for backend in selection.backends_of(selector)}
    everything = _ask_drivers(wanted or set(selection.BACKENDS), prober or Prober())
    _name_devices([found.info for found in everything.devices])
    result = _select(everything, selectors)
    introduce_peers([found.target for found in result.devices if found.info.backend == "cuda"])
    result.notes += _untested_gpus([found.info for found in result.devices])
    return result


def introduce_peers(targets: Sequence[Target]) -> None:
    """Give each target the next one as its peer, in a ring."""
    for target, following in zip(targets, [*targets[1:], *targets[:1]], strict=True):
        target.peer = None if following is target else following.index


def discover_one(selector: str | None) -> Found:
    """Return the first device that matches, for work that takes a single one."""
    result = discover([selector] if selector else [])
    if not result.devices:
        raise InputError("; ".join(f"{f.driver}: {f.message}" for f in result.failures))
    return result.devices[0]


def _ask_drivers(backends: set[Backend], prober: Prober) -> Discovery:
    records = [record for record in registry().values() if record.name in backends]
    drivers = [(record.name, driver) for record in records for driver in record.drivers()]
    result = Discovery()
    # Counting a GPU's clients must not count our own other probes.
    with ThreadPoolExecutor(1 if prober.count_clients else None) as pool:
        for answer in pool.map(lambda driver: prober.ask(*driver), drivers):
            result.extend(answer)
    served = {found.info.backend for found in result.devices}
    if "opencl" in backends and served <= {"host"} and not icd.names_one_driver():
        if fallback := icd.embedded_driver():
            result.extend(prober.ask("opencl", fallback))
        else:
            result.notes.append(Note(message="There is no OpenCL device: install a driver."))
    if "cuda" in backends and not any(failure.backend == "cuda" for failure in result.failures):
        result.failures += _silent_nvidia_nodes([found.info for found in result.devices])
    result.devices.sort(key=lambda found: selection.BACKENDS.index(found.info.backend))
    return result


def _silent_nvidia_nodes(devices: list[DeviceInfo]) -> list[DiscoveryFailure]:
    """Report GPUs that this process may use, but that CUDA does not list."""
    nodes = nvidia.accessible_device_nodes()
    listed = len({hardware_names(device)[0] for device in devices if device.backend == "cuda"})
    excluded = nvidia.restricted_by_variables if listed else nvidia.hidden_by_variables
    if listed >= len(nodes) or excluded(os.environ):
        return []
    message = (
        f"CUDA lists {listed} of the {len(nodes)} GPUs with an accessible node "
        f"({', '.join(map(str, nodes))}): see the kernel log, or set CUDA_VISIBLE_DEVICES"
    )
    return [DiscoveryFailure(backend="cuda", driver="libcuda", message=message)]


def _name_devices(devices: list[DeviceInfo]) -> None:
    """Give each a position, and an id that does not depend on which other GPUs are visible."""
    positions: Counter[tuple[str, ...]] = Counter()
    stems: Counter[str] = Counter()
    for device in devices:
        group = (device.backend, device.family, device.kind)
        device.position = positions[group]
        positions[group] += 1
        stem = _id_stem(device)
        stems[stem] += 1
        device.id = stem if stems[stem] == 1 else f"{stem}-{stems[stem]}"


def _id_stem(device: DeviceInfo) -> str:
    if device.backend == "host":
        return "host"
    one_family = backend_named(device.backend).one_family
    prefix = device.backend if one_family else f"{device.backend}-{device.family}"
    if device.kind != "cpu" and device.uuid:
        # Only NVIDIA's UUIDs are random; other vendors' identical GPUs share most digits.
        return f"{prefix}-{device.uuid[:8] if device.family == 'nvidia' else device.uuid}"
    if device.kind != "cpu" and device.pci_address:
        return f"{prefix}-{device.pci_address.replace(':', '-')}"
    return f"{prefix}-{device.kind}{device.position}"


def _select(everything: Discovery, selectors: Sequence[str]) -> Discovery:
    if not selectors:
        return everything
    chosen = [f for f in everything.devices if any(selection.matches(s, f.info) for s in selectors)]
    unmatched = [s for s in selectors if not any(selection.matches(s, f.info) for f in chosen)]
    # A broken driver matters unless it is certain to have held no selected device.
    open_ended = [s for s in selectors if selection.is_group(s) or s in unmatched]
    at_stake = {backend for selector in open_ended for backend in selection.backends_of(selector)}
    failures = [failure for failure in everything.failures if failure.backend in at_stake]
    seen = ", ".join(found.info.id for found in everything.devices) or "none"
    failures += [
        DiscoveryFailure(
            backend=selection.backends_of(selector)[0],
            driver=f"--device {selector}",
            message=f"no device matches (found: {seen})",
        )
        for selector in unmatched
    ]
    return Discovery(chosen, failures, everything.notes, everything.fallback_failed)


def _untested_gpus(tested: list[DeviceInfo]) -> list[Note]:
    addresses = {device.pci_address for device in tested}
    return [
        Note(message=f"The {gpu.vendor} GPU at {gpu.address} was not tested.", prominent=True)
        for gpu in pci.gpus_on_bus()
        if gpu.address not in addresses
    ]
