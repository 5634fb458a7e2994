"""A sample of the seeded faults. ``tox -e faults`` runs them all."""

import re

import pytest

from faults.injection import FAULTS, HERE, Injector
from gpuconform.report.model import AREAS
from suite.snapshot import STORED as SNAPSHOTS

SAMPLE = [
    "second_offset_ignored",
    "short_argument_loses_top_bit",
    "clz_of_zero_is_one_short",
    "wide_fill_stops_short",
    "unsigned_atomic_max_is_signed",
]


@pytest.fixture(scope="module")
def injector(tmp_path_factory):
    return Injector(tmp_path_factory.mktemp("faults"))


@pytest.mark.parametrize("name", SAMPLE)
def test_the_fault_is_no_go_in_its_area(injector, name):
    assert injector.findings(FAULTS[name], "smoke")


def test_the_faults_span_every_area_and_most_are_silent():
    """The layer lies beneath OpenCL, and so cannot reach an area that CUDA alone has."""
    reached = {area for area in AREAS if "opencl" in (SNAPSHOTS / f"{area}.txt").read_text()}
    assert {fault.area for fault in FAULTS.values()} == reached
    assert sum(fault.silent for fault in FAULTS.values()) >= len(FAULTS) / 2 >= 15


def test_each_listed_fault_exists_in_the_layer():
    code = "".join(path.read_text() for path in HERE.glob("layer/*.cpp"))
    listed = {fault.variables["FAULTS"] for fault in FAULTS.values()}
    assert listed <= set(re.findall(r"^FAULT\((\w+)\)", code, re.MULTILINE))
