"""Asking one driver for its devices, in processes of its own."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.process.child import Child, Exited, Stop, TimedOut
from gpuconform.process.serving import Aborted
from gpuconform.report.identity import EMBEDDED_FAMILY
from gpuconform.report.model import DeviceInfo, DiscoveryFailure, Note
from gpuconform.report.text import clipped
from gpuconform.runner import embedded, visibility
from gpuconform.runner.budget import most_workers
from gpuconform.runner.discovery import probe
from gpuconform.runner.environment import child_environment
from gpuconform.runner.job import Target
from gpuconform.target import backend_named, icd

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
        if self.other_clients or self.info.in_use:
            count = self.other_clients or "unlisted"
            raise InputError(
                f"--disruptive is refused: {self.info.id} has {count} other clients, "
                "whose work a deliberate fault could end"
            )


@dataclass
class Discovery:
    devices: list[Found] = field(default_factory=list)
    failures: list[DiscoveryFailure] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    fallback_failed: bool = False
    """Whether the embedded PoCL was wanted, and cannot build kernels."""
    libraries: list[str] = field(default_factory=list)
    """Of a single driver's answer: what its process loaded."""

    def extend(self, other: "Discovery") -> None:
        self.devices += other.devices
        self.failures += other.failures
        self.notes += other.notes
        self.fallback_failed |= other.fallback_failed


@dataclass(frozen=True)
class Prober:
    """How each driver is asked for its devices."""

    seconds: float = 120
    stop: Stop = field(default_factory=Stop)
    workers: int = field(default_factory=most_workers)

    def ask(self, backend: Backend, driver: str) -> Discovery:
        target = Target(backend=backend, variables=backend_named(backend).selecting(driver))
        if icd.is_embedded(driver):
            return self._ask_embedded(target, driver)
        request = probe.Probe(backend)
        answers = self._answers(target, request, self.seconds)
        result = _collect(answers, target, driver)
        if any(found.info.partition for found in result.devices) and not result.failures:
            known = next(a.slices for a in answers if isinstance(a, probe.Surveyed))
            self._ask_slices(result, visibility.allotted(known, os.environ), target, driver)
        return result

    def narrow(self, devices: Sequence[Found]) -> None:
        """Give each target the variables that hide its neighbours, where a trial shows they do."""

        def attempt(found: Found) -> None:
            if not (narrowing := visibility.proposed(found.target, found.info)):
                return
            trial = visibility.narrowed(replace(found.target, narrowing=narrowing))
            answers = self._answers(trial, probe.Probe(trial.backend), self.seconds)
            seen = [_marks(a.device) for a in answers if isinstance(a, probe.Described)]
            if seen == [_marks(found.info)]:
                found.target.narrowing = narrowing

        with ThreadPoolExecutor(self.workers) as pool:
            list(pool.map(attempt, devices))

    def _ask_slices(self, result: Discovery, names: list[str], target: Target, driver: str) -> None:
        """Under MIG a process sees one slice, and no whole GPU beside it. Ask for each by name."""

        def ask(name: str) -> Discovery:
            own = replace(target, variables=target.variables | {visibility.CUDA_VARIABLE: name})
            request = probe.Probe(target.backend)
            return _collect(self._answers(own, request, self.seconds), own, f"{driver} on {name}")

        at_first, result.devices = result.devices, []
        with ThreadPoolExecutor(self.workers) as pool:
            for name, answer in zip(names, pool.map(ask, names), strict=True):
                result.extend(answer)
                if not (answer.devices or answer.failures):
                    message = f"{name} was not tested: {driver} does not list it."
                    result.notes.append(Note(message=message, prominent=True))
        named = [_marks(found.info) for found in result.devices]
        result.devices += [found for found in at_first if _marks(found.info) not in named]
        if visibility.may_hide_slices(names):
            message = (
                "MIG is on, and there may be slices that were not tested: "
                f"name each by its UUID in {visibility.CUDA_VARIABLE}."
            )
            result.notes.append(Note(message=message, prominent=True))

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


def _marks(device: DeviceInfo) -> tuple[str | None, ...]:
    return device.name, device.uuid, device.pci_address


def _collect(answers: list[probe.Answer], target: Target, driver: str) -> Discovery:
    result = Discovery()
    for answer in answers:
        match answer:
            case probe.Described(index, info, clients):
                own = replace(target, index=index, numa_node=info.description.get("numa_node"))
                result.devices.append(Found(info, own, clients))
            case probe.Unbuildable(message) | Aborted(_, message):
                failure = DiscoveryFailure(backend=target.backend, driver=driver, message=message)
                result.failures.append(failure)
            case probe.Surveyed(notes, _, libraries):
                result.libraries = libraries
                result.notes += [Note(message=f"{driver}: {note}") for note in notes]
    return result
