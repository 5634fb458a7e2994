"""Skipping where a device admits no further context or process."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpuconform.backends import Device, DriverError
from gpuconform.checks import skip_for
from gpuconform.checks.requirements import require_sole_use
from gpuconform.report.model import Missing

_SHARING = "a compute mode that admits a second context"


def require_default_compute_mode(device: Device) -> None:
    if device.queries().get("COMPUTE_MODE"):
        skip_for(_SHARING)


@contextmanager
def second_context(device: Device) -> Iterator[None]:
    """Skip if the block cannot open the device again. OpenCL tells that only when it is tried."""
    require_default_compute_mode(device)
    require_sole_use()
    try:
        yield
    except DriverError as error:
        if not error.device_busy:
            raise
        skip_for(Missing.FREE_MEMORY if error.out_of_memory else _SHARING)
