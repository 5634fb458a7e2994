"""What a run stores. Within one format, fields may be added with a default, but never changed."""

import signal
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct, field

from gpuconform import areas

FORMAT = 1

_FIRST_AREAS = (
    "loading",
    "description",
    "launch",
    "arguments",
    "gemm",
    "rnn",
    "numerics",
    "integers",
    "memory",
    "concurrency",
    "stability",
    "custom",
    "benchmarks",
)
"""Those of the runs that do not list the suite's areas."""

AREAS = tuple(areas.declared())

Outcome = Literal["pass", "fail", "crash", "timeout", "skip", "error"]
ProfileName = Literal["smoke", "standard", "full"]
Recurrence = Literal["steady", "intermittent"]
FAILING: frozenset[Outcome] = frozenset({"fail", "crash", "timeout"})


class Missing(StrEnum):
    """What a skipped check may lack other than a capability of the device."""

    FREE_MEMORY = "free-memory"
    QUIRK = "quirk"
    ASYNCHRONY = "asynchrony"
    SECOND_GPU = "second-gpu"
    MORE_GPUS = "more-gpus"
    FIRST_PLACE = "first-place"
    NCCL = "NCCL"


MISSING_IN_WORDS: dict[str, str] = {
    Missing.FREE_MEMORY: "free memory",
    Missing.QUIRK: "a driver that can run it",
    Missing.ASYNCHRONY: "asynchronous launches, which a variable has switched off",
    Missing.SECOND_GPU: "a second selected GPU that is whole, idle and in the default compute mode",
    Missing.MORE_GPUS: "enough selected GPUs for this distance",
    Missing.FIRST_PLACE: "the first place among the selected GPUs, from which collectives are run",
}
OF_THE_SET_UP = frozenset(Missing) - {Missing.QUIRK}
"""What a check may lack through no fault of the driver."""


def in_words(missing: str) -> str:
    return MISSING_IN_WORDS.get(missing, missing)


class Record(Struct, kw_only=True, omit_defaults=True):
    """A stored object, which leaves out the fields that hold their defaults."""


class Extent(Record, kw_only=True):
    """How widely a comparison failed."""

    wrong: int
    total: int

    @property
    def share(self) -> float:
        return self.wrong / max(self.total, 1)


class Signature(Record, kw_only=True):
    """How a check failed, so that a worse failure cannot hide behind an old one."""

    kind: str
    """Such as ``wrong-value``, ``inaccurate``, ``accepted``, ``wrong-status`` or ``signal``."""
    status: str | None = None
    """The driver's status, or the signal, by name."""
    worst_error: float | None = None
    """The largest error, as a multiple of what is allowed."""
    extent: Extent | None = None
    cause: str | None = None
    """The construct without which the failing program is right."""

    @property
    def ended_process(self) -> bool:
        """Also true of a generated program, whose kind is always ``miscompiled``."""
        return self.status == "timeout" or self.status in signal.Signals.__members__


class Examples(Record, kw_only=True):
    """The generated inputs that a check saw, up to its first failure."""

    count: int
    digest: str
    trail: list[str] = field(default_factory=list)
    """The digest after 1, 2, 4, 8… examples, to compare with a side that stopped early."""


class SubCase(Record, kw_only=True):
    """A named part of a check that did not pass. Its fields mean what a ``CheckResult``'s do."""

    name: str
    """Empty for a failure of the check outside any sub-case."""
    outcome: Outcome
    message: str
    signature: Signature | None = None
    counterexample: dict[str, Any] | None = None
    expected: str | None = None
    actual: str | None = None
    missing: str | None = None
    recurrence: Recurrence | None = None
    varies: bool = False
    known_issue: str | None = None


class StoredOutput(Record, kw_only=True):
    """How a gate compares an artifact with the baseline's artifact of the same name."""

    sub_case: str
    """The sub-case in which the run made that comparison, with the baselines that it was given."""
    dtype: str
    """A NumPy name, or ``json`` for a result of a command. Empty where the run did not store it."""
    rtol: float = 0.0
    atol: float = 0.0


