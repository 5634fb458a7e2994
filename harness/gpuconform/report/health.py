"""What a judgement of machines against their peers and their floors consists of."""

from msgspec import Struct

from gpuconform.report.verdict import RunnerVerdict, Verdict


class Lag(Struct, kw_only=True):
    """A benchmark in which a device is clearly slower than its peers."""

    runner: str
    device: str
    benchmark: str
    ratio: float
    """Its time over the peers' median."""
    value: float
    typical: float
    """The peers' median. Like ``value``, it is in ``unit``."""
    unit: str
    peers: str
    """Who they are, such as ``the 7 other devices of its machine``."""


class BenchmarkRange(Struct, kw_only=True):
    """One benchmark over the devices of a model that solved the same problem."""

    id: str
    unit: str
    slowest: float
    median: float
    fastest: float
    devices: int


class ModelHealth(Struct, kw_only=True):
    model: str
    backend: str
    partition: str | None
    drivers: list[str]
    runners: int
    devices: int
    judged: int
    """How many of the devices had peers or a floor to be held to."""
    benchmarks: list[BenchmarkRange]


class HealthVerdict(Verdict, kw_only=True):
    """GO means healthy, and NO-GO that some device is not."""

    runners: list[RunnerVerdict]
    """Worst first, as are the lags."""
    lags: list[Lag]
    models: list[ModelHealth]
