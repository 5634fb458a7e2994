"""The kernels of the benchmarks that measure the device and its driver, not a workload."""

import numpy as np
from numpy.typing import NDArray

from gpuconform.loader import Source

STREAMING = Source.from_fixture("benchmarks/streaming.kernel")
TALLY = Source.from_fixture("benchmarks/tally.kernel")
_CHAINS = 8
MULTIPLY_ADDS_PER_ROUND = 8 * _CHAINS


def arithmetic(scalar: str, lanes: int = 1) -> Source:
    vector = f"{scalar}{lanes}" if lanes > 1 else scalar
    return Source.from_fixture("benchmarks/arithmetic.kernel", SCALAR=scalar, T=vector)


def arithmetic_sums(items: int, rounds: int) -> NDArray[np.int64]:
    """Return what each work-item of that kernel writes when the factor and the step are 1."""
    starts = _CHAINS * (np.arange(items, dtype=np.int64) % 64) + sum(range(_CHAINS))
    return starts + MULTIPLY_ADDS_PER_ROUND * rounds


def scramble(salt: int) -> Source:
    return Source.from_fixture("benchmarks/scramble.kernel", SALT=f"{salt}u")
