import re
from pathlib import Path

import pytest

from gpuconform.report.model import AREAS
from suite.snapshot import STORED, count_rows, list_checks, snapshot

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def listings():
    return list_checks("smoke"), list_checks("standard"), list_checks("full", disruptive=True)


def test_the_checks_and_kernels_are_those_of_the_snapshot(listings):
    assert snapshot(*listings) == STORED.read_text().splitlines(), (
        "Released ids must stay, and a changed kernel needs a new revision of its checks. "
        "Then run `python -m suite.snapshot` in harness/tests."
    )


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
def test_every_profile_covers_every_area(listings, backend):
    for listing in listings:
        assert {check.area for check in listing[backend]} == set(AREAS)


def test_every_check_cites_a_clause(listings):
    assert [c.id for checks in listings[-1].values() for c in checks if not c.clause] == []


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
def test_the_gate_judges_a_manageable_number_of_benchmarks(listings, backend):
    assert 15 <= sum(check.primary for check in listings[1][backend]) <= 30


def test_the_manual_counts_the_checks_as_they_are(listings):
    page = (DOCS / "checks.md").read_text()
    for area, row in count_rows(*listings[:2]).items():
        assert re.search(rf"^\| \[`{area}`\].*{re.escape(row)}$", page, re.MULTILINE), (area, row)
