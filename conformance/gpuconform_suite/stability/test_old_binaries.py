"""A binary from an earlier driver runs right; or, where the API allows, is refused cleanly."""

import hashlib

import numpy as np

from gpuconform.backends import DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    Guarded,
    assert_exact,
    baseline_artifacts,
    clause,
    made_of,
    note,
    save_artifact,
)
from gpuconform.checks.evidence import baseline_devices
from gpuconform.versions import parse_version
from gpuconform_suite.shared.advance import SOURCE, Advance

pytestmark = [
    clause(
        "OpenCL API, clCreateProgramWithBinary", cuda="CUDA Programming Guide, Binary Compatibility"
    ),
    made_of(SOURCE),
]

# A binary of another text than today's would give other results through no fault of the driver.
ARTIFACT = "advance-" + hashlib.sha256(SOURCE.text.encode()).hexdigest()[:12]


def check_kernel(kernel: Kernel, what: str) -> None:
    words, work = np.arange(200, dtype=np.uint32), Advance(200, rounds=5, increment=12345)
    out = Guarded(kernel.device, np.uint32, words.size)
    work.run(kernel, out.buffer, kernel.device.upload(words))
    assert_exact(out.read(), work.result(words), what)


def load(device: KernelDevice, binary: bytes) -> Kernel:
    return device.build(device.binary_format, binary).kernel("advance")


def must_load_old_binaries(device: KernelDevice) -> bool:
    """The promise runs one way: after a step back, the baseline's driver is the newer one."""
    ours = parse_version(device.identity.driver_version)
    return device.backend.keeps_binaries and all(
        parse_version(old.driver_version) <= ours for old in baseline_devices()
    )


def test_saved_binary_runs_or_is_refused(device: KernelDevice) -> None:
    """This driver's own binary must load. So must older drivers', if the API promises that."""
    fresh = device.kernel(SOURCE, "advance")
    check_kernel(fresh, "the result from source")  # Some drivers finish compiling at a launch.
    binary = fresh.program.binary()
    save_artifact(ARTIFACT, binary)
    check_kernel(load(device, binary), "the result of this driver's binary")
    for number, old in enumerate(baseline_artifacts(ARTIFACT, is_code=True), 1):
        try:
            kernel = load(device, old)
        except DriverError as error:
            if error.sticky or must_load_old_binaries(device):
                raise
            note(f"binary of baseline {number}", f"refused: {error}")
            check_kernel(fresh, "the result from source, after the refusal")
        else:
            note(f"binary of baseline {number}", "loaded")
            check_kernel(kernel, "the result of the baseline's binary")
