"""What is known of a backend before its driver loads."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from gpuconform.device.identity import DeviceKind
from gpuconform.target.dialect import Dialect


class Refusals(NamedTuple):
    """The statuses that are right for invalid calls that every API has. None means any error."""

    unknown_kernel: tuple[int, ...] = ()
    oversized_group: tuple[int, ...] = ()
    oversized_allocation: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BackendRecord:
    name: str
    """A word without a dash, with which the ids of its devices begin."""
    package: str
    """It has the module ``driver``; and with a dialect, ``runtime`` and ``transcribe``."""
    dialect: Dialect | None = None
    """The language of its kernels, if it runs any."""
    kinds: tuple[DeviceKind, ...] = ("gpu", "cpu", "accelerator")
    runs_scripts: bool = True
    """Whether a script that was exported from its device can be tried there."""
    only_areas: Collection[str] = ()
    """If any are given, its devices have the checks of no other area."""
    drivers: Callable[[], Sequence[str]] = lambda: ["default"]
    """Lists the installed drivers, without loading any."""
    selecting: Callable[[str], dict[str, str]] = lambda _: {}
    """Gives the variables under which a process sees one of those drivers alone."""
    one_family: bool = False
    """Whether only one vendor implements it, so that ids need not name the driver's family."""
    bindings: Collection[str] = ()
    """The Python distributions through which its calls go."""
    statuses: type[IntEnum] | None = None
    status_prefix: str = ""
    sticky: Collection[int] = ()
    """The statuses after which every call of the process fails."""
    out_of_memory: Collection[int] = ()
    busy: Collection[int] = ()
    """The statuses with which a device that another process holds refuses a new context."""
    refusals: Refusals = Refusals()  # noqa: RUF009 - it is immutable
    telemetry: str | None = None
    """A module with the functions of ``gpuconform.backends.telemetry``."""
    timing: str | None = None
    """A module whose ``open_timing`` gives bare calls and a held queue. Without one, benchmarks go
    through the ordinary interface."""
    keeps_binaries: bool = False
    """Whether a driver promises to load the binaries of earlier drivers."""

    def has_status(self, status: int) -> bool:
        return any(status == member for member in self.statuses or ())

    def status_name(self, status: int) -> str:
        if self.statuses is None or not self.has_status(status):
            return f"status {status}"
        return self.status_prefix + self.statuses(status).name
