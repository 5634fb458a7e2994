"""Comparing a raw call with what the library predicts for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpuconform.backends.status import DriverError
from gpuconform.checks.assertions import LibraryError, refused_with
from gpuconform.checks.evidence import observe
from gpuconform.errors import GpuconformError
from gpuconform.kernel import Fault


@contextmanager
def as_predicted(faults: Sequence[Fault]) -> Iterator[None]:
    """Require the block to succeed if there is no fault, and else to report one of them.

    Where no fault is mandatory at the device's version, the answer is only observed.
    """
    if not faults:
        yield
    elif any(fault.mandatory for fault in faults):
        with refused_with(*dict.fromkeys(fault.status for fault in faults)):
            yield
    else:
        with answer_observed():
            yield


@contextmanager
def answer_observed(name: str = "answer") -> Iterator[None]:
    """Record whether the driver accepts the block, for which the standard mandates no error."""
    try:
        yield
    except DriverError as error:
        if error.sticky:
            raise
        observe(name, error.name)
    else:
        observe(name, "accepted")


@contextmanager
def refused_by_library(error_type: type[GpuconformError]) -> Iterator[None]:
    """Require gpuconform itself to refuse the block, before any driver sees it."""
    try:
        yield
    except error_type:
        return
    raise LibraryError("accepted", f"the library raised no {error_type.__name__}")
