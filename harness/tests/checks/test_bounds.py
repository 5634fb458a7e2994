"""A bounded check proves that zeros, and so flipped signs, would fail it."""

import numpy as np
import pytest

from gpuconform.checks import assert_within, evidence
from gpuconform.errors import GpuconformError
from gpuconform.gemm import GemmProblem, Op, types
from gpuconform.gemm.verify import Data, Trial


def test_a_bound_that_accepts_zeros_is_our_error():
    evidence.begin("a check")
    assert_within(np.array([31.0]), [31.0], 80, "D")
    with pytest.raises(GpuconformError, match="the bound on D accepts zeros"):
        evidence.require_telling_bounds()
    assert_within(np.array([31.0]), [31.0], 1, "D")
    evidence.require_telling_bounds()


@pytest.mark.parametrize(("k", "telling"), [(504, False), (24, True)])
def test_a_long_sum_in_half_precision_has_no_telling_bound(opencl, k, telling):
    problem = GemmProblem(types.HALF, 136, 120, k, Op.T, Op.N, alpha=0.7, beta=-1.3)
    trial = Trial(opencl, problem, Data.RANDOM)
    trial.outcome()
    assert trial.rejects_zero is telling
