from collections.abc import Iterator

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _quiet_numpy() -> Iterator[None]:
    """Overflow and invalid operations are what these checks are about."""
    with np.errstate(all="ignore"):
        yield
