import numpy as np
import pytest

from gpuconform.backends import ClStatus, CuStatus, DriverError
from gpuconform.checks import (
    Guarded,
    NonconformanceError,
    assert_exact,
    assert_within,
    evidence,
    refused_with,
)
from gpuconform.loader import Source

NAN, INF = float("nan"), float("inf")


def floats(*values):
    return np.array(values, np.float32)


def test_exact_tells_the_signs_of_zero_apart_but_not_nans():
    assert_exact(floats(NAN, 0.0), floats(-NAN, 0.0), "x")
    with pytest.raises(NonconformanceError, match=r"at \[1\], a = 8: expected 0.0, got -0.0"):
        assert_exact(floats(NAN, -0.0), floats(NAN, 0.0), "x", {"a": [7, 8]})


@pytest.mark.parametrize(
    ("actual", "expected"), [(1.6, 1.0), (NAN, 1.0), (1.0, NAN), (-INF, INF), (3e38, INF)]
)
def test_within_refuses(actual, expected):
    with pytest.raises(NonconformanceError) as caught:
        assert_within(floats(actual), [expected], 0.5, "x")
    assert caught.value.signature.worst_error > 1


def test_within_records_the_share_of_the_bound():
    gathered = evidence.begin("area.check")
    assert_within(floats(1.25, NAN, INF, 2), [1, NAN, INF, 2], [0.5, 0, 0, 0], "x")
    assert gathered.error_shares == {"x": 0.5}


def call(status):
    if status:
        raise DriverError("call", status)


@pytest.mark.parametrize(
    ("status", "kind"), [(0, "accepted"), (ClStatus.INVALID_VALUE, "wrong-status")]
)
def test_a_refusal_needs_the_right_status(status, kind):
    with refused_with(ClStatus.INVALID_ARG_SIZE):
        call(ClStatus.INVALID_ARG_SIZE)
    with pytest.raises(NonconformanceError) as caught, refused_with(ClStatus.INVALID_ARG_SIZE):
        call(status)
    assert caught.value.signature.kind == kind


def test_a_sticky_error_is_no_refusal():
    with pytest.raises(DriverError), refused_with():
        call(CuStatus.ILLEGAL_ADDRESS)


@pytest.mark.parametrize(("index", "byte"), [(-1, -4), (4, 16)])
def test_guards_catch_a_write_on_either_side(opencl, index, byte):
    poke = opencl.kernel(Source("KERNEL void poke(GLOBAL int *to, int at) { to[at] = 0; }"), "poke")
    out = Guarded(opencl, np.int32, 4)
    poke.launch_over(1, out.buffer, np.int32(0))
    assert (out.read() == 0).tolist() == [True, False, False, False]
    poke.launch_over(1, out.buffer, np.int32(index))
    with pytest.raises(NonconformanceError, match=f"byte {byte} of"):
        out.read()
