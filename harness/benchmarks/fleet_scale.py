"""Time `gpuconform fleet` or `health` on synthetic fleets, and print a Markdown table.

Each runner has 8 GPUs, and each GPU 1,000 checks, 24 primary benchmarks in 12 processes of 20
samples, and 40 others. Every file is written out: 1,000 runners need about 6 GB of disk.
Machines differ by 1% and their GPUs by 1% more; a third of the benchmarks use the host's clock and
differ by 5%. For health, one GPU is made 1.25 times as slow by its own clock.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace
from synthetic import PRIMARY_BENCHMARKS, Noise, synthetic_gpu, synthetic_report, synthetic_run

from gpuconform.report import store
from gpuconform.report.digest import save_digest
from gpuconform.report.model import AREAS, Benchmark, CheckResult, DeviceReport, Examples

GPUS = 8
CHECKS = 1000
PLANTED = 43
"""The number of the slow GPU."""
_IDENTITY = ("id", "driver_version", "position", "uuid", "pci_address")


def synthetic_check(number: int) -> CheckResult:
    """Half are properties, with their examples; the rest record headroom and a fingerprint."""
    area = AREAS[number % len(AREAS)]
    digest = hashlib.sha256(str(number).encode()).hexdigest()
    result = CheckResult(
        id=f"{area}.synthetic_rule_holds[float32-{number}]",
        area=area,
        outcome="pass",
        message="",
        clause="A synthetic standard, the section on synthetic rules",
    )
    if number % 2:
        trail = [digest[start : start + 8] for start in range(6)]
        result.examples = Examples(count=50, digest=digest[:16], trail=trail)
    else:
        result.error_shares = {"output": 0.25}
        result.fingerprints = {"output": digest[:16]}
    return result


def gating(machine: np.ndarray, gpu: int, noise: Noise, plant: bool) -> list[Benchmark]:
    """``machine`` holds a standard normal draw for each benchmark. A GPU's speed is lasting."""
    own = np.random.default_rng([1, gpu]).standard_normal(len(PRIMARY_BENCHMARKS))
    found = []
    for index, name in enumerate(PRIMARY_BENCHMARKS):
        by_host = index % 3 == 0
        factor = np.exp((0.05 if by_host else 0.01) * machine[index] + 0.01 * own[index])
        factor *= 1.25 if plant and gpu == PLANTED and not by_host else 1
        found.append(noise.benchmark(name, noise.level(factor), by_host))
    return found


def synthetic_reports(number: int, driver: str, noise: Noise, plant: bool) -> list[DeviceReport]:
    machine = np.random.default_rng([2, number]).standard_normal(len(PRIMARY_BENCHMARKS))
    checks = [synthetic_check(each) for each in range(CHECKS)]
    secondary = [
        Benchmark(id=f"benchmarks.other[{n}]", unit="us", samples=noise.processes(1e-3)[:1])
        for n in range(40)
    ]
    return [
        synthetic_report(
            synthetic_gpu(gpu, driver), checks, gating(machine, gpu, noise, plant) + secondary
        )
        for gpu in range(number * GPUS, (number + 1) * GPUS)
    ]


def copied_reports(
    like: list[DeviceReport], number: int, driver: str, noise: Noise, plant: bool
) -> list[DeviceReport]:
    """A later report's results replace an earlier one's. Each process is off by another 1%."""
    checks = {each.id: each for report in like for each in report.checks}
    benchmarks = {each.id: each for report in like for each in report.benchmarks}

    def varied(benchmark: Benchmark, gpu: int) -> Benchmark:
        level = 1.25 if plant and gpu == PLANTED and benchmark.clock == "device" else 1
        factors = level * noise.rng.lognormal(0, 0.01, len(benchmark.samples))
        processes = zip(factors, benchmark.samples, strict=True)
        samples = [(factor * np.array(own)).round(10).tolist() for factor, own in processes]
        return benchmark if benchmark.is_size else replace(benchmark, samples=samples)

    return [
        replace(
            like[-1],
            complete=True,
            run_id="",
            device=replace(like[-1].device, **{name: getattr(own, name) for name in _IDENTITY}),
            checks=list(checks.values()),
            benchmarks=[varied(each, gpu) for each in benchmarks.values()],
        )
        for gpu in range(number * GPUS, (number + 1) * GPUS)
        for own in [synthetic_gpu(gpu, like[-1].device.driver_version + driver[0])]
    ]


