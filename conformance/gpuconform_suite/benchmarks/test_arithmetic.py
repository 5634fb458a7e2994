"""Peak arithmetic rate."""

import numpy as np
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import Guarded, Measure, assert_exact, clause, from_profile, needs, primary
from gpuconform_suite.benchmarks import sources
from gpuconform_suite.benchmarks.sizing import peak_fp32, sized

_CPU_VECTOR_BYTES = 64


@clause("Sums of small integers are exact in every type")
@pytest.mark.parametrize(
    ("scalar", "dtype", "unit"),
    [
        pytest.param("float", np.float32, "GFLOP/s", id="fp32", marks=primary()),
        pytest.param(
            "double",
            np.float64,
            "GFLOP/s",
            id="fp64",
            marks=[primary(), needs("fp64"), from_profile("standard")],
        ),
        pytest.param("uint", np.uint32, "GOP/s", id="int32", marks=from_profile("standard")),
    ],
)
def test_arithmetic(
    device: KernelDevice, measure: Measure, scalar: str, dtype: type[np.number], unit: str
) -> None:
    lanes = sized(device, simulator=1, cpu=_CPU_VECTOR_BYTES // np.dtype(dtype).itemsize, gpu=1)
    items, rounds = sized(device, simulator=(64, 4), cpu=(2**13, 64), gpu=(2**22, 64))
    kernel = device.kernel(sources.arithmetic(scalar, lanes), "arithmetic")
    sums = Guarded(device, dtype, (items, lanes))

    measure(
        lambda: kernel.launch_over(
            items, sums.buffer, dtype(1), dtype(1), np.uint32(rounds), group=64
        ),
        unit=unit,
        work=2 * sources.MULTIPLY_ADDS_PER_ROUND * rounds * items * lanes / 1e9,
        peak=peak_fp32(device) if scalar == "float" else None,
        parameters={"items": items, "lanes": lanes, "rounds": rounds},
    )

    assert_exact(sums.read(), sources.arithmetic_sums(items, rounds)[:, None], "the sums")
