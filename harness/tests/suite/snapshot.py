"""The list of checks. Run this module to store it, and to print the counts for docs/checks.md."""

import hashlib
import tempfile
from collections import Counter
from pathlib import Path

from gpuconform.report.model import AREAS
from gpuconform.report.selection import BACKENDS
from gpuconform.runner.job import SuiteOptions, Target
from gpuconform.runner.process import Stop
from gpuconform.runner.supervisor import Workshop
from gpuconform_fixtures import ROOT

STORED = Path(__file__).with_name("checks.txt")


def list_checks(profile, disruptive=False):
    """Return the checks by backend."""
    with tempfile.TemporaryDirectory() as scratch:
        options = SuiteOptions(profile=profile, disruptive=disruptive)
        workshop = Workshop(options, 600, Path(scratch), Stop())
        return {name: workshop.list_checks(Target(backend=name), AREAS) for name in BACKENDS}


def snapshot(*listings):
    """Return each check's id, revision and backends, then a digest of each kernel file."""
    backends = {}
    for listing in listings:
        for backend, checks in listing.items():
            for check in checks:
                backends.setdefault(f"{check.id} r{check.revision}", set()).add(backend)
    lines = [f"{check} {','.join(sorted(names))}" for check, names in sorted(backends.items())]
    for path in sorted(filter(Path.is_file, (ROOT / "kernels").rglob("*"))):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
        lines.append(f"{path.relative_to(ROOT)} {digest}")
    return lines


def count_rows(smoke, standard):
    """Return the rows of the table of checks by area: smoke / standard, for each backend."""
    counts = [
        [Counter(check.area for check in listing[backend]) for listing in (smoke, standard)]
        for backend in BACKENDS
    ]
    cells = {
        area: " | ".join(f"{few[area]} / {many[area]}" for few, many in counts) for area in AREAS
    }
    return {area: f"| {row} |" for area, row in cells.items()}


if __name__ == "__main__":
    smoke, standard = list_checks("smoke"), list_checks("standard")
    lines = snapshot(smoke, standard, list_checks("full", disruptive=True))
    STORED.write_text("\n".join(lines) + "\n")
    for area, row in count_rows(smoke, standard).items():
        print(area, row)
