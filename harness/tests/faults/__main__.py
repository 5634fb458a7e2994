"""Runs the seeded faults, and prints the catch rate: ``tox -e faults -- [FAULT or AREA…]``."""

import argparse
import sys
import tempfile
from pathlib import Path

from faults.injection import FAULTS, Injector

TARGETS = {"smoke": 0.8, "standard": 1.0}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="faults or areas; by default all")
parser.add_argument("--profile", choices=TARGETS, action="append")
parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
options = parser.parse_args()
chosen = [f for f in FAULTS.values() if not options.names or {f.name, f.area} & {*options.names}]
if not chosen:
    parser.error("no fault has such a name or area")

met = True
with tempfile.TemporaryDirectory() as scratch:
    folder = (options.keep or Path(scratch)).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    injector = Injector(folder)
    for profile in options.profile or TARGETS:
        caught = 0
        for fault in chosen:
            findings = injector.findings(fault, profile)
            caught += bool(findings)
            outcome = f"caught by {len(findings)}: {findings[0]}" if findings else "MISSED"
            print(f"{profile:9}{fault.area:12}{fault.name:40}{outcome}", flush=True)
        print(f"{profile}: {caught} of {len(chosen)} caught ({caught / len(chosen):.0%})")
        met = met and caught >= TARGETS[profile] * len(chosen)
sys.exit(0 if met else 1)
