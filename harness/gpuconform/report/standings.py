"""What a comparison comes to, which is also its JSON. Devices are given by their numbers."""

from msgspec import Struct

from gpuconform.report.model import FORMAT
from gpuconform.report.verdict import Harm


class RelativeSpeed(Struct, kw_only=True):
    ratio: float
    """How many times as fast as the reference device: a geometric mean."""
    benchmarks: int
    same_size: bool
    """False if no problem had the same size on both, so that rates were compared instead."""


class Measured(Struct, kw_only=True):
    value: float
    unit: str
    speed: float | None
    """How many times as fast as the reference device, if that solved the same problem."""


class Standing(Struct, kw_only=True):
    number: int
    label: str
    id: str
    name: str
    model: str
    backend: str
    driver: str
    runner: str
    folder: str
    checks: dict[str, int]
    """How many passed, failed, failed as known issues, and so on."""
    overall: float | None
    """The geometric mean over the categories, if it shares most of the reference's."""
    categories: dict[str, RelativeSpeed]
    benchmarks: dict[str, Measured]
    harms: dict[Harm, int] = {}
    """How many of its failed checks, known or not, do each harm. The worst is first."""
    disturbed: list[str] = []
    """What disturbed its benchmarks."""


class FailedCheck(Struct, kw_only=True):
    id: str
    fails_on: list[int]
    passes_on: list[int]
    """A device that skipped it, or did not run it, is on neither list."""
    known: bool
    """Whether every one of the failures is a known issue."""
    message: str
    harm: Harm = Harm.WRONG_RESULTS


class Capability(Struct, kw_only=True):
    name: str
    present_on: list[int]
    absent_on: list[int]


class OddOne(Struct, kw_only=True):
    device: int
    reasons: list[str]


class Regression(Struct, kw_only=True):
    """The driver version at which a check broke, or a benchmark slowed down."""

    kind: str
    """``check`` or ``benchmark``."""
    id: str
    runner: str
    device: str
    last_good: str
    first_bad: str
    detail: str
    fixed_in: str | None = None
    confirmed: bool = True
    """False for a slowdown that rests on one process, or on a busy or throttled run."""
    sub_cases: list[str] = []
    """Those that broke, if the check had failed already."""


class Standings(Struct, kw_only=True):
    format: int = FORMAT
    against: int
    devices: list[Standing]
    failures: list[FailedCheck]
    """New ones first; then by harm, and those that another device passes first."""
    capabilities: list[Capability]
    """Those that differ."""
    odd_one_out: OddOne | None
    history: list[Regression]
    """What is still bad comes first."""
    ranking: list[int] = []
    """The devices, the least harmful first."""