def write_runners(root: Path, numbers: range, noise: Noise, options: argparse.Namespace) -> None:
    like = [store.load_run(folder).devices[0] for folder in options.like]
    make = partial(copied_reports, like) if like else synthetic_reports
    sides = (("baselines", "1.0"), ("candidates", "2.0"))[options.health :]
    for (side, driver), number, nth in product(sides, numbers, range(options.runs)):
        reports = make(number, driver, noise, options.health)
        run = synthetic_run(f"{side}-{number}-{nth}", f"synthetic-{number}", reports)
        folder = root / side / run.info.run_id
        store.save_info(folder, run.info)
        for report in reports:
            seconds = noise.rng.exponential(0.3, len(report.checks)).round(3).tolist()
            checks = [replace(c, seconds=s) for c, s in zip(report.checks, seconds, strict=True)]
            store.save_device(folder, replace(report, checks=checks))
        if options.digests:
            save_digest(folder)


def measure(root: Path, runners: int, health: bool) -> None:
    """Time the whole command, from start-up to its printed verdict."""
    gigabytes = sum(path.stat().st_size for path in root.rglob("*.json")) / 1e9
    words = "health candidates --out verdict" if health else "fleet baselines candidates"
    command = [sys.executable, "-m", "gpuconform", *words.split()]
    os.sync()  # Or the writing of the reports would go on beside the command.
    started, before = time.perf_counter(), os.times()
    child = psutil.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    peak = 0
    while (status := child.poll()) is None:
        peak = max(peak, resident_bytes(child))
        time.sleep(0.05)
    seconds = time.perf_counter() - started
    after = os.times()
    user = 1000 * (after.children_user - before.children_user) / runners
    system = 1000 * (after.children_system - before.children_system) / runners
    print(
        f"| {runners} | {gigabytes:.2f} | {seconds:.1f} | {1000 * seconds / runners:.0f} "
        f"| {user:.0f} + {system:.0f} | {peak / 2**20:.0f} | {status} |",
        flush=True,
    )
    if health:
        reasons = json.loads((root / "verdict/health.json").read_bytes())["reasons"]
        planted = sum(reason["device"] == synthetic_gpu(PLANTED, "").id for reason in reasons)
        print(
            f"planted GPU named: {bool(planted)}; other reasons: {len(reasons) - planted}",
            file=sys.stderr,
        )


def resident_bytes(parent: psutil.Process) -> int:
    """Add up a process and its workers. Pages that they share count more than once."""
    try:
        return sum(each.memory_info().rss for each in (parent, *parent.children()))
    except psutil.NoSuchProcess:
        return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", type=int, nargs="*", default=[100, 300, 1000])
    parser.add_argument("--health", action="store_true")
    parser.add_argument("--runs", type=int, default=1, help="of each runner, on each side")
    parser.add_argument("--no-digests", dest="digests", action="store_false")
    parser.add_argument(
        "--like", type=Path, action="append", default=[], help="copy this run's first CUDA device"
    )
    options = parser.parse_args()
    noise = Noise(np.random.default_rng(1), between_runs=0.003, samples=20)
    print(
        "| Synthetic runners | Reports, GB | Wall, s | Wall, ms a runner "
        "| User + system CPU, ms a runner | Peak MiB | Exit |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        written = 0
        for runners in sorted(options.runners):
            write_runners(Path(name), range(written, runners), noise, options)
            written = runners
            measure(Path(name), runners, options.health)


if __name__ == "__main__":
    main()
