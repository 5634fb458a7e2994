"""Makes the runs for benchmarks/gate_pairs.py: clean ones, and ones with four slowdowns at once."""

import argparse
from pathlib import Path

from faults.injection import Injector

SLOWDOWNS = {"clean": "", "slowed": "slow_kernels slow_launches slow_transfers slow_compiler"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="gets clean/N and slowed/N; finished runs are kept")
parser.add_argument("--runs", type=int, default=10)
parser.add_argument("--kind", choices=SLOWDOWNS, action="append")
options = parser.parse_args()

options.folder.mkdir(parents=True, exist_ok=True)
shell = Injector(options.folder.resolve()).shell
for number in range(options.runs):
    for kind in options.kind or SLOWDOWNS:
        out = f"{kind}/{number}"
        if not (shell.folder / out).exists():
            arguments = ["run", "--device", "opencl", "--only", "benchmarks", "--out", out]
            print(out, "exit", shell(*arguments, FAULTS=SLOWDOWNS[kind]).returncode, flush=True)
