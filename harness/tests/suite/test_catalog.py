import re
from pathlib import Path

import pytest

from gpuconform.report.model import AREAS
from gpuconform.verdict.policy.rules import retired_checks
from suite.snapshot import STORED, count_row, list_checks, snapshot

RELEASED = Path(__file__).parents[1] / "released" / "checks.txt"
DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def listings():
    return list_checks("smoke"), list_checks("standard"), list_checks("full")


@pytest.mark.parametrize("area", AREAS)
def test_the_checks_are_those_of_the_snapshot(listings, area):
    assert snapshot(area, listings) == (STORED / f"{area}.txt").read_text().splitlines(), (
        "A new revision ends the comparison with every stored baseline. If that is meant, run "
        f"`python -m suite.snapshot {area}` in harness/tests."
    )


def test_every_released_check_is_there_or_retired(listings):
    now = {(c.id, backend) for each in listings for backend in each for c in each[backend]}
    lines = (line.rsplit(" ", 2) for line in RELEASED.read_text().splitlines())
    released = {(name, backend) for name, _, backends in lines for backend in backends.split(",")}
    assert {name for name, _ in released - now} <= retired_checks().keys()


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
def test_every_profile_covers_every_area(listings, backend):
    """An area of what CUDA alone has is absent from OpenCL in every profile."""
    lacking = set(AREAS) - {c.area for c in listings[-1][backend]} if backend == "opencl" else set()
    for listing in listings:
        assert {check.area for check in listing[backend]} == set(AREAS) - lacking


def test_checks_of_our_own_library_are_marked_so(listings):
    checks = [check for each in listings[-1].values() for check in each]
    assert all(c.of_library == ("own library" in c.clause) for c in checks)


def test_a_cited_document_has_its_edition(listings):
    clauses = {check.clause for each in listings[-1].values() for check in each}
    assert [c for c in clauses if re.search(r"(^|; )(OpenCL|CUDA|PTX)[^\d;]*,", c)] == []


def test_every_check_cites_a_clause(listings):
    assert [c.id for checks in listings[-1].values() for c in checks if not c.clause] == []


@pytest.mark.parametrize("backend", ["cuda", "opencl"])
def test_the_gate_judges_a_manageable_number_of_benchmarks(listings, backend):
    """A link's benchmark counts once, whatever the distance to the peer."""
    gating = {re.sub(r"\[next\d\]", "", c.id) for c in listings[1][backend] if c.primary}
    assert 15 <= len(gating) <= 40


def test_the_manual_counts_the_checks_as_they_are(listings):
    page = (DOCS / "reference/checks.md").read_text()
    for area in AREAS:
        row = count_row(area, *listings[:2])
        assert re.search(rf"^\| \[`{area}`\].*{re.escape(row)}$", page, re.MULTILINE), (area, row)
