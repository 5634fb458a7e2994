"""Inputs with known results, for checks, benchmarks and tuning alike."""

from gpuconform.gemm.verify.data import Data
from gpuconform.gemm.verify.trial import Fault, Outcome, Trial

__all__ = ["Data", "Fault", "Outcome", "Trial"]
