"""Time the commands and library calls, on a usual input and on one ten times as large.

It prints a Markdown table of CPU seconds. A command's include its start-up and its workers.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from gpuconform import verdict
from gpuconform.custom import load_commands
from gpuconform.gemm.workload import read_workload
from gpuconform.kernel import ptx_signature
from gpuconform.loader import compress_ptx, decompress_ptx
from gpuconform.report import store

FACTORS = (1, 10)
COMMANDS = {
    "--version": None,
    "--help": None,
    "gate before after": "devices",
    "gate before after --out gate": "devices",
    "fleet before after --out fleet": "devices",
    "health before --out health": "devices",
    "compare before after": "devices",
    "compare before after --out compare.html": "devices",
    "metrics before after": "devices",
    "accept before --reason timing": "devices",
    "history --out history.html": "devices",
    "prune --older-than 1 --dry-run": "devices",
    "replay failed --trust": "failures",
    "package failed --known --trust --out package": "failures",
    "tune --device opencl --workload few.csv --seconds 2 --out tuned": "problems",
    "qualify --device opencl --only description --out qualified": None,
}
"""What each has ten times as many of."""
CALLS: dict[str, tuple[Callable[[Path], object], str]] = {
    "load_run": (lambda folder: store.load_run(folder / "before"), "devices"),
    "judge_run": (
        lambda folder: verdict.judge_run(store.load_run(folder / "before"), verdict.Policy()),
        "devices",
    ),
    "load_policy": (lambda folder: verdict.load_policy(folder / "waivers.toml"), "waivers"),
    "load_commands": (lambda folder: load_commands([folder / "commands.toml"]), "commands"),
    "read_workload": (lambda folder: read_workload(folder / "many.csv"), "rows"),
    "ptx_signature": (lambda folder: ptx_signature(_ptx(folder), "k0"), "kernels"),
    "compress_ptx, decompress_ptx": (
        lambda folder: decompress_ptx(compress_ptx(_ptx(folder))),
        "kernels",
    ),
}
TEXTS = {
    "few.csv": ("m,n,k\n", "{0}7,{0}3,96\n", 1),
    "many.csv": ("m,n,k\n", "{0}7,{0}3,96\n", 2000),
    "waivers.toml": ("", '[[waiver]]\ncheck = "a.b{0}"\nreason = "A fault."\n', 50),
    "commands.toml": ("", '[[command]]\nname = "c{0}"\nargv = ["true"]\n', 50),
    "module.ptx": (".version 8.0\n", ".visible .entry k{0}(.param .u64 a)\n{{\nret;\n}}\n", 2000),
}
"""By file: its head, a line, and the usual number of lines."""


def _ptx(folder: Path) -> str:
    return (folder / "module.ptx").read_text()


def write_multiplied(source: Path, folder: Path, factor: int) -> None:
    run = store.load_run(source)
    shutil.copytree(source / "artifacts", folder / "artifacts")
    reports = [
        replace(
            report,
            device=replace(
                report.device,
                id=f"{report.device.id}-{copy}",
                uuid=f"{place * factor + copy + 1:032x}",
                position=copy,
                pci_address=None,
            ),
        )
        for place, report in enumerate(run.devices)
        for copy in range(factor)
    ]
    for report in reports:
        store.save_device(folder, report)
    store.save_info(folder, replace(run.info, expected_devices=[r.device.id for r in reports]))


def write_failed(source: Path, folder: Path, count: int) -> None:
    """Keep the first known failures of each device, of those that have no sub-cases."""
    run = store.load_run(source)
    store.save_info(folder, run.info)
    for report in run.devices:
        failed = [c for c in report.checks if c.outcome == "fail" and c.known_issue]
        whole = [each for each in failed if not each.sub_cases]
        store.save_device(folder, replace(report, checks=whole[:count]))


def write_inputs(before: Path, after: Path, folder: Path, factor: int) -> None:
    write_multiplied(before, folder / "before", factor)
    write_multiplied(after, folder / "after", factor)
    write_failed(after, folder / "failed", factor)
    for name, (head, line, count) in TEXTS.items():
        (folder / name).write_text(head + "".join(map(line.format, range(count * factor))))


def seconds_of_command(command: str, folder: Path) -> float:
    before = sum(os.times()[2:4])
    finished = subprocess.run(
        [sys.executable, "-m", "gpuconform", *command.split()],
        cwd=folder,
        env=os.environ | {"GPUCONFORM_STORE": str(folder / "store")},
        capture_output=True,
        text=True,
    )
    if finished.returncode == 2 or "Traceback" in finished.stderr:
        sys.exit(f"{command} failed: {finished.stderr}")
    return sum(os.times()[2:4]) - before


def seconds_of_call(name: str, folder: Path) -> float:
    started = time.process_time()
    CALLS[name][0](folder)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="a run")
    parser.add_argument("after", type=Path, help="a later run, of this machine's OpenCL driver")
    parser.add_argument("-k", default="", help="time only what has this in its name")
    options = parser.parse_args()
    rows = [(name, what, seconds_of_command) for name, what in COMMANDS.items()]
    rows += [(name, what, seconds_of_call) for name, (_, what) in CALLS.items()]
    print("| Work | CPU s | With ten times as many | Of |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = folders = [Path(scratch, str(factor)) for factor in FACTORS]
        for factor, folder in zip(FACTORS, folders, strict=True):
            write_inputs(options.before, options.after, folder, factor)
        for name, what, seconds_of in (row for row in rows if options.k in row[0]):
            first = f"{seconds_of(name, usual):.3f}"
            second = f"{seconds_of(name, large):.3f} | {what}" if what else " | "
            print(f"| `{name}` | {first} | {second} |", flush=True)


if __name__ == "__main__":
    main()
