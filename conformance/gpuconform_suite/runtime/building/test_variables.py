"""Variables at program scope start with their values, and each program keeps its own."""

import numpy as np

from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
)
from gpuconform.loader import Source
from gpuconform_suite.shared.opencl import newer
from gpuconform_suite.shared.opencl_work import results_of

SOURCE = Source.from_fixture("runtime/variables.ocl")

pytestmark = [STANDARD, clause("OpenCL C, Address Space Qualifiers"), made_of(SOURCE)]


def test_program_scope_constants_have_their_values(opencl: OpenCLDevice) -> None:
    out = Guarded(opencl, np.uint32, 6)
    opencl.api.execute(opencl.kernel(SOURCE, "constants"), 1, out.buffer, np.uint32(1))
    assert_exact(out.read(), [11, 875, ord("i"), 7, 9, 17], "the constants")


def test_program_scope_variables_last_between_kernels(opencl: OpenCLDevice) -> None:
    api, source = opencl.api, newer(opencl, SOURCE, "__opencl_c_program_scope_global_variables")
    options = " ".join([*source.options, "-DWITH_GLOBALS"])
    first, second = (api.build(api.program(source.text), options) for _ in range(2))
    assert_equal(results_of(api, first, "report", 4), [100, 0, 7, 50], "the initial values")
    for _ in range(3):
        api.execute(api.kernel(first, "change"), 1, np.uint32(1))
    assert_equal(results_of(api, first, "report", 4), [103, 6, 28, 54], "the values, changed")
    assert_equal(results_of(api, second, "report", 4), [100, 0, 7, 50], "another program's values")
