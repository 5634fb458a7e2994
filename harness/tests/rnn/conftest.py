import pytest

from gpuconform.checks import plugin
from gpuconform.rnn import KernelPool
from gpuconform.rnn.device import DeviceEngine

# Registers the marks of the checks that these tests import.
pytest_configure = plugin.pytest_configure


@pytest.fixture(scope="session")
def host_pool():
    return KernelPool.host(threads=1)


@pytest.fixture(scope="session")
def device_pool(opencl):
    return KernelPool(DeviceEngine(opencl, specialise=False))


@pytest.fixture(params=["reference", "host", "device"])
def pool(request):
    if request.param == "reference":
        return KernelPool.reference()
    return request.getfixturevalue(f"{request.param}_pool")
