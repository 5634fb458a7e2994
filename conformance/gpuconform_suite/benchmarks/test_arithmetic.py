"""Peak arithmetic rate."""

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.backends.peaks import peak_fp32
from gpuconform.checks import (
    STANDARD,
    Guarded,
    Measure,
    assert_exact,
    clause,
    made_of,
    needs,
    primary,
    sized,
)
from gpuconform.scalars import SCALARS
from gpuconform_suite.benchmarks import sources

pytestmark = made_of(sources.arithmetic("float"))

_CPU_VECTOR_BYTES = 64
_GROUP = 64
"""Every group writes the same sums."""


@clause("Sums of small integers are exact in every type")
@pytest.mark.parametrize(
    ("scalar", "unit"),
    [
        pytest.param("float", "GFLOP/s", id="fp32", marks=primary()),
        pytest.param("double", "GFLOP/s", id="fp64", marks=[primary(), needs("fp64"), STANDARD]),
        pytest.param("uint", "GOP/s", id="int32", marks=STANDARD),
    ],
)
def test_arithmetic(device: KernelDevice, measure: Measure, scalar: str, unit: str) -> None:
    dtype = SCALARS[scalar].dtype.type
    lanes = sized(device, 1, cpu=_CPU_VECTOR_BYTES // SCALARS[scalar].size, interpreter=1)
    items, rounds = sized(
        device, (2**22, 64), small_gpu=(2**19, 64), cpu=(2**13, 64), interpreter=(64, 4)
    )
    kernel = device.kernel(sources.arithmetic(scalar, lanes), "arithmetic")
    sums = Guarded(device, dtype, (items, lanes))

    measure(
        lambda: kernel.launch_over(
            items, sums.buffer, dtype(1), dtype(1), np.uint32(rounds), group=_GROUP
        ),
        unit=unit,
        work=2 * sources.MULTIPLY_ADDS_PER_ROUND * rounds * items * lanes / 1e9,
        peak=peak_fp32(device) if scalar == "float" else None,
        parameters={"items": items, "lanes": lanes, "rounds": rounds},
    )

    by_group = sums.read().reshape(-1, _GROUP, lanes)
    assert_exact(by_group, sources.arithmetic_sums(_GROUP, rounds)[:, None], "the sums")
