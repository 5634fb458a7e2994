"""The multicast check over the stand-in."""

import pytest

from gpuconform.checks import NonconformanceError, context
from gpuconform.checks.requirements import Lacking
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform_suite.interconnect import test_multicast as checks
from support.cuda_standin import claiming

ABLE = claiming("MULTICAST_SUPPORTED HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED")


def outcomes(driver):
    context.configure(RunOptions(), Target(backend="cuda", index=1, peers=[0, 2]))
    found = []
    for bound_by in ("handle", "address"):
        try:
            checks.test_multicast(context.current_device(), bound_by)
            found.append("passes")
        except (Lacking, NonconformanceError) as error:
            found.append(f"{type(error).__name__}: {error}")
    return found


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (ABLE, ["passes"]),
        (ABLE | {"multicast_peers": "lost"}, ["Nonconformance", "the sums of the replicas"]),
        (ABLE | {"multicast_bind": 802}, ["Lacking", "multicast team", "SYSTEM_NOT_READY"]),
        ({}, ["Lacking", "MULTICAST_SUPPORTED"]),
    ],
)
def test_it_passes_fails_or_skips(over_standin, settings, expected):
    by_handle, by_address = over_standin(outcomes, devices=3, small_work=1, **settings)
    assert all(words in by_handle and words in by_address for words in expected), by_handle
