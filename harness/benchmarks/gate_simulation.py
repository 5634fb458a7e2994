"""Count the gate's false alarms and catches on simulated GPUs, and print a Markdown table."""

import argparse
import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from synthetic import PRIMARY_BENCHMARKS, Noise, synthetic_gpu, synthetic_report, synthetic_run

from gpuconform.report.model import Benchmark, CheckResult
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Decision
from gpuconform.runner.schedule.loop import ROUNDS
from gpuconform.speed import model, stopping
from gpuconform.verdict import Policy, gate, suspects

SLOWED = PRIMARY_BENCHMARKS[0]
BY_HOST = PRIMARY_BENCHMARKS[-10:]
CHECKS = [CheckResult(id=SLOWED, area="benchmarks", outcome="pass", message="")]


class Scenario(NamedTuple):
    gpus: int
    between_processes: float
    between_runs: float
    remeasure: bool = False
    host_drift: float = 0.0
    """Between runs, of the ten benchmarks that then use the host's clock."""


SCENARIOS = (
    Scenario(1, 0.01, 0),
    Scenario(1, 0.01, 0.003),
    Scenario(8, 0.01, 0),
    Scenario(1, 0.08, 0.015),
    Scenario(1, 0.08, 0.015, remeasure=True),
    Scenario(8, 0.01, 0.003, host_drift=0.05),
    Scenario(1, 0.003, 0.003),
    Scenario(1, 0.006, 0.003),
    Scenario(8, 0.003, 0.003, host_drift=0.05),
)
MOST = ROUNDS["standard"]
SLOW_RATIO = Policy().speed.slow_ratio
SHARES = [stopping.share_of_least(number, MOST) for number in range(MOST)]


def stop_early(benchmark: Benchmark) -> Benchmark:
    """Keep the processes that a standard run would have started."""
    clock = model.HOST_CLOCK if benchmark.clock == "host" else model.DEVICE_CLOCK
    processes = [model.Process(math.log(min(samples))) for samples in benchmark.samples]
    count, is_calm = 1, True
    for least in SHARES + [model.LEAST_UNITS] * MOST:
        if count < MOST and (count < least or not is_calm):
            count += 1
            is_calm = stopping.is_calm(processes[:count], SLOW_RATIO, clock.run)
    del benchmark.samples[count:]
    return benchmark


def simulate_run(scenario: Scenario, noise: Noise, slowdown: float, baselines: list[Run]) -> Run:
    """Slow one benchmark, on each GPU. Measuring again keeps the run's drift, as it would."""
    levels = {}
    reports = []
    for number in range(scenario.gpus):
        device = synthetic_gpu(number, "new" if baselines else "old")
        for name in PRIMARY_BENCHMARKS:
            levels[device.id, name] = noise.level(slowdown if name == SLOWED else 1)
        by_host = BY_HOST if scenario.host_drift else ()
        for name in by_host:
            levels[device.id, name] *= noise.rng.lognormal(0, scenario.host_drift)
        benchmarks = [
            stop_early(noise.benchmark(name, levels[device.id, name], name in by_host, MOST))
            for name in PRIMARY_BENCHMARKS
        ]
        reports.append(synthetic_report(device, CHECKS, benchmarks))
    run = synthetic_run(f"run-{len(baselines)}", "simulated", reports)
    again = suspects(baselines, run, Policy()) if scenario.remeasure else {}
    for report in reports:
        for benchmark in report.benchmarks:
            if benchmark.id in again.get(report.device.id, ()):
                benchmark.samples += noise.processes(levels[report.device.id, benchmark.id])
    return run


def tally(scenario: Scenario, slowdown: float, gates: int, seed: int) -> Counter[str]:
    """Count the decisions, and under ``caught`` the NO-GOs that name the slowed benchmark."""
    noise = Noise(np.random.default_rng(seed), scenario.between_processes, scenario.between_runs)
    counts: Counter[str] = Counter()
    for _ in range(gates):
        baseline = simulate_run(scenario, noise, 1, [])
        verdict = gate([baseline], simulate_run(scenario, noise, slowdown, [baseline]), Policy())
        counts[verdict.decision] += 1
        for benchmark in baseline.devices[0].benchmarks:
            counts["processes"] += len(benchmark.samples)
        counts["caught"] += any(
            (reason.code, reason.subject) == (Code.SLOWER, SLOWED) for reason in verdict.reasons
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=3000, help="with no slowdown, per scenario")
    parser.add_argument("--tries", type=int, default=500, help="per slowdown and scenario")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--row",
        type=int,
        action="append",
        choices=range(1, len(SCENARIOS) + 1),
        help="a scenario, by its row in the table; default: all",
    )
    options = parser.parse_args()
    print("| GPUs | Process noise | Run drift | Host-clock drift | Measured again |", end="")
    print(" Processes | False NO-GO | GO | 8% caught | 30% caught |\n" + "|---" * 10 + "|")
    for scenario in [SCENARIOS[row - 1] for row in options.row] if options.row else SCENARIOS:
        same = tally(scenario, 1, options.gates, options.seed)
        slowed = [tally(scenario, ratio, options.tries, options.seed + 1) for ratio in (1.08, 1.3)]
        cells = (
            scenario.gpus,
            f"{scenario.between_processes:.1%}",
            f"{scenario.between_runs:.1%}",
            f"{scenario.host_drift:.0%}" if scenario.host_drift else "–",
            "yes" if scenario.remeasure else "no",
            f"{same['processes'] / options.gates / len(PRIMARY_BENCHMARKS):.1f}",
            f"{same[Decision.NO_GO]} of {options.gates}",
            f"{same[Decision.GO] / options.gates:.1%}",
            *(f"{counts['caught'] / options.tries:.1%}" for counts in slowed),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
