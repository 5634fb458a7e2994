"""What compiler options may change, and what they may not."""

from functools import partial

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    backends,
    clause,
    from_profile,
    observe,
    skip_for,
)
from gpuconform_suite.numerics import references, samples
from gpuconform_suite.numerics.claims import Config, claims_of
from gpuconform_suite.numerics.expressions import CONTRACTIBLE
from gpuconform_suite.numerics.forms import DTYPES
from gpuconform_suite.numerics.options import OPTIONS, Options, correctly_rounded, under
from gpuconform_suite.numerics.table import Outputs, Table
from gpuconform_suite.numerics.trial import run_all

# Well-conditioned for every function, and in the domain of most.
TAME = [(0.3, 0.7, 0.9), (0.8, 0.35, 0.6), (1.2, 1.1, 2.2), (-0.4, 0.9, 1.1)]
# The loosest limit of relaxed math is 8192 ULP, or 2^-10, and derived forms combine a few.
RELAXED_ERROR = 2.0**-8
CONTRACTION = Table(CONTRACTIBLE.values())


@clause("OpenCL API, Compiler Options", cuda="NVRTC, Supported Compile Options")
@pytest.mark.parametrize(
    "options", [pytest.param(o, id=n, marks=from_profile(o.profile)) for n, o in OPTIONS.items()]
)
def test_built_ins_work_under(device: KernelDevice, options: Options) -> None:
    for trial in under(options, device.identity.backend == "cuda"):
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


@backends("opencl")
@from_profile("standard")
@clause("OpenCL API, Math Intrinsics Options")
def test_correctly_rounded_divide_and_sqrt(device: KernelDevice) -> None:
    if Config.CORRECTLY_ROUNDED_DIVIDE_SQRT not in claims_of(device, "float").config:
        skip_for("CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT")
    run_all(device, correctly_rounded(), "all")


@clause("OpenCL C, FP_CONTRACT", cuda="CUDA Programming Guide, Floating-Point Standard")
@pytest.mark.parametrize("type_name", CONTRACTIBLE)
def test_default_contraction(device: KernelDevice, type_name: str) -> None:
    """``x * y + z`` is fused or is not, and nothing in between."""
    claims_of(device, type_name)
    x, y, z = samples.draw(samples.everyday, type_name, 256, samples.FIXED)
    fused, separate = references.fma(x, y, z), x * y + z

    def verify(outputs: Outputs) -> None:
        observe("fused", bool((outputs.values == fused).all()))
        outputs.assert_exact(np.where(outputs.values == fused, fused, separate))

    CONTRACTION.judge_each(device, (CONTRACTIBLE[type_name],), [x, y, z], verify)
