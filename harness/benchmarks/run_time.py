"""Time whole runs of this checkout and of another, in turns, and print a Markdown table.

Arguments after ``--`` go to ``gpuconform run``. The driver is chosen as usual, by the environment.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parents[1]
_PACKAGES = ("harness", "conformance", "fixtures")
_LOOK_EVERY_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gibibytes: float


def memory_of(process: psutil.Process) -> int:
    """Add up proportional set sizes, which count once the pages that forked workers share."""
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total


def cost_of_run(checkout: Path, arguments: list[str]) -> Cost:
    path = os.pathsep.join(str(checkout / package) for package in _PACKAGES)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "gpuconform", "run", *arguments, "--out", folder]
        before, started, peak = _cpu_seconds(), time.monotonic(), 0
        own = {"PYTHONPATH": path, "GPUCONFORM_STORE": f"{folder}.store"}  # It has no baseline.
        own["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
        run = subprocess.Popen(command, env=os.environ | own, stdout=sys.stderr)
        while run.returncode is None:
            peak = max(peak, memory_of(psutil.Process(run.pid)))
            with suppress(subprocess.TimeoutExpired):
                run.wait(_LOOK_EVERY_SECONDS)
        if run.returncode > 1:
            sys.exit(f"the run of {checkout} did not finish: exit status {run.returncode}")
        return Cost(time.monotonic() - started, _cpu_seconds() - before, peak / 2**30)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_intermixed_args()
    if not (options.other / "harness" / "gpuconform").is_dir():
        parser.error(f"{options.other} is not a checkout of gpuconform")
    checkouts = {"other": options.other.resolve(), "this": HERE}
    costs: dict[str, list[Cost]] = {name: [] for name in checkouts}
    for number in range(options.repeats):
        for name in list(checkouts)[:: -1 if number % 2 else 1]:
            costs[name].append(cost_of_run(checkouts[name], options.arguments))
    other = Cost(*map(median, zip(*costs["other"], strict=True)))
    print("| Checkout | Wall time, s | × the other's | CPU time, s | × the other's | Memory, GiB |")
    print("|---" * 6 + "|")
    for name, found in costs.items():
        seconds, cpu_seconds, gibibytes = zip(*found, strict=True)
        walls, cpu = ", ".join(f"{each:.0f}" for each in seconds), median(cpu_seconds)
        print(
            f"| {name} | {walls} | {median(seconds) / other.seconds:.2f} "
            f"| {cpu:.0f} | {cpu / other.cpu_seconds:.2f} | {max(gibibytes):.2f} |"
        )


if __name__ == "__main__":
    main()
