"""The suite describes its target in one way."""

import re
from types import SimpleNamespace

import pytest

from gpuconform.areas import SUITE_ROOT
from gpuconform.checks import sized
from gpuconform.device import DeviceDescription
from gpuconform.runner.job import Planned
from gpuconform.target import DeviceClass
from gpuconform.target.device_class import class_of_gpu

LOOKS_AT_A_NAME = re.compile(
    r"identity\.(backend|family|name)|\.backend [=!]=|is_simulator|\bcuda: bool"
)


def test_no_check_looks_at_the_name_of_a_backend_or_a_driver():
    lines = (
        f"{path.relative_to(SUITE_ROOT)}: {line.strip()}"
        for path in SUITE_ROOT.rglob("*.py")
        for line in path.read_text().splitlines()
    )
    assert list(filter(LOOKS_AT_A_NAME.search, lines)) == []


def test_a_class_of_device_without_a_size_takes_the_next_stronger_ones():
    devices = [SimpleNamespace(device_class=each) for each in DeviceClass]
    assert [sized(device, 4, cpu=2, interpreter=0) for device in devices] == [0, 2, 2, 4, 4]


@pytest.mark.parametrize(
    ("cores", "watchdog", "expected"),
    [(132, False, "LARGE_GPU"), (132, True, "SMALL_GPU"), (20, False, "SMALL_GPU")],
)
def test_a_gpu_is_small_by_its_size_or_its_display(cores, watchdog, expected):
    assert class_of_gpu(DeviceDescription(core_count=cores), watchdog).name == expected


@pytest.mark.parametrize("outcome", ["fail", "crash"])
def test_a_failure_of_our_own_library_is_our_error(outcome):
    check = Planned("launch.library_x", "launch", "", 1, primary=False, of_library=True)
    assert check.result(outcome=outcome, message="").outcome == "error"
