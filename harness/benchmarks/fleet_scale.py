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
from pathlib import Path

import numpy as np
import psutil
from synthetic import PRIMARY_BENCHMARKS, Noise, synthetic_gpu, synthetic_report, synthetic_run

from gpuconform.report import store
from gpuconform.report.model import AREAS, Benchmark, CheckResult, Examples

GPUS = 8
CHECKS = 1000
PLANTED = 43
"""The number of the slow GPU."""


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
        seconds=0.123,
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


def write_runners(root: Path, numbers: range, noise: Noise, health: bool) -> None:
    checks = [synthetic_check(number) for number in range(CHECKS)]
    secondary = [
        Benchmark(id=f"benchmarks.other[{n}]", unit="us", samples=noise.processes(1e-3)[:1])
        for n in range(40)
    ]
    for side, driver in (("baselines", "1.0"), ("candidates", "2.0"))[health:]:
        for number in numbers:
            machine = np.random.default_rng([2, number]).standard_normal(len(PRIMARY_BENCHMARKS))
            reports = [
                synthetic_report(
                    synthetic_gpu(number * GPUS + gpu, driver),
                    checks,
                    gating(machine, number * GPUS + gpu, noise, health) + secondary,
                )
                for gpu in range(GPUS)
            ]
            run = synthetic_run(f"{side}-{number}", f"synthetic-{number}", reports)
            folder = root / side / run.info.runner
            store.save_info(folder, run.info)
            for report in reports:
                store.save_device(folder, report)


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
            write_runners(Path(name), range(written, runners), noise, options.health)
            written = runners
            measure(Path(name), runners, options.health)


if __name__ == "__main__":
    main()
