"""Turning pyopencl's exceptions into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from gpuconform.backends.status import DriverError


@contextmanager
def driver_errors() -> Iterator[None]:
    """Raise any pyopencl error from the block, or decorated function, as a ``DriverError``."""
    try:
        yield
    except cl.Error as error:
        raise DriverError(error.routine, error.code) from None
