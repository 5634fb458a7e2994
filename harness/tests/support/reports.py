"""Builders of synthetic runs. Keyword arguments replace fields of the record that is built."""

import math
import random
from itertools import count
from pathlib import Path

from gpuconform import __version__
from gpuconform.report import store
from gpuconform.report.model import (
    FAILING,
    FORMAT,
    Benchmark,
    CheckResult,
    DeviceInfo,
    DeviceReport,
    Extent,
    RunInfo,
    Selection,
    Signature,
    SubCase,
)
from gpuconform.report.sub_cases import summed_up

_run_numbers = count()
_SIGNATURE_KINDS = {"fail": "wrong-value", "crash": "signal", "timeout": "timeout"}


def check(check_id="launch.covers", outcome="pass", **fields):
    defaults = {"area": check_id.partition(".")[0], "message": ""}
    defaults["timed"] = defaults["area"] == "benchmarks"
    if outcome in FAILING:
        defaults["message"] = "expected 1, got 2"
        defaults["signature"] = Signature(kind=_SIGNATURE_KINDS[outcome])
    if outcome == "skip":
        defaults |= {"message": "the device lacks fp64", "missing": "fp64"}
    return CheckResult(id=check_id, outcome=outcome, **defaults | fields)


def with_sub_cases(check_id="numerics.exact[frexp]", **wrong):
    """A result in whose sub-cases so many of 1,000 elements are wrong. ``None`` is a crash."""

    def failed(name, count):
        if count is None:
            return SubCase(
                name=name, outcome="crash", message="", signature=Signature(kind="signal")
            )
        signature = Signature(kind="wrong-value", extent=Extent(wrong=count, total=1000))
        return SubCase(name=name, outcome="fail", message="wrong", signature=signature)

    cases = [failed(name, count) for name, count in wrong.items() if count != 0]
    return summed_up(check(check_id), cases, [name for name in wrong if wrong[name] == 0])


def benchmark(name="benchmarks.gemm", seconds=1e-3, *, noise=0.005, processes=12, seed=0, **fields):
    """A primary benchmark whose processes differ by ``noise``."""
    rng = random.Random(seed)
    levels = [seconds * math.exp(rng.gauss(0, noise)) for _ in range(processes)]
    samples = [[level, level * 1.01, level * 1.05] for level in levels]
    defaults = {"unit": "GFLOP/s", "work": 1.0, "primary": True, "clock": "device"}
    return Benchmark(id=name, **defaults | {"samples": samples} | fields)


def gpu(number=0, **fields):
    """The ``number``-th of a machine's identical NVIDIA GPUs."""
    defaults = {
        "id": f"cuda-l4-{number}",
        "backend": "cuda",
        "name": "NVIDIA L4",
        "model": "NVIDIA L4",
        "driver_version": "570.86.15",
        "family": "nvidia",
        "kind": "gpu",
        "position": number,
        "uuid": f"{number + 1:032x}",
        "pci_address": f"0000:{number + 1:02x}:00.0",
        "capabilities": ["fp16", "fp64"],
        "description": {"threads_per_block_limit": 1024, "device_memory_size": 24 << 30},
        "toolchain": {"nvrtc": "12.9"},
    }
    return DeviceInfo(**defaults | fields)


def cpu(**fields):
    """PoCL's CPU device, which has neither a UUID nor a PCI address."""
    defaults = {
        "id": "opencl-pocl-cpu-0",
        "backend": "opencl",
        "name": "pthread-haswell-AMD EPYC",
        "model": "AMD EPYC",
        "driver_version": "3.1+debian",
        "family": "pocl",
        "kind": "cpu",
    }
    return DeviceInfo(**defaults | fields)


def host(**fields):
    defaults = {"id": "host", "backend": "host", "name": "AMD EPYC", "family": "numba"}
    return cpu(**defaults | {"driver_version": "0.61.2"} | fields)


def report(device=None, checks=(), benchmarks=(), **fields):
    """A device's report. A check that always passes and one for each benchmark are added."""
    implied = [check("launch.steady"), *(check(measured.id) for measured in benchmarks)]
    results = {result.id: result for result in [*implied, *checks]}
    return DeviceReport(
        device=device or gpu(),
        checks=list(results.values()),
        benchmarks=list(benchmarks),
        **{"format": FORMAT, "complete": True} | fields,
    )


def run(*reports, **fields):
    """A finished run of the standard profile, which expected just the checks that it has."""
    expected = {}
    for each in reports:
        expected.setdefault(each.device.backend, {}).update({c.id: None for c in each.checks})
    number = next(_run_numbers)
    defaults = {
        "format": FORMAT,
        "complete": True,
        "run_id": f"run-{number}",
        "version": __version__,
        "runner": "runner-a",
        "started": "2026-01-05T10:00:00+00:00",
        "profile": "standard",
        "seed": 0,
        "selection": Selection(),
        "expected_devices": [each.device.id for each in reports],
        "expected_checks": {backend: list(ids) for backend, ids in expected.items()},
    }
    return store.Run(Path(f"run-{number}"), RunInfo(**defaults | fields), list(reports))


def save(built, folder):
    """Write a run as a run folder, and return the folder."""
    store.save_info(folder, built.info)
    for each in built.devices:
        store.save_device(folder, each)
    return folder
