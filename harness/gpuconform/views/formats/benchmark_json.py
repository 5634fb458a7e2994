"""A device's benchmarks as pytest-benchmark stores them, for ``pytest-benchmark compare``."""

import json
from typing import Any

from gpuconform.report.figures import timed
from gpuconform.report.model import Benchmark, DeviceReport, RunInfo


def render_benchmarks(info: RunInfo, report: DeviceReport) -> str:
    import pytest_benchmark

    device = report.device
    machine = {"node": info.runner, "device": device.name, "driver": device.driver_version}
    return json.dumps(
        {
            "machine_info": machine | info.environment.system,
            "commit_info": {"id": info.run_id},
            "benchmarks": list(map(_entry, timed(report).values())),
            "datetime": info.started,
            "version": pytest_benchmark.__version__,
        }
    )


def _entry(benchmark: Benchmark) -> dict[str, Any]:
    """Each sample of each process is one of pytest-benchmark's rounds."""
    from pytest_benchmark.stats import Stats

    stats: Any = Stats()  # type: ignore[no-untyped-call]
    for seconds in (sample for process in benchmark.samples for sample in process):
        stats.update(seconds)
    function, _, parameter = benchmark.id.removesuffix("]").partition("[")
    return {
        "group": function,
        "name": benchmark.id,
        "fullname": benchmark.id,
        "params": benchmark.parameters,
        "param": parameter or None,
        "extra_info": {"unit": benchmark.unit, "work": benchmark.work, "clock": benchmark.clock},
        "options": {},
        "stats": stats.as_dict() | {"iterations": benchmark.calls},
    }
