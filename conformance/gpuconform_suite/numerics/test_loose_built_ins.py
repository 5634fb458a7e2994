"""OpenCL's ``fast_`` and ``native_`` functions, and the sign that ``lgamma_r`` stores."""

from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    assert_within,
    clause,
    fingerprint,
    made_of,
)
from gpuconform.loader import Source

SOURCE = Source.from_fixture("numerics/loose_built_ins.ocl")
NATIVE = "cos divide exp exp10 exp2 log log10 log2 powr recip rsqrt sin sqrt tan"
ROWS = ["sign", "length", "distance", "normalize", *(f"native_{name}" for name in NATIVE.split())]
# Odd multiples of 1/128 in (0, 1), so that eight times one is never a pole of the gamma function.
P, Q = (2 * np.random.default_rng(0).integers(0, 64, (2, 64, 4)) + 1) / 128
FAST = {
    "length": np.linalg.norm(P, axis=1),
    "distance": np.linalg.norm(P + Q, axis=1),
    "normalize": P[:, 3] / np.linalg.norm(P, axis=1),
}

pytestmark = [STANDARD, made_of(SOURCE, P, Q)]


def results(device: OpenCLDevice) -> dict[str, NDArray[Any]]:
    out = Guarded(device, np.float32, (len(ROWS), len(P)))
    inputs = (device.upload(each.astype(np.float32)) for each in (P, Q))
    device.api.execute(device.kernel(SOURCE, "loose"), len(P), out.buffer, *inputs)
    return dict(zip(ROWS, out.read(), strict=True))


@clause("OpenCL C, Relative Error as ULPs")
@pytest.mark.parametrize("name", FAST)
def test_fast_geometry(opencl: OpenCLDevice, name: str) -> None:
    """The largest of their bounds is 8191.5 + 2n ulp, for n components."""
    bound = (8191.5 + 2 * 4) * np.spacing(FAST[name].astype(np.float32))
    assert_within(results(opencl)[name], FAST[name], bound, f"fast_{name}")


@clause("OpenCL C, Math Functions")
def test_lgamma_r_stores_the_sign(opencl: OpenCLDevice) -> None:
    x = -8 * P[:, 0]
    assert_exact(results(opencl)["sign"], np.where(np.floor(x) % 2, -1, 1), "the sign", {"x": x})


@clause("OpenCL C, Math Functions")
def test_native_functions_give_numbers(opencl: OpenCLDevice) -> None:
    """Their error is the implementation's to define, so a gate only sees whether results drift."""
    for name, values in results(opencl).items():
        if name.startswith("native_"):
            fingerprint(name, values)
            assert_exact(np.abs(values) < 2**20, True, f"whether {name} is moderate in (0, 1)")
