"""What a conformance check is written with.

The ``device`` fixture is the one device that this process tests::

    @clause("OpenCL API, Executing Kernels", cuda="CUDA Driver API, cuLaunchKernel")
    @examples(smoke=5, standard=40, full=400)
    @given(count=st.integers(1, 5000))
    def test_every_element_is_written(device: KernelDevice, count: int) -> None:
        out = Guarded(device, np.uint32, count)
        device.kernel(SOURCE, "iota").launch_over(count, out.buffer, np.uint32(count))
        assert_exact(out.read(), np.arange(count, dtype=np.uint32), "the written indices")

A ``NonconformanceError``, a failed ``assert`` or a ``DriverError`` fails the check. Any other
exception is our own fault, and gives the outcome ``error``.
"""

from gpuconform.checks.assertions import (
    NonconformanceError,
    assert_equal,
    assert_exact,
    assert_within,
    refused_with,
)
from gpuconform.checks.budget import reaches, sized
from gpuconform.checks.context import (
    current_device,
    current_dialect,
    from_device,
    pick,
    suite_options,
)
from gpuconform.checks.evidence import (
    baseline_artifacts,
    fingerprint,
    note,
    observe,
    record_error_share,
    save_artifact,
)
from gpuconform.checks.guarded import Guarded
from gpuconform.checks.marks import (
    FULL,
    STANDARD,
    alone,
    asynchronous,
    backends,
    clause,
    disruptive,
    examples,
    from_profile,
    invalid_input,
    library,
    made_of,
    needs,
    primary,
    revision,
)
from gpuconform.checks.measure import Measure
from gpuconform.checks.requirements import require, require_memory, skip_for
from gpuconform.checks.sub_cases import sub_case
from gpuconform.checks.typed import CudaDevice, OpenCLDevice

__all__ = [
    "FULL",
    "STANDARD",
    "CudaDevice",
    "Guarded",
    "Measure",
    "NonconformanceError",
    "OpenCLDevice",
    "alone",
    "assert_equal",
    "assert_exact",
    "assert_within",
    "asynchronous",
    "backends",
    "baseline_artifacts",
    "clause",
    "current_device",
    "current_dialect",
    "disruptive",
    "examples",
    "fingerprint",
    "from_device",
    "from_profile",
    "invalid_input",
    "library",
    "made_of",
    "needs",
    "note",
    "observe",
    "pick",
    "primary",
    "reaches",
    "record_error_share",
    "refused_with",
    "require",
    "require_memory",
    "revision",
    "save_artifact",
    "sized",
    "skip_for",
    "sub_case",
    "suite_options",
]