class CheckResult(Record, kw_only=True):
    """If sub-cases failed, the outcome and its evidence are those of the first."""

    id: str
    area: str
    outcome: Outcome
    message: str
    revision: int = 1
    clause: str = ""
    seconds: float = 0.0
    signature: Signature | None = None
    counterexample: dict[str, Any] | None = None
    """The smallest failing input by argument name, encoded by ``report.values``."""
    expected: str | None = None
    actual: str | None = None
    stderr: str = ""
    missing: str | None = None
    """For want of what the check was skipped: a capability, or a ``Missing``."""
    recurrence: Recurrence | None = None
    """Whether the failure came back in a fresh process."""
    varies: bool = False
    """Whether it came back with another extent, as races and garbage do."""
    known_issue: str | None = None
    """The reason given by the known issue or waiver that covers this failure."""
    examples: Examples | None = None
    observations: dict[str, Any] = field(default_factory=dict)
    """Behaviour that the standard leaves open: compared between runs, but failing none."""
    error_shares: dict[str, float] = field(default_factory=dict)
    """The largest share of an error bound that was used; the rest is headroom."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Hashes of outputs on fixed inputs."""
    artifacts: dict[str, str] = field(default_factory=dict)
    """Names, and the SHA-256 under which each is stored in ``artifacts/``."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the reader that are never judged, such as the solution that was chosen."""
    outputs: dict[str, StoredOutput] = field(default_factory=dict)
    """The artifacts that must agree with the baseline's, by name."""
    timed: bool = False
    """Whether the check is a benchmark."""
    invalid_input: bool = False
    """Whether the check gives the driver calls that no right program makes."""
    sub_case: str | None = None
    """The sub-case that the outcome belongs to."""
    sub_cases: list[SubCase] = field(default_factory=list)
    """Those that did not pass, in the order in which they ran."""
    passed_sub_cases: list[str] = field(default_factory=list)
    """The names of the others. They are stored beside ``sub_cases``, and for users' commands."""
    inputs: dict[str, str] = field(default_factory=dict)
    """For a user's check: the hash of each script, header and expected value that it rests on."""

    @property
    def ending(self) -> Outcome:
        """The outcome, but a crash or a timeout where that befell a process of the check's own."""
        if self.outcome == "fail" and self.signature and self.signature.ended_process:
            return "timeout" if self.signature.status == "timeout" else "crash"
        return self.outcome

    @property
    def is_command(self) -> bool:
        return self.id.startswith("custom.command[")

    @property
    def is_users(self) -> bool:
        return self.area == "custom" and not self.id.startswith("custom.example[")


class Benchmark(Record, kw_only=True):
    id: str
    unit: str
    samples: list[list[float]]
    """Seconds per operation: one list for each fresh process."""
    controls: list[float] = field(default_factory=list)
    """For each process, the seconds that a fixed loop on the host took around the fastest samples.
    It does not touch the driver, so it shows how fast the machine itself was."""
    revision: int = 1
    primary: bool = False
    """Whether the gate judges it."""
    clock: Literal["device", "host", "cpu"] = "host"
    parameters: dict[str, Any] = field(default_factory=dict)
    work: float | None = None
    """What one operation does: ``work / seconds`` is a rate in ``unit``. Without it, the figure
    is a duration, and ``unit`` is ``s``, ``ms`` or ``us``."""
    peak: float | None = None
    """The device's nominal rate in ``unit``, where that is known."""
    command: str | None = None
    """For a metric of a user's command: the id of its check, with which its own id begins."""
    calls: int = 1
    """How many calls of a short operation the first process timed at once."""
    turns: list[str] = field(default_factory=list)
    """From ``ab``: for each process, a name that it shares with its pair in the other run."""

    @property
    def is_size(self) -> bool:
        """Whether the samples are amounts of memory, in MiB, and no times."""
        return self.unit == "MiB" and self.work is None and not self.command

    @property
    def check_id(self) -> str:
        return self.command or self.id


class Telemetry(Record, kw_only=True):
    """The state of the machine and the device around one benchmark process."""

    foreign_cpu_share: float | None = None
    """The share of the cores' time that went to other work meanwhile, from 0 to 1."""
    load_average: float | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_c: int | None = None
    throttling: list[str] = field(default_factory=list)
    """Reasons, such as ``thermal``; ``power-cap`` is normal under our own load."""
    ecc_corrected: int | None = None
    """New during this process, as are ``ecc_uncorrected`` and ``xid_errors``."""
    ecc_uncorrected: int | None = None
    xid_errors: list[int] = field(default_factory=list)
    other_processes: int | None = None
    throttled_shares: dict[str, float] = field(default_factory=dict)
    """The share of the time that each reason held, where the GPU keeps cumulative counters."""
    pcie_generation: int | None = None
    """That of the link just after the load. An idle link steps down."""
    pcie_width: int | None = None


class HardwareEvent(Record, kw_only=True):
    """An error that a GPU logged during the run."""

    kind: Literal["xid", "ecc-corrected", "ecc-uncorrected"]
    number: int
    """The Xid, or how many ECC errors were new."""
    check: str | None = None
    """The check that the device had last begun."""


