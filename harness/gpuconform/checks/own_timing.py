"""Recording what a user's test timed with pytest-benchmark's own ``benchmark`` fixture."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import pytest

from gpuconform.checks import evidence
from gpuconform.checks.measure import control
from gpuconform.report.figures import geometric_mean
from gpuconform.report.model import Benchmark
from gpuconform.runner.job import Planned

_MOST_SAMPLES = 100


@contextmanager
def recording(item: pytest.Item, planned: Planned) -> Iterator[None]:
    if planned.shipped or not planned.timed:
        yield
        return
    before = control()
    yield
    record = evidence.current()
    fixture: Any = getattr(item, "funcargs", {}).get("benchmark")
    if record.benchmark is None and fixture is not None and fixture.stats:
        samples = fixture.stats.stats.data
        kept = samples[:: ceil(len(samples) / _MOST_SAMPLES) or 1]
        record.benchmark = Benchmark(
            id=planned.id,
            unit="ms",
            samples=[[float(f"{seconds:.5g}") for seconds in kept]],
            controls=[geometric_mean([before, control()])],
            revision=planned.revision,
            primary=planned.primary,
        )
        for name, value in fixture.extra_info.items():
            evidence.note_anything(name, value)
