"""What the runner asks of a worker, and what the worker answers."""

from typing import Any, Literal

from msgspec import Struct, field

from gpuconform.areas import reading
from gpuconform.device.identity import Backend
from gpuconform.process.serving import Aborted
from gpuconform.report.model import (
    FAILING,
    Benchmark,
    CheckResult,
    DeviceInfo,
    ProfileName,
    SubCase,
    Telemetry,
)
from gpuconform.runner.options import RunOptions

EVERY_CALL = 2**62
"""As a number of calls of a sub-case to pass over."""
UNUSED_INPUT = "why the stored input was not used"
"""A key of a replay's details."""


class Target(Struct, kw_only=True):
    """How a process reaches one device."""

    backend: Backend
    index: int = 0
    variables: dict[str, str] = field(default_factory=dict)
    """What selects this device's driver alone."""
    kernel_library: str | None = None
    """For the embedded PoCL: the library of built-in functions that suits its compiler."""
    peer: int | None = None
    """The index of another selected device of this driver, for checks that need two."""
    peers: list[int] = field(default_factory=list)
    """The indices of all its other selected GPUs. Only a check that is marked ``alone`` has any."""
    narrowing: dict[str, str] = field(default_factory=dict)
    """What hides the driver's other devices, so that this one has the index 0."""
    numa_node: int | None = None
    baselines: list[tuple[str, str]] = field(default_factory=list)
    """Each baseline's folder, and the id that this device has there."""
    device_id: str = ""
    """Its key among a ``Setting``'s devices."""
    info: DeviceInfo | None = None
    """What discovery found, for a worker that runs checks."""
    helpers: int = 1
    """How many further processes the worker may share its work with."""
    has_twin: bool = False
    """Whether the run has another device of this backend and kind, which gets the same inputs."""
    queue_seconds: float = 0
    """For how long a new context may have to wait for those of the run's other processes."""
    setting: "Setting | None" = None
    """Given to a worker where there are ``custom`` paths."""

    @property
    def runs_plain_tests(self) -> bool:
        """A user's plain test may well need a device, and on the host it is shown none."""
        devices = self.setting.devices.values() if self.setting else ()
        return self.backend != "host" or all(info.backend == "host" for _, info in devices)


class Setting(Struct):
    """What a user's workload needs of the run around it, which a worker's own process hides."""

    devices: dict[str, tuple[Target, DeviceInfo]]
    variables: dict[str, str | None]
    """The user's values of the variables that a worker may have others for."""
    cores: list[int]


class Repeat(Struct, kw_only=True, frozen=True):
    """What makes a worker repeat failures. The tables are by check id."""

    inputs: dict[str, dict[str, Any]] = {}
    """Stored ones, to use in place of generated ones."""
    sub_cases: dict[str, list[str]] = {}
    """Those whose failure the check is run again for."""
    skipped: dict[str, dict[str, int]] = {}
    """How many calls of each sub-case not to make."""
    only_sub_case: str | None = None
    script: str | None = None
    """Where to write a failure's driver calls as a standalone script."""


FIRST_TIME = Repeat()


class Job(Struct, kw_only=True):
    mode: Literal["list", "run"]
    target: Target
    options: RunOptions
    areas: list[str]
    checks: list[str] = []
    """The ids to run, in this order."""
    listed: "list[Planned]" = []
    """Our checks as the listing found them, which spares a worker the rest of their areas."""
    shipped: bool = True
    """Whether the checks are ours, or the user's. No process has both, so that a user's
    conftest.py cannot alter ours."""
    timed: bool = False
    """Whether there are benchmarks among the checks, so that telemetry is wanted."""
    repeat: Repeat = FIRST_TIME
    waits_before: str | None = None
    """The check before which the worker reports its telemetry, and waits for a ``True``."""
    has_sequel: bool = False
    """Whether the worker then waits for a job on another device of its driver."""

    @property
    def runs_users_code(self) -> bool:
        """Manifests are run by checks of ours."""
        has_manifests = self.options.custom and not set(self.areas).isdisjoint(reading("custom"))
        return not self.shipped or bool(has_manifests and self.mode == "run")

    @property
    def sources(self) -> list[str]:
        """The files or folders of the suite that hold our checks."""
        return list(dict.fromkeys(check.file for check in self.listed)) or self.areas


class Planned(Struct):
    id: str
    area: str
    clause: str
    revision: int
    primary: bool
    alone: bool = False
    timed: bool = False
    shipped: bool = True
    of_library: bool = False
    """Whether it checks gpuconform's own library, for whose faults no device is to blame."""
    invalid_input: bool = False
    command: bool = False
    """Whether it runs a user's program, so that its worker must not hold the device."""
    repeats: int | None = None
    """The number of processes that the user asked for."""
    timeout: float | None = None
    """In place of the run's."""
    profile: ProfileName = "smoke"
    """The shallowest that has it."""
    file: str = ""
    """Within the suite, if it is ours."""

    def result(self, **fields: Any) -> CheckResult:
        if self.of_library and fields["outcome"] in FAILING:
            fields["outcome"] = "error"
        facts: dict[str, Any] = {"clause": self.clause, "revision": self.revision}
        facts["invalid_input"] = self.invalid_input
        return CheckResult(id=self.id, area=self.area, timed=self.timed, **facts, **fields)


class Listed(Struct, tag=True):
    checks: list[Planned]


class Ready(Struct, tag=True):
    """The device is open, and answers."""

    uuid: str | None
    name: str


class Attempt(Struct, tag=True):
    """An example that is about to reach the driver, or one that has just drawn more."""

    arguments: dict[str, Any]
    extends: bool = False


class Failed(Struct, tag=True):
    """The smallest failure so far, which stands if the worker dies while shrinking."""

    result: CheckResult


class Entered(Struct, tag=True):
    """A sub-case begins."""

    name: str


class Left(Struct, tag=True):
    """The sub-case has ended."""

    failure: SubCase | None = None
    last: bool = False
    """It left a sticky error, so this worker runs nothing more."""


class Finished(Struct, tag=True):
    result: CheckResult
    benchmark: Benchmark | list[Benchmark] | None = None
    """A command has one for each metric."""
    last: bool = False
    """The check left a sticky error, so this worker runs nothing more."""


class Measured(Struct, tag=True):
    telemetry: Telemetry


Event = Listed | Ready | Attempt | Failed | Entered | Left | Finished | Measured | Aborted
