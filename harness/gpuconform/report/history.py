"""What ``history`` tells of a store's machines."""

from msgspec import Struct

from gpuconform.report.model import FORMAT, Acceptance


class InForce(Struct, kw_only=True):
    run_id: str
    started: str
    profile: str
    accepted: Acceptance


class DriverPeriod(Struct, kw_only=True):
    device: str
    driver: str
    first_run: str
    last_run: str
    decisions: dict[str, int]


class Flaky(Struct, kw_only=True):
    device: str
    driver: str
    check: str
    failures: int
    runs: int


class ChangePoint(Struct, kw_only=True):
    date: str
    ratio: float
    """The time after it over the time before."""
    driver: str | None
    """The driver that came with it, if one did."""


class Series(Struct, kw_only=True):
    device: str
    benchmark: str
    dates: list[str]
    seconds: list[float]
    change_points: list[ChangePoint]


class MachineHistory(Struct, kw_only=True):
    runner: str
    runs: int
    baselines: list[InForce]
    drivers: list[DriverPeriod]
    flaky: list[Flaky]
    benchmarks: list[Series]


class History(Struct, kw_only=True):
    format: int = FORMAT
    store: str
    machines: list[MachineHistory]
