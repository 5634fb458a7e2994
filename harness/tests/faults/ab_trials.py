"""Runs ``gpuconform ab`` on one driver: against itself, and with one slowdown at a time."""

import argparse
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from faults.injection import Injector
from gpuconform.report.verdict import Code, Effect
from gpuconform.verdict import Policy, gate

SLOWED = {
    "slow_kernels": ("arithmetic", "gemm"),
    "slow_launches": ("launch_latency",),
    "slow_transfers": ("transfer",),
    "slow_compiler": ("cold_compile",),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "folder", type=Path, help="gets a folder for each trial; finished ones are kept"
)
parser.add_argument("--clean", type=int, default=10)
parser.add_argument("--slowed", type=int, default=10)
parser.add_argument("--ratio", type=float, default=1.2)
parser.add_argument("-k", default="", help="only these benchmarks")
options = parser.parse_args()

options.folder.mkdir(parents=True, exist_ok=True)
shell = Injector(options.folder.resolve()).shell
print("| Trial | Verdict | Named | Median benchmark rules out | Worst |\n" + "|---" * 5 + "|")
for number, fault in enumerate([""] * options.clean + list(islice(cycle(SLOWED), options.slowed))):
    out = f"{fault or 'clean'}-{number}"
    if not (shell.folder / out).exists():
        selection = "--device", "opencl", "--only", "benchmarks", "-k", options.k
        sides = "--candidate-env", f"FAULTS={fault}", "--out", out
        shell("ab", *selection, *sides, FAULTS="", FAULT_RATIO=str(options.ratio))
    verdict = gate([shell.load(f"{out}/baseline")], shell.load(f"{out}/candidate"), Policy())
    slower = [r for r in verdict.reasons if (r.code, r.effect) == (Code.SLOWER, Effect.NO_GO)]
    named = any(r.subject.partition(".")[2].startswith(SLOWED.get(fault, ())) for r in slower)
    highs = [speed.high - 1 for speed in verdict.devices[0].speeds if speed.judged and speed.high]
    bounds = f"{median(highs):.1%} | {max(highs):.1%}" if highs else "– | –"
    print(f"| {out} | {verdict.decision} | {named if fault else '–'} | {bounds} |", flush=True)
