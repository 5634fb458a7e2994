"""The list of checks, a file for each area.

`python -m suite.snapshot [AREA...]` stores it, and prints the counts for docs/reference/checks.md.
"""

import sys
from collections import Counter
from pathlib import Path

from gpuconform.report.model import AREAS
from gpuconform.report.selection import BACKENDS
from gpuconform.runner.options import RunOptions
from gpuconform.runner.run import catalog_of

STORED = Path(__file__).with_name("snapshots")


def list_checks(profile, areas=AREAS):
    """Return the checks by backend. The full profile includes the disruptive ones."""
    options = RunOptions(profile=profile, disruptive=profile == "full", areas=list(areas))
    return catalog_of(options, BACKENDS)


def snapshot(area, listings):
    """Return a line for each check: its id, its revisions and its backends."""
    revisions, backends = {}, {}
    for listing in listings:
        for backend, checks in listing.items():
            for check in (check for check in checks if check.area == area):
                revisions.setdefault(check.id, set()).add(check.revision)
                backends.setdefault(check.id, set()).add(backend)
    return [
        f"{name} r{','.join(map(str, sorted(revisions[name])))} {','.join(sorted(backends[name]))}"
        for name in sorted(revisions)
    ]


def count_row(area, smoke, standard):
    """Return an area's cells in the table of checks: smoke / standard, for each backend."""
    counts = (
        [Counter(check.area for check in listing[backend])[area] for listing in (smoke, standard)]
        for backend in ("cuda", "opencl", "host")
    )
    return f"| {' | '.join(f'{few} / {many}' for few, many in counts)} |"


if __name__ == "__main__":
    chosen = sys.argv[1:] or AREAS
    listings = [list_checks(profile, chosen) for profile in ("smoke", "standard", "full")]
    for area in chosen:
        (STORED / f"{area}.txt").write_text("\n".join(snapshot(area, listings)) + "\n")
        print(area, count_row(area, *listings[:2]))
