"""The processes that this area's checks share."""

from collections.abc import Iterator

import pytest

from gpuconform.backends import KernelDevice
from gpuconform_suite.compiler.pool import Pool


@pytest.fixture(scope="package")
def pool(device: KernelDevice) -> Iterator[Pool]:
    with Pool(device) as helpers:
        yield helpers
