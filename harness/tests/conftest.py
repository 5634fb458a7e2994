import os

import pytest

from gpuconform.checks.marks import MARKS
from support.commands import Shell
from support.drivers import POCL


def pytest_configure(config):
    """Some tests import the suite's modules, which carry its marks."""
    for mark in MARKS:
        config.addinivalue_line("markers", mark)
    # The product's workers are pytest sessions too, and pytest-benchmark would time nothing there.
    os.environ.pop("PYTEST_XDIST_WORKER", None)


def pytest_collection_modifyitems(items):
    """The longest file starts first, so that the other process is not left idle at the end."""
    items.sort(key=lambda item: item.path.name != "test_real_drivers.py")


@pytest.fixture(scope="session")
def opencl(tmp_path_factory):
    """Debian's PoCL where it is installed, else the embedded one: this process's only driver."""
    os.environ["OCL_ICD_VENDORS"] = POCL
    os.environ["POCL_CACHE_DIR"] = str(tmp_path_factory.mktemp("pocl-cache"))
    from gpuconform.backends import load_driver

    return load_driver("opencl").open_device(0)


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_data(tmp_path_factory):
    """No test reads or writes the user's own store."""
    os.environ["GPUCONFORM_STORE"] = str(tmp_path_factory.mktemp("store"))
