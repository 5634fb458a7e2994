"""Time the commands that read runs, on two stored runs and on ten times their devices.

It prints a Markdown table of CPU seconds, from each command's start-up to its end.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report import store

COMMANDS = (
    "--version",
    "gate before after",
    "gate before after --out gate",
    "fleet before after --out fleet",
    "health before --out health",
    "compare before after",
    "compare before after --out compare.html",
    "metrics before after",
    "accept before --reason timing",
    "history --out history.html",
    "prune --older-than 1 --dry-run",
)
FACTORS = (1, 10)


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


def cpu_seconds_of(command: str, folder: Path) -> float:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path, help="a run")
    parser.add_argument("after", type=Path, help="a later run on the same machine")
    options = parser.parse_args()
    print("| Command | CPU s | With ten times the devices |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {factor: Path(scratch, str(factor)) for factor in FACTORS}
        for factor, folder in folders.items():
            for side, source in vars(options).items():
                write_multiplied(source, folder / side, factor)
        for command in COMMANDS:
            cells = " | ".join(f"{cpu_seconds_of(command, each):.2f}" for each in folders.values())
            print(f"| `{command}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
