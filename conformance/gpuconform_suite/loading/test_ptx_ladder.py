"""Which versions and targets of PTX a CUDA driver loads."""

from itertools import takewhile

import numpy as np
import pytest

from gpuconform.backends import CuStatus, DriverError, Kernel
from gpuconform.backends.cuda.ptx_version import Version, newest_for
from gpuconform.checks import (
    CudaDevice,
    Guarded,
    assert_exact,
    backends,
    clause,
    made_of,
    observe,
    refused_with,
    skip_for,
    sub_case,
)
from gpuconform.loader import Format
from gpuconform_suite.loading.programs import ladder_ptx

pytestmark = [backends("cuda"), made_of(ladder_ptx((6, 0), ""))]

LAST_MINOR = {6: 5, 7: 8, 8: 8}
OLDEST_TARGET = "sm_50"
# Each target, and the version of PTX that introduced it.
TARGETS = {
    "sm_50": (4, 0),
    "sm_60": (5, 0),
    "sm_70": (6, 0),
    "sm_75": (6, 3),
    "sm_80": (7, 0),
    "sm_86": (7, 1),
    "sm_89": (7, 8),
    "sm_90": (7, 8),
    "sm_90a": (8, 0),
    "sm_100": (8, 6),
    "sm_100a": (8, 6),
    "sm_100f": (8, 8),
    "sm_120": (8, 7),
}
TOO_NEW = CuStatus.UNSUPPORTED_PTX_VERSION, CuStatus.INVALID_PTX


def load(device: CudaDevice, version: Version, target: str = OLDEST_TARGET) -> Kernel:
    return device.build(Format.PTX, ladder_ptx(version, target)).kernel("store")


def assert_runs(device: CudaDevice, version: Version, target: str = OLDEST_TARGET) -> None:
    out, word = Guarded(device, np.uint32, 1), np.uint32(100 * version[0] + version[1])
    load(device, version, target).launch_over(1, out.buffer, word)
    assert_exact(out.read(), word, "the word that PTX {}.{} stored".format(*version))


def loads(device: CudaDevice, version: Version) -> bool:
    try:
        load(device, version)
    except DriverError as error:
        if error.status not in TOO_NEW:
            raise
        return False
    return True


def runs_on(target: str, capability: Version) -> bool:
    """PTX runs on later GPUs too; with ``f`` on later ones of its family; with ``a`` on none."""
    own = divmod(int(target.removeprefix("sm_").rstrip("af")), 10)
    reach = {"a": capability == own, "f": capability[0] == own[0]}
    return capability >= own and reach.get(target[-1], True)


@clause("PTX ISA, .version")
def test_promised_ptx_versions_run(cuda: CudaDevice) -> None:
    newest = newest_for(cuda.version)
    known = [(major, minor) for major, last in LAST_MINOR.items() for minor in range(last + 1)]
    for version in [*(version for version in known if version < newest), newest]:
        sub_case("PTX {}.{}".format(*version), assert_runs, cuda, version)


@clause("PTX ISA, .version")
def test_ptx_above_the_ceiling_is_refused(cuda: CudaDevice) -> None:
    major, minor = promised = newest_for(cuda.version)
    later = ((major, number) for number in range(minor + 1, 10))
    loaded = takewhile(lambda version: loads(cuda, version), later)
    observe("newest_ptx", "{}.{}".format(*max(loaded, default=promised)))
    with refused_with(*TOO_NEW):
        load(cuda, (major + 2, 0))


@clause("PTX ISA, .target")
@pytest.mark.parametrize("target", TARGETS)
def test_ptx_target_loads_by_the_rules(cuda: CudaDevice, target: str) -> None:
    version = max(TARGETS[target], (6, 0))
    if not runs_on(target, cuda.capability):
        with refused_with(*TOO_NEW, CuStatus.NO_BINARY_FOR_GPU):
            load(cuda, version, target)
    elif version <= newest_for(cuda.version):
        assert_runs(cuda, version, target)
    else:
        skip_for("a driver for PTX {}.{}".format(*version))