class DeviceInfo(Record, kw_only=True):
    id: str
    backend: str
    name: str
    driver_version: str
    family: str
    kind: Literal["gpu", "cpu", "accelerator"]
    model: str
    position: int = 0
    """Among the devices of the same backend, family and kind."""
    driver_details: dict[str, str] = field(default_factory=dict)
    uuid: str | None = None
    pci_address: str | None = None
    partition: str | None = None
    simulator: bool = False
    description: dict[str, Any] = field(default_factory=dict)
    """The known fields of ``DeviceDescription``."""
    readable: dict[str, str] = field(default_factory=dict)
    """The description's readable map."""
    capabilities: list[str] = field(default_factory=list)
    queries: dict[str, Any] = field(default_factory=dict)
    toolchain: dict[str, str] = field(default_factory=dict)
    """Versions of CuPy, NVRTC and cuBLAS, where the device uses them."""
    machine: dict[str, str] = field(default_factory=dict)
    """The GPU's firmware, settings and links, as NVML or sysfs gave them before the run."""
    in_use: str | None = None
    """What showed that another program was using the GPU before the run."""


class DeviceReport(Record, kw_only=True):
    """``devices/<id>.json``."""

    format: int
    complete: bool
    device: DeviceInfo
    checks: list[CheckResult]
    benchmarks: list[Benchmark]
    run_id: str = ""
    died: str | None = None
    """Why the device was given up on. Its remaining checks have no result."""
    telemetry: list[Telemetry] = field(default_factory=list)
    baselines: list[tuple[str, str]] = field(default_factory=list)
    """The folder of each baseline that the checks read, and the device's id there."""
    events: list[HardwareEvent] = field(default_factory=list)


class Selection(Record, kw_only=True):
    """What the user asked to be run. Empty means everything."""

    devices: list[str] = field(default_factory=list)
    areas: list[str] = field(default_factory=list)
    keyword: str = ""
    disruptive: bool = False
    workload: str | None = None
    """The SHA-256 of the problems chosen from the workload."""
    custom: list[str] = field(default_factory=list)
    """The names of the custom manifests and test files."""


class DiscoveryFailure(Record, kw_only=True):
    backend: str
    driver: str
    message: str


class Note(Record, kw_only=True):
    message: str
    prominent: bool = False


class Environment(Record, kw_only=True):
    system: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """Only those on the allow-list of variables that affect drivers."""
    limits: dict[str, str] = field(default_factory=dict)
    """The process's resource limits, and whether its temporary folder may hold programs."""


class Fault(Record, kw_only=True):
    """A reason for which a gate said NO-GO. Its fields mean what a ``Reason``'s do."""

    code: str
    message: str
    device: str | None = None
    subject: str | None = None
    factor: float | None = None
    accepted: str | None = None
    """In a baseline of the store: who accepted it, when and why."""
    sub_cases: list[str] = field(default_factory=list)


class Acceptance(Record, kw_only=True):
    """What ``accept`` adds to the store's copy of a run."""

    by: str
    at: str
    reason: str = ""
    serials: list[str] = field(default_factory=list)
    """Those of the run's GPUs, which tell apart the machines that share a name."""
    faults: list[Fault] = field(default_factory=list)
    """Its own, and those of earlier baselines that it still has."""


class RecordedVerdict(Record, kw_only=True):
    """The verdict that a run exited with."""

    decision: str
    """``GO``, ``NO-GO`` or ``INCONCLUSIVE``. With no baseline, GO is a pass."""
    headline: str
    baselines: list[str] = field(default_factory=list)
    """The ids of the runs that it was gated against."""
    faults: list[Fault] = field(default_factory=list)
    """What made that gate NO-GO. A later gate against this run does not excuse them."""


class Given(Record, kw_only=True):
    """Options that a later run or a replay takes over. Paths are absolute."""

    custom: list[str] = field(default_factory=list)
    workload: str | None = None
    timeout: float | None = None


class RunInfo(Record, kw_only=True):
    """``run.json``: written before the first check, and again at the end."""

    format: int
    complete: bool
    run_id: str
    version: str
    runner: str
    started: str
    profile: ProfileName
    seed: int
    selection: Selection
    expected_devices: list[str]
    expected_checks: dict[str, list[str]]
    """Check ids by backend."""
    finished: str | None = None
    interruption: str | None = None
    """Why the run stopped early, where it could still say so."""
    discovery_failures: list[DiscoveryFailure] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)
    """Each ``--require`` and ``--expect-driver`` that did not hold."""
    notes: list[Note] = field(default_factory=list)
    environment: Environment = field(default_factory=Environment)
    suite_areas: list[str] = field(default_factory=lambda: list(_FIRST_AREAS))
    """Every area that the suite had, selected or not."""
    verdict: RecordedVerdict | None = None
    soak: float | None = None
    """In minutes. A soak adds one check, so a baseline need not have had one."""
    given: Given = field(default_factory=Given)
    seal: str = ""
    """Shows to the user who made the run, on that machine, that it is their own."""
    accepted: Acceptance | None = None
    remeasures: str | None = None
    """The id of the run of which this is a copy, with some benchmarks measured again."""
