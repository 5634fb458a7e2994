"""What compiler options may change, and what they may not."""

from functools import partial

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    clause,
    current_dialect,
    from_profile,
    observe,
    skip_for,
)
from gpuconform_suite.numerics import references, samples
from gpuconform_suite.numerics.claims import Config, claims_of
from gpuconform_suite.numerics.expressions import CONTRACTIBLE
from gpuconform_suite.numerics.options import OPTIONS, correctly_rounded, under
from gpuconform_suite.numerics.trial import Trial, run_all
from gpuconform_suite.shared.forms import DTYPES
from gpuconform_suite.shared.samples import FIXED
from gpuconform_suite.shared.table import Outputs, Table

# Well-conditioned for every function, and in the domain of most.
TAME = [(0.3, 0.7, 0.9), (0.8, 0.35, 0.6), (1.2, 1.1, 2.2), (-0.4, 0.9, 1.1)]
# The loosest limit of relaxed math is 8192 ULP, or 2^-10, and derived forms combine a few.
RELAXED_ERROR = 2.0**-8
CONTRACTION = Table(CONTRACTIBLE.values())


@clause("OpenCL API, Compiler Options", cuda="NVRTC, Supported Compile Options")
@pytest.mark.parametrize(
    "trials",
    [
        pytest.param(under(options, current_dialect()), id=options, marks=from_profile(profile))
        for options, profile in OPTIONS.items()
    ],
)
def test_built_ins_work_under(device: KernelDevice, trials: list[Trial]) -> None:
    for trial in trials:
        types = trial.forms[0].operands
        tame = [
            np.full(len(TAME), 3, np.int32) if name == "int" else np.array(column, DTYPES[name])
            for name, column in zip(types, zip(*TAME, strict=True), strict=False)
        ]
        operands, exact = trial.operation.cases(tuple(tame))
        # Relaxed math leaves NaNs, and functions of two operands at a negative base, undefined.
        kept = np.isfinite(exact) & ((operands[0] > 0) | (len(operands) == 1))
        expected = exact[kept].astype(np.float64)
        bound = RELAXED_ERROR * np.maximum(np.abs(expected), 1)
        verify = partial(Outputs.assert_within, expected=expected, bound=bound)
        trial.table.judge_each(device, trial.forms, [values[kept] for values in operands], verify)


@STANDARD
@clause("OpenCL API, Math Intrinsics Options")
def test_correctly_rounded_divide_and_sqrt(opencl: OpenCLDevice) -> None:
    if Config.CORRECTLY_ROUNDED_DIVIDE_SQRT not in claims_of(opencl, "float").config:
        skip_for("CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT")
    run_all(opencl, correctly_rounded(), "all")


@clause("OpenCL C, FP_CONTRACT", cuda="CUDA Programming Guide, Floating-Point Standard")
@pytest.mark.parametrize("type_name", CONTRACTIBLE)
def test_default_contraction(device: KernelDevice, type_name: str) -> None:
    """``x * y + z`` is fused or is not, and nothing in between."""
    claims_of(device, type_name)
    x, y, z = samples.draw(samples.everyday, type_name, 256, FIXED)
    fused, separate = references.fma(x, y, z), x * y + z

    def verify(outputs: Outputs) -> None:
        observe("fused", bool((outputs.values == fused).all()))
        outputs.assert_exact(np.where(outputs.values == fused, fused, separate))

    CONTRACTION.judge_each(device, (CONTRACTIBLE[type_name],), [x, y, z], verify)
